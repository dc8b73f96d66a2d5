//! An `ExitProcess` that no hook saw coming: the system's own, or a foreign DLL's.
//!
//! By now the keeper and the lanes are dead and the profilers may be unloaded. All that is left is
//! to write the ending down, and to keep a late drop of the session from waiting for anyone.

use std::ffi::c_void;
use std::sync::OnceLock;

use windows_sys::Win32::System::Threading::{FlsAlloc, FlsSetValue};

use crate::ending::session;
use crate::journal::Ending;
use crate::sys;

/// Sorts before Rust's own callback, which runs the destructors of thread-locals.
#[used]
#[unsafe(link_section = ".CRT$XLAP")]
static TLS_CALLBACK: extern "system" fn(*mut c_void, u32, *mut c_void) = on_loader_event;

extern "system" fn on_loader_event(_: *mut c_void, reason: u32, _: *mut c_void) {
    const PROCESS_DETACH: u32 = 0;
    if reason == PROCESS_DETACH {
        on_unload();
    }
}

/// A module with a copy of this crate is being unloaded, perhaps because the process exits.
pub(crate) fn on_unload() {
    give_up(Ending::Exited(None));
}

/// If the process exits on this thread, a console event is the cause.
pub(super) fn blame_if_last(event: u32) {
    extern "system" fn on_thread_end(event_plus_one: *const c_void) {
        if let Some(event) = event_plus_one.addr().checked_sub(1) {
            give_up(Ending::Console(event as u32));
        }
    }
    static INDEX: OnceLock<u32> = OnceLock::new();
    // SAFETY: the session has pinned our module. The value is never read as a pointer, and a failed
    // allocation only fails the second call.
    unsafe {
        let index = INDEX.get_or_init(|| FlsAlloc(Some(on_thread_end)));
        FlsSetValue(*index, std::ptr::without_provenance(event as usize + 1));
    }
}

fn give_up(ending: Ending) {
    let Some(session) = session::current().filter(|_| sys::is_last_thread()) else { return };
    session.abandon_caller();
    if session.life().end() {
        session.record(ending);
    }
    session.life().finish();
    session.life().survive();
}
