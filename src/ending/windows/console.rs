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

use super::{session, shutdown};
use crate::ending::life::{Doom, Stage};
use crate::engine::{self, Run};
use crate::journal::Ending;
use crate::sys;

const PASS_ON: i32 = 0;
const CLAIMED: i32 = 1;

/// Windows kills the process 5 s after its console closes. First we stop waiting for slow
/// profilers, so that the others get their turn; then we leave the rest to the program's handlers.
const HURRY_AFTER: Duration = Duration::from_secs(3);
const LEAVE_AFTER: Duration = Duration::from_secs(4);

/// The variables by which the backends find their profilers.
const SIGNS: [&std::ffi::CStr; 9] = [
    c"INTEL_LIBITTNOTIFY64",
    c"INTEL_LIBITTNOTIFY32",
    c"NVTX_INJECTION64_PATH",
    c"NVTX_INJECTION32_PATH",
    c"CUDA_INJECTION64_PATH",
    c"NSYS_PROFILING_SESSION_ID",
    c"NV_NSIGHT_INJECTION_TRANSPORT_TYPE",
    c"NVPROF_ID",
    c"PROFGUARD_BACKENDS",
];

static HAS_OLDEST: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".CRT$XCT")]
static BEFORE_MAIN: extern "C" fn() = install_oldest;

extern "C" fn install_oldest() {
    // SAFETY: the name is NUL-terminated, and with no buffer the call only measures the value.
    let is_set = |name: &&std::ffi::CStr| unsafe {
        GetEnvironmentVariableA(name.as_ptr().cast(), null_mut(), 0) > 1
    };
    // A DLL may be loaded long after its host has installed handlers.
    if SIGNS.iter().any(is_set) && sys::is_in_executable() {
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
    let Some(run) = session() else { return PASS_ON };
    if event == CTRL_CLOSE_EVENT {
        // This one is fatal whoever claims it.
        finish_in_time(&run, event);
        return PASS_ON;
    }
    shutdown::blame_if_last(event);
    if HAS_OLDEST.load(SeqCst) {
        run.flush_soon();
    } else {
        // We shall not hear of it again.
        engine::flush();
    }
    PASS_ON
}

/// The process exits if this passes the event on.
extern "system" fn on_unclaimed(event: u32) -> i32 {
    let Some(run) = session() else { return PASS_ON };
    match event {
        CTRL_CLOSE_EVENT => {}
        // Events may come one at a time, so waiting here could keep a second Ctrl-C out.
        CTRL_C_EVENT | CTRL_BREAK_EVENT => match run.life.doom(Some(event as u8 + 1)) {
            Doom::First => {
                run.record(Ending::Console(event));
                run.wake();
                return CLAIMED;
            }
            Doom::Later => sys::exit_now(STATUS_CONTROL_C_EXIT),
            Doom::TooLate => run.record(Ending::Console(event)),
        },
        _ => finish_in_time(&run, event),
    }
    PASS_ON
}

fn finish_in_time(run: &Run, event: u32) {
    let began = Instant::now();
    let finished_by =
        |limit| sys::wait_until(&run.life.0, began + limit, |w| Stage(w).is_finished());
    let doom = run.life.doom(None);
    if doom != Doom::Later {
        run.record(Ending::Console(event));
    }
    run.wake();
    if !finished_by(HURRY_AFTER) {
        run.life.hurry();
        finished_by(LEAVE_AFTER);
    }
    if doom == Doom::First {
        // An older handler may want to exit in its own way.
        run.life.survive();
    }
}

/// The keeper does what Windows would have done with the event that `on_unclaimed` claimed.
pub(in crate::ending) fn deliver(run: &Run, event_plus_one: u8) {
    run.record(Ending::Console(u32::from(event_plus_one) - 1));
    sys::exit_past_hook(STATUS_CONTROL_C_EXIT);
}
