//! Waiting for a word to change.
#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use super::os::system::wait;

/// Blocks until `word` satisfies `done`; false if the deadline came first. Async-signal-safe.
pub(crate) fn wait_until(word: &AtomicU32, deadline: Instant, done: impl Fn(u32) -> bool) -> bool {
    loop {
        let value = word.load(Ordering::SeqCst);
        if done(value) {
            return true;
        }
        let left = deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return false;
        }
        wait(word, value, left);
    }
}
