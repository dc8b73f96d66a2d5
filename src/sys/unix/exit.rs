//! The C library's exit hooks, which run newest first.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use once_cell::race::OnceBox;

/// Given the exit status, where the C library tells it.
type Hook = fn(Option<i32>);

static HOOK: OnceBox<Hook> = OnceBox::new();
/// How to go on with the exit that is under way, if that is not C's `exit`.
static OTHER_EXIT: OnceLock<fn(i32) -> !> = OnceLock::new();

/// Calls `hook` in `exit` and `quick_exit`, before all hooks registered so far. Every call passes the
/// same one, which must bear being called more than once.
pub(crate) fn at_exit(hook: Hook) {
    if HOOK.set(Box::new(hook)).is_ok() {
        hook_quick_exit();
    }
    repeat_exit_hook();
}

extern "C" fn without_status() {
    HOOK.get().inspect(|hook| hook(None));
}

/// Puts our hook, if there is one, ahead of those that others have registered since.
pub(crate) fn repeat_exit_hook() {
    extern "C" fn with_status(status: c_int, _: *mut c_void) {
        HOOK.get().inspect(|hook| hook(Some(status)));
    }
    // SAFETY: `stay_loaded` keeps the functions mapped.
    unsafe {
        match on_exit() {
            Some(on_exit) => on_exit(with_status, std::ptr::null_mut()),
            None => libc::atexit(without_status),
        };
    }
}

type OnExit = unsafe extern "C" fn(extern "C" fn(c_int, *mut c_void), *mut c_void) -> c_int;

/// glibc's function of this name, whose hooks are told the status.
fn on_exit() -> Option<OnExit> {
    static FOUND: OnceBox<Option<OnExit>> = OnceBox::new();
    // SAFETY: that is the function's type.
    let typed = |address| unsafe { crate::sys::address::typed(address) };
    *FOUND.get_or_init(|| Box::new(super::library::global(c"on_exit").map(typed)))
}

/// After this, adding an exit hook does not need the loader.
pub(crate) fn prepare_exit_hook() {
    on_exit();
}

/// No profiler has such a hook, so ours need not be repeated to stay ahead of any.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn hook_quick_exit() {
    extern "C" fn with_status(_: *mut c_void, status: c_int) {
        OTHER_EXIT.get_or_init(|| go_on);
        HOOK.get().inspect(|hook| hook(Some(status)));
    }
    fn go_on(status: i32) -> ! {
        hook_quick_exit();
        quick_exit(status)
    }
    unsafe extern "C" {
        safe fn quick_exit(status: c_int) -> !;
        /// What `at_quick_exit` calls. glibc passes the status to the hook, after its argument.
        fn __cxa_at_quick_exit(hook: extern "C" fn(*mut c_void, c_int), _: *mut c_void) -> c_int;
    }
    // SAFETY: `stay_loaded` keeps the function mapped, so it needs no library's handle.
    unsafe { __cxa_at_quick_exit(with_status, std::ptr::null_mut()) };
}

#[cfg(not(any(all(target_os = "linux", target_env = "gnu"), target_os = "macos")))]
fn hook_quick_exit() {
    unsafe extern "C" {
        fn at_quick_exit(hook: extern "C" fn()) -> c_int;
    }
    // SAFETY: `stay_loaded` keeps the function mapped.
    unsafe { at_quick_exit(without_status) };
}

/// macOS has had the function only since version 15.
#[cfg(target_os = "macos")]
fn hook_quick_exit() {
    type AtQuickExit = unsafe extern "C" fn(extern "C" fn()) -> c_int;
    if let Some(register) = super::library::global(c"at_quick_exit") {
        // SAFETY: that is the function's type, and `stay_loaded` keeps the hook mapped.
        unsafe { crate::sys::address::typed::<AtQuickExit>(register)(without_status) };
    }
}

/// Goes on with the exit of a thread that is stuck in our hook, starting with that hook again.
pub(crate) fn take_over_exit(status: i32) -> ! {
    // The hooks are the program's, and SIGTERM must be able to end them.
    super::mask::unblock_all();
    OTHER_EXIT.get().inspect(|exit| exit(status));
    repeat_exit_hook();
    // SAFETY: our hook lets only one of the two threads go on.
    unsafe { libc::exit(status) }
}

/// Ends a process in which the program has no thread left, as its last one would have. Only
/// `pthread_exit` leads to the exit hooks, and its status is 0.
pub(crate) fn exit_for_program(status: i32) -> ! {
    super::mask::unblock_all();
    // SAFETY: both calls take a plain value, and no thread of the program is inside `exit`.
    unsafe { if status == 0 { libc::exit(0) } else { libc::_exit(status) } }
}

/// The code that calls `exit` is the C library's, whichever module calls that.
pub(crate) fn hook_this_modules_exit(_: Hook) {}

/// A panic that aborts raises SIGABRT, whichever module it is in.
pub(crate) fn at_aborting_panic(_: fn()) {}

/// What to call as our code is unloaded.
static AT_UNLOAD: OnceLock<Option<fn()>> = OnceLock::new();

/// Calls `hook` as the library that holds this code is unloaded, or else late in `exit`. Every call
/// passes the same one. False if that time has passed.
pub(crate) fn at_unload(hook: fn()) -> bool {
    #[used]
    #[cfg_attr(not(target_os = "macos"), unsafe(link_section = ".fini_array"))]
    static ON_UNLOAD: extern "C" fn() = on_unload;
    extern "C" fn on_unload() {
        AT_UNLOAD.get_or_init(|| None).inspect(|hook| hook());
    }
    AT_UNLOAD.get_or_init(|| Some(hook)).is_some()
}
