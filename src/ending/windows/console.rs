//! Ctrl-C, Ctrl-Break and the closing of the console.
//!
//! Windows starts a thread that calls the handlers, newest first, until one claims the event; if
//! none does, the process exits. A handler cannot call the older ones or learn whether there are
//! any. So only the oldest knows that an event is fatal, and we have two: `on_event`, installed with
//! the session, and `on_unclaimed`, installed before `main` if a profiler started the process.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_CLOSE_EVENT, SetConsoleCtrlHandler,
};
use windows_sys::Win32::System::Environment::GetEnvironmentVariableA;

use super::active::session;
use super::shutdown;
use crate::ending::life::{Fatal, Stage};
use crate::ending::session::Session;
use crate::journal::Ending;
use crate::{profiler, sys};

const PASS_ON: i32 = 0;
const CLAIMED: i32 = 1;

/// Windows kills the process 5 s after its console closes. First we stop waiting for slow
/// profilers, so that the others get their turn; then we leave the rest to the program's handlers.
const HURRY_AFTER: Duration = Duration::from_secs(3);
const LEAVE_AFTER: Duration = Duration::from_secs(4);

static HAS_OLDEST: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".CRT$XCT")]
static BEFORE_MAIN: extern "C" fn() = install_oldest;

extern "C" fn install_oldest() {
    // This allocates nothing, since the program's allocator may not work before `main`.
    let is_set = |name: &&str| {
        let mut text = [0; 64];
        text.iter_mut().zip(name.bytes().take(63)).for_each(|(place, byte)| *place = byte);
        // SAFETY: the name is NUL-terminated, and with no buffer the call only measures the value.
        unsafe { GetEnvironmentVariableA(text.as_ptr(), null_mut(), 0) > 1 }
    };
    let signs = profiler::ALL.iter().flat_map(|profiler| profiler.variables);
    // A DLL may be loaded long after its host has installed handlers.
    if signs.chain(&["PROFGUARD_BACKENDS"]).any(is_set) && sys::is_in_executable() {
        // SAFETY: the handler is part of the executable.
        HAS_OLDEST.store(unsafe { SetConsoleCtrlHandler(Some(on_unclaimed), 1) } != 0, SeqCst);
    }
}

pub(super) fn install() {
    // SAFETY: the session has pinned our module.
    unsafe { SetConsoleCtrlHandler(Some(on_event), 1) };
}

/// An older handler may yet claim the event.
extern "system" fn on_event(event: u32) -> i32 {
    let Some(session) = session() else { return PASS_ON };
    if event == CTRL_CLOSE_EVENT {
        // This one is fatal whoever claims it.
        finish_in_time(&*session, event);
        return PASS_ON;
    }
    shutdown::blame_if_last(event);
    if HAS_OLDEST.load(SeqCst) {
        session.flush_soon();
    } else {
        // We shall not hear of it again.
        session.flush();
    }
    PASS_ON
}

/// The process exits if this passes the event on.
extern "system" fn on_unclaimed(event: u32) -> i32 {
    let Some(session) = session() else { return PASS_ON };
    match event {
        CTRL_CLOSE_EVENT => {}
        // Events may come one at a time, so waiting here could keep a second Ctrl-C out.
        CTRL_C_EVENT | CTRL_BREAK_EVENT => {
            match session.life().end_fatally(Some(event as u8 + 1)) {
                Fatal::First => {
                    session.record(Ending::Console(event));
                    session.wake();
                    return CLAIMED;
                }
                Fatal::Later => sys::exit_now(STATUS_CONTROL_C_EXIT),
                Fatal::TooLate => session.record(Ending::Console(event)),
            }
        }
        _ => finish_in_time(&*session, event),
    }
    PASS_ON
}

fn finish_in_time(session: &dyn Session, event: u32) {
    let began = Instant::now();
    let finished_by =
        |limit| sys::wait_until(&session.life().0, began + limit, |w| Stage(w).is_finished());
    let fatal = session.life().end_fatally(None);
    if fatal != Fatal::Later {
        session.record(Ending::Console(event));
    }
    session.wake();
    if !finished_by(HURRY_AFTER) {
        session.life().hurry();
        finished_by(LEAVE_AFTER);
    }
    if fatal == Fatal::First {
        // An older handler may want to exit in its own way.
        session.life().survive();
    }
}

/// The keeper does what Windows would have done with the event that `on_unclaimed` claimed.
pub(in crate::ending) fn deliver(session: &dyn Session, event_plus_one: u8) {
    session.record(Ending::Console(u32::from(event_plus_one) - 1));
    sys::exit_past_hook(STATUS_CONTROL_C_EXIT);
}
