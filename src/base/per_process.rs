//! A static that a forked child can start afresh.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

/// No value is ever freed: a child cannot know what state its parent's threads left it in.
pub(crate) struct PerProcess<T>(AtomicPtr<T>);

impl<T: Sync> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(null_mut()))
    }

    /// Async-signal-safe.
    pub(crate) fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null or came from a `&'static T`.
        unsafe { self.0.load(SeqCst).as_ref() }
    }

    /// Of threads that race, each may make a value, and all get the same one.
    pub(crate) fn get_or_set(&self, new: impl FnOnce() -> &'static T) -> &'static T {
        self.get().unwrap_or_else(|| {
            let new = new();
            let pointer = std::ptr::from_ref(new).cast_mut();
            let _ = self.0.compare_exchange(null_mut(), pointer, SeqCst, SeqCst);
            self.get().unwrap_or(new)
        })
    }

    pub(crate) fn get_or_default(&self) -> &'static T
    where
        T: Default,
    {
        self.get_or_set(|| Box::leak(Box::default()))
    }

    pub(crate) fn forget(&self) {
        self.0.store(null_mut(), SeqCst);
    }
}
