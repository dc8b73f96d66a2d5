//! What Linux does its own way.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::AtomicU32;
use std::time::Duration;

pub(super) use super::procfs::status_if_only;
pub(crate) use super::procfs::thread_id;

/// Sleeps while `word` holds `expected`, at most for `timeout`. May return early.
pub(crate) fn wait(word: &AtomicU32, expected: u32, timeout: Duration) {
    // The futex call takes two C longs, whatever the size of `time_t`.
    let time = [timeout.as_secs().min(3600) as libc::c_long, timeout.subsec_nanos() as _];
    let operation = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the kernel only reads `word` and `time`.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, expected, time.as_ptr()) };
}

/// Wakes all who wait on `word`. Async-signal-safe.
pub(crate) fn wake(word: &AtomicU32) {
    let operation = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the kernel uses the address as a key only.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, c_int::MAX) };
}

/// Names the calling thread for `has_thread_ended`. Never 0.
pub(crate) fn thread_identity() -> u64 {
    thread_id()
}

/// Whether the kernel still has this thread of the process.
pub(super) fn is_thread_listed(identity: u64) -> Option<bool> {
    // SAFETY: the call takes plain values, signal 0 is never sent, and `errno` is this thread's.
    unsafe {
        let listed = libc::syscall(libc::SYS_tgkill, libc::getpid(), identity as c_int, 0) == 0;
        (listed || *errno() == libc::ESRCH).then_some(listed)
    }
}

pub(super) fn set_thread_name(name: &CStr) {
    // SAFETY: the name ends in NUL.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
}

/// Ends the calling thread with a status that returning from its function cannot give.
pub(super) fn exit_thread_unless_zero(status: i32) {
    if status != 0 {
        // SAFETY: the program has no thread left that could miss this one's clean-up.
        unsafe { libc::syscall(libc::SYS_exit, status) };
    }
}

/// Takes one pending signal of the set, and never waits for one.
pub(super) fn dequeue(set: &libc::sigset_t) -> bool {
    // SAFETY: the set is initialised, and all zeroes are a timeout of nothing.
    unsafe { libc::sigtimedwait(set, std::ptr::null_mut(), &std::mem::zeroed()) > 0 }
}

pub(crate) fn is_main_thread() -> bool {
    thread_id() == u64::from(std::process::id())
}

/// Whether the program has rights that whoever set its environment lacks.
pub(crate) fn is_setuid() -> bool {
    // SAFETY: `getauxval` takes a plain value.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// The calling thread's `errno`.
pub(crate) fn errno() -> *mut c_int {
    // SAFETY: the call only computes an address.
    unsafe { libc::__errno_location() }
}

pub(super) fn environ() -> *mut *mut *mut c_char {
    unsafe extern "C" {
        static mut environ: *mut *mut c_char;
    }
    &raw mut environ
}

/// Whether a signal was sent, by `kill` or `raise`, rather than caused by an instruction.
pub(crate) fn was_sent(info: &libc::siginfo_t) -> bool {
    info.si_code <= 0
}

/// Whether a signal that this process sent came from the thread that it interrupted. The kernel does
/// not name the sender, but that thread is then just leaving the call.
///
/// # Safety
/// `context` is null or the kernel's, for this signal.
pub(crate) unsafe fn was_sent_by_this_thread(info: &libc::siginfo_t, context: *mut c_void) -> bool {
    // SAFETY: the caller vouches for the pointer.
    let context = unsafe { context.cast::<libc::ucontext_t>().as_ref() };
    context.is_none_or(|context| has_just_sent(context, info))
}

/// Whether the registers show a system call that has succeeded. For `kill`, its second argument is
/// the signal. Some C libraries' `raise` lets the signal in with a later call.
#[cfg(target_arch = "x86_64")]
fn has_just_sent(context: &libc::ucontext_t, info: &libc::siginfo_t) -> bool {
    let register = |index: c_int| context.uc_mcontext.gregs[index as usize];
    // The `syscall` instruction leaves its return address in RCX.
    (register(libc::REG_RCX), register(libc::REG_RAX)) == (register(libc::REG_RIP), 0)
        && (info.si_code == libc::SI_TKILL || register(libc::REG_RSI) as c_int == info.si_signo)
}

#[cfg(target_arch = "aarch64")]
fn has_just_sent(context: &libc::ucontext_t, _: &libc::siginfo_t) -> bool {
    use libc::{SYS_kill, SYS_rt_sigprocmask, SYS_rt_sigqueueinfo, SYS_tgkill, SYS_tkill};
    let (result, call) = (context.uc_mcontext.regs[0], context.uc_mcontext.regs[8] as _);
    result == 0
        && [SYS_kill, SYS_tgkill, SYS_tkill, SYS_rt_sigqueueinfo, SYS_rt_sigprocmask]
            .contains(&call)
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn has_just_sent(_: &libc::ucontext_t, _: &libc::siginfo_t) -> bool {
    true
}

/// Whether this is qemu-user, which has no robust futex lists. Async-signal-safe.
fn is_emulated() -> bool {
    let (mut head, mut size) = (0_usize, 0_usize);
    // SAFETY: the kernel writes one word through each pointer.
    unsafe { libc::syscall(libc::SYS_get_robust_list, 0, &raw mut head, &raw mut size) != 0 }
}

/// Sends this thread a signal with its record, fault address included. False if that fails.
pub(crate) fn send_again(info: &libc::siginfo_t) -> bool {
    // qemu-user would take the record for a fault of its own, and exit with another status.
    if is_emulated() {
        return false;
    }
    let (process, thread) = (std::process::id(), thread_id() as libc::pid_t);
    let record = std::ptr::from_ref(info);
    // SAFETY: the kernel only reads the record.
    unsafe {
        libc::syscall(libc::SYS_rt_tgsigqueueinfo, process, thread, info.si_signo, record) == 0
    }
}
