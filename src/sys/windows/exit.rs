//! Exit hooks.
//!
//! C's `exit`, and so a return from `main`, runs `atexit` hooks. `std::process::exit` calls
//! `ExitProcess`, which kills all other threads and unloads the profilers before it tells anyone.
//! To come first, we point our own module's import of that function at ourselves.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use windows_sys::Win32::System::Threading::{ExitProcess, GetCurrentProcess, TerminateProcess};

use super::imports::Import;
use super::library::{Library, executable, this_module};
use super::system::{is_last_thread, thread_id};
use crate::sys::address::typed;

unsafe extern "C" {
    safe fn atexit(hook: extern "C" fn()) -> c_int;
}

/// Given the exit status, where it is known.
type Hook = fn(Option<i32>);
type Exit = unsafe extern "system" fn(u32) -> !;

static HOOK: OnceLock<Hook> = OnceLock::new();
/// What the imports of our module, and of the executable if that is another, pointed to.
static PREVIOUS: [OnceLock<Exit>; 2] = [const { OnceLock::new() }; 2];
/// The thread whose exit runs no hook of ours.
static EXEMPT: AtomicU64 = AtomicU64::new(0);

/// Calls `hook` in `exit` and `ExitProcess`, while other threads still run. Every call passes the
/// same one, which must bear being called more than once. Call `stay_loaded` first.
pub(crate) fn at_exit(hook: Hook) {
    if HOOK.set(hook).is_ok() {
        intercept::<0>(this_module());
        if this_module() != executable() {
            intercept::<1>(executable());
        }
        hook_quick_exit();
    }
    repeat_exit_hook();
}

/// The same for this module's own calls of `ExitProcess` alone. That leaves nothing behind in
/// others, so this module may still be unloaded.
pub(crate) fn hook_this_modules_exit(hook: Hook) {
    if HOOK.set(hook).is_ok() {
        intercept::<0>(this_module());
    }
}

/// Calls `hook` as the DLL that holds this code is unloaded, or else in `exit`. Every call passes the
/// same one. False if that cannot be arranged.
pub(crate) fn at_unload(hook: fn()) -> bool {
    static AT_UNLOAD: OnceLock<fn()> = OnceLock::new();
    extern "C" fn on_unload() {
        AT_UNLOAD.get().inspect(|hook| hook());
    }
    // Each DLL has a list of its own.
    AT_UNLOAD.set(hook).is_err() || atexit(on_unload) == 0
}

fn intercept<const INDEX: usize>(module: *mut c_void) {
    unsafe extern "system" fn exit_process<const INDEX: usize>(status: u32) -> ! {
        run_hook(Some(status as i32));
        // SAFETY: this is the call that the program made.
        PREVIOUS[INDEX].get().inspect(|previous| unsafe { previous(status) });
        exit_now(status as i32)
    }
    // SAFETY: the module is ours or the executable, and `Exit` is the type of `ExitProcess`.
    unsafe {
        for import in Import::all(module, c"ExitProcess") {
            if let Some(previous) = NonNull::new(import.target()) {
                PREVIOUS[INDEX].get_or_init(|| typed(previous));
                import.redirect(exit_process::<INDEX> as Exit as *mut c_void);
            }
        }
    }
}

/// Puts our hook, if there is one, ahead of those that others have registered since.
pub(crate) fn repeat_exit_hook() {
    atexit(without_status);
}

/// Of Windows' two C libraries, only the newer has `quick_exit`.
fn hook_quick_exit() {
    type AtQuickExit = unsafe extern "C" fn(extern "C" fn()) -> c_int;
    let library = Library::loaded("ucrtbase.dll");
    if let Some(register) = library.and_then(|library| library.symbol(c"_crt_at_quick_exit")) {
        // SAFETY: that is the function's type, and our module stays loaded.
        unsafe { typed::<AtQuickExit>(register)(without_status) };
    }
}

extern "C" fn without_status() {
    run_hook(None);
}

fn run_hook(status: Option<i32>) {
    // A DLL's `atexit` hooks run when it is too late to wait for anyone.
    if !is_last_thread() && EXEMPT.load(SeqCst) != thread_id() {
        HOOK.get().inspect(|hook| hook(status));
    }
}

/// Exits in the usual way, but for our own hook.
pub(crate) fn exit_past_hook(status: i32) -> ! {
    EXEMPT.store(thread_id(), SeqCst);
    // SAFETY: the call takes a plain value.
    unsafe { ExitProcess(status as u32) }
}

/// The keeper's way out, for a thread that is stuck in our hook or a program that has none left.
pub(crate) use {exit_past_hook as exit_for_program, exit_past_hook as take_over_exit};

/// Ends the process at once, running no hook.
pub(crate) fn exit_now(status: i32) -> ! {
    // SAFETY: the calls take plain values, and the target is this process.
    unsafe { TerminateProcess(GetCurrentProcess(), status as u32) };
    std::process::abort()
}

/// Calls `hook` after this module's panic hook, if panics abort. Rust aborts by a way that no handler
/// sees. Every call passes the same one.
pub(crate) fn at_aborting_panic(hook: fn()) {
    static HOOKED: std::sync::Once = std::sync::Once::new();
    // Changing the hook during a panic would panic.
    if cfg!(panic = "abort") && !std::thread::panicking() {
        HOOKED.call_once(|| {
            let previous = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                previous(panic);
                hook();
            }));
        });
    }
}

/// There is nothing to look up ahead of `at_exit`.
pub(crate) fn prepare_exit_hook() {}
