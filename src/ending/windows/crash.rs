//! Unhandled exceptions, stack overflow, C's `abort` and `panic = "abort"`. The thread cannot go on,
//! so it waits here for the finish, and then dies as it would have.

use std::ffi::c_int;
use std::sync::OnceLock;

use windows_sys::Win32::Foundation::{
    EXCEPTION_ACCESS_VIOLATION, EXCEPTION_IN_PAGE_ERROR, EXCEPTION_STACK_OVERFLOW,
};
use windows_sys::Win32::System::Diagnostics::Debug::{
    AddVectoredExceptionHandler, EXCEPTION_CONTINUE_EXECUTION, EXCEPTION_CONTINUE_SEARCH,
    EXCEPTION_POINTERS, EXCEPTION_RECORD, LPTOP_LEVEL_EXCEPTION_FILTER,
    SetUnhandledExceptionFilter,
};

use super::active::session;
use super::stack;
use crate::ending::life::Fatal;
use crate::journal::Ending;
use crate::sys;

/// The journal numbers signals as Linux does.
const ABORTED: Ending = Ending::Crashed { signal: 6, address: 0 };

const SIGABRT: c_int = 22;
const SIG_DFL: usize = 0;

unsafe extern "C" {
    fn signal(signal: c_int, handler: usize) -> usize;
}

static PREVIOUS: OnceLock<LPTOP_LEVEL_EXCEPTION_FILTER> = OnceLock::new();

pub(super) fn install() {
    // SAFETY: the session has pinned our module, and each handler has the type asked for.
    unsafe {
        PREVIOUS.get_or_init(|| SetUnhandledExceptionFilter(Some(on_unhandled)));
        AddVectoredExceptionHandler(0, Some(on_any_exception));
        // The program's own handler may leave `abort` by a jump, so it is put back.
        let previous = signal(SIGABRT, on_abort as extern "C" fn(c_int) as usize);
        if previous != SIG_DFL {
            signal(SIGABRT, previous);
        }
    }
    sys::at_aborting_panic(before_abort);
}

pub(crate) fn before_abort() {
    finish(ABORTED);
}

unsafe extern "system" fn on_unhandled(exception: *const EXCEPTION_POINTERS) -> i32 {
    let verdict = match PREVIOUS.get() {
        // SAFETY: we call the filter that we replaced, as the system would have.
        Some(Some(previous)) => unsafe { previous(exception) },
        _ => EXCEPTION_CONTINUE_SEARCH,
    };
    // SAFETY: the pointer is the system's, or what a later filter passed on.
    if let Some(record) = unsafe { record(exception) }
        && verdict != EXCEPTION_CONTINUE_EXECUTION
    {
        let code = record.ExceptionCode;
        let is_access = matches!(code, EXCEPTION_ACCESS_VIOLATION | EXCEPTION_IN_PAGE_ERROR);
        let address = if is_access { record.ExceptionInformation[1] as u64 } else { 0 };
        finish(Ending::Exception { code: code as u32, address });
    }
    verdict
}

/// After an overflow, the search for a handler may use up the stack before it comes to the filter.
unsafe extern "system" fn on_any_exception(exception: *mut EXCEPTION_POINTERS) -> i32 {
    extern "C" fn on_overflow() {
        finish(Ending::Exception { code: EXCEPTION_STACK_OVERFLOW as u32, address: 0 });
    }
    // SAFETY: the pointer is the system's.
    if unsafe { record(exception) }.is_some_and(|it| it.ExceptionCode == EXCEPTION_STACK_OVERFLOW) {
        stack::with_room(on_overflow);
    }
    EXCEPTION_CONTINUE_SEARCH
}

/// # Safety
/// The pointer is null, or to an exception that is being handled.
unsafe fn record<'a>(exception: *const EXCEPTION_POINTERS) -> Option<&'a EXCEPTION_RECORD> {
    // SAFETY: the caller vouches for it.
    unsafe { exception.as_ref()?.ExceptionRecord.as_ref() }
}

extern "C" fn on_abort(_: c_int) {
    before_abort();
}

fn finish(ending: Ending) {
    let Some(session) = session() else { return };
    session.abandon_caller();
    let fatal = session.life().end_fatally(None);
    if fatal != Fatal::Later {
        session.record(ending);
    }
    session.wake();
    session.await_finish();
    if fatal == Fatal::Later {
        session.await_death();
    }
}
