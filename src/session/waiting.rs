//! Waiting for another thread on behalf of the program.
//!
//! A library's constructor holds the loader's lock, and the thread that it waits for may need that
//! lock to load a profiler. The constructor then gives way, and its call is ignored.
#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::{Duration, Instant};

use crate::base::log;
use crate::sys;

/// Repeats `attempt` for a while, and then goes on with `block` if that is safe.
pub(super) fn wait<T>(attempt: impl Fn() -> Option<T>, block: impl FnOnce() -> T) -> Option<T> {
    static GAVE_WAY: AtomicBool = AtomicBool::new(false);
    if let Some(done) = attempt() {
        return Some(done);
    }
    // Whether we hold the loader's lock is asked only late, since that means walking the stack.
    let began = Instant::now();
    while !GAVE_WAY.load(SeqCst) && began.elapsed() < Duration::from_secs(1) {
        std::thread::sleep((began.elapsed() / 8).max(Duration::from_micros(1)));
        if let Some(done) = attempt() {
            return Some(done);
        }
    }
    if !sys::holds_loader_lock() {
        return Some(block());
    }
    if !GAVE_WAY.swap(true, SeqCst) {
        log::warn(format_args!(
            "a library's constructor or destructor calls profguard while another thread waits for a \
             profiler, so the call is ignored. Load that library before or after, not meanwhile."
        ));
    }
    None
}

pub(super) fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poison)) => Some(poison.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

/// `None` if the caller must give way.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    wait(|| try_lock(mutex), || mutex.lock().unwrap_or_else(PoisonError::into_inner))
}
