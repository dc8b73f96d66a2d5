//! What macOS and FreeBSD do their own way.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::AtomicU32;
use std::time::Duration;

/// Sleeps briefly: these systems share no wait that a signal handler may end, so waiters poll.
pub(crate) fn wait(_word: &AtomicU32, _expected: u32, timeout: Duration) {
    std::thread::sleep(timeout.min(Duration::from_millis(2)));
}

pub(crate) fn wake(_word: &AtomicU32) {}

/// The id under which profilers know the calling thread.
#[cfg(target_os = "macos")]
pub(crate) fn thread_id() -> u64 {
    let mut id = 0;
    // SAFETY: thread 0 is the caller, and `id` is writable.
    unsafe { libc::pthread_threadid_np(0, &mut id) };
    id
}

#[cfg(target_os = "freebsd")]
pub(crate) fn thread_id() -> u64 {
    // SAFETY: the call takes nothing and cannot fail.
    unsafe { libc::pthread_getthreadid_np() as u64 }
}

/// Names the calling thread for `has_thread_ended`. Never 0.
pub(crate) fn thread_identity() -> u64 {
    // SAFETY: `pthread_self` only reads the thread pointer.
    unsafe { libc::pthread_self() as u64 }
}

/// These systems have no `/proc` and no safe way to ask after a thread. So this and the next three
/// know and do nothing.
pub(super) fn is_thread_listed(_identity: u64) -> Option<bool> {
    None
}

pub(super) fn status_if_only(_ours: impl Fn() -> i32) -> Option<i32> {
    None
}

pub(super) fn exit_thread_unless_zero(_status: i32) {}

pub(crate) fn any_other_thread_masks(_test: impl Fn(u64) -> bool) -> bool {
    false
}

#[cfg(target_os = "macos")]
pub(super) fn set_thread_name(name: &CStr) {
    // SAFETY: the name ends in NUL.
    unsafe { libc::pthread_setname_np(name.as_ptr()) };
}

#[cfg(target_os = "freebsd")]
pub(super) fn set_thread_name(name: &CStr) {
    // SAFETY: the name ends in NUL.
    unsafe { libc::pthread_set_name_np(libc::pthread_self(), name.as_ptr()) };
}

/// Takes a signal of the set, which the caller has seen to be pending.
pub(super) fn dequeue(set: &libc::sigset_t) -> bool {
    // SAFETY: the set is initialised, and the number is writable.
    unsafe { libc::sigwait(set, &mut 0) == 0 }
}

pub(crate) fn is_main_thread() -> bool {
    // SAFETY: the call takes nothing and cannot fail.
    unsafe { libc::pthread_main_np() == 1 }
}

/// Whether the program has rights that whoever set its environment lacks.
pub(crate) fn is_setuid() -> bool {
    // SAFETY: the call takes nothing and cannot fail.
    unsafe { libc::issetugid() != 0 }
}

/// The calling thread's `errno`.
pub(crate) fn errno() -> *mut c_int {
    // SAFETY: the call only computes an address.
    unsafe { libc::__error() }
}

#[cfg(target_os = "macos")]
pub(super) fn environ() -> *mut *mut *mut c_char {
    // SAFETY: the call only returns an address.
    unsafe { libc::_NSGetEnviron() }
}

#[cfg(target_os = "freebsd")]
pub(super) fn environ() -> *mut *mut *mut c_char {
    super::library::global(c"environ")
        .map_or(std::ptr::null_mut(), |address| address.as_ptr().cast())
}

/// Whether a signal was sent, by `kill` or `raise`, rather than caused by an instruction.
pub(crate) fn was_sent(info: &libc::siginfo_t) -> bool {
    const SI_USER: c_int = 0x10001;
    info.si_code == 0 || info.si_code >= SI_USER
}

/// These systems do not say which thread of the process sent a signal.
///
/// # Safety
/// Nothing is needed here; Linux reads the context.
pub(crate) unsafe fn was_sent_by_this_thread(_: &libc::siginfo_t, _context: *mut c_void) -> bool {
    true
}

/// These systems cannot send a signal with its fault address.
pub(crate) fn send_again(_info: &libc::siginfo_t) -> bool {
    false
}
