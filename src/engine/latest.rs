//! A value that signal handlers may read, and that is freed once it has been replaced.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError};

pub(super) struct Latest<T> {
    /// Null, or from `Arc::into_raw`.
    value: AtomicPtr<T>,
    readers: AtomicUsize,
    /// Earlier values that a reader may still have. Waiting for it could take for ever.
    replaced: Mutex<Vec<Arc<T>>>,
}

/// Keeps the value alive. Dropping it frees nothing, so a signal handler may.
pub(crate) struct Reading<'a, T> {
    value: ManuallyDrop<Arc<T>>,
    readers: &'a AtomicUsize,
}

impl<T> Latest<T> {
    pub(super) fn new(value: Option<Arc<T>>) -> Self {
        let value = AtomicPtr::new(into_raw(value));
        Self { value, readers: AtomicUsize::new(0), replaced: Mutex::default() }
    }

    /// Async-signal-safe.
    pub(super) fn get(&self) -> Option<Reading<'_, T>> {
        self.readers.fetch_add(1, SeqCst);
        let value = self.value.load(SeqCst);
        if value.is_null() {
            self.readers.fetch_sub(1, SeqCst);
            return None;
        }
        // SAFETY: we were counted before we loaded the pointer, so `set` keeps its reference for
        // as long as we are. This copy of that reference is never dropped.
        let value = ManuallyDrop::new(unsafe { Arc::from_raw(value) });
        Some(Reading { value, readers: &self.readers })
    }

    pub(super) fn set(&self, value: Option<Arc<T>>) {
        let mut replaced = self.replaced.lock().unwrap_or_else(PoisonError::into_inner);
        let old = self.value.swap(into_raw(value), SeqCst);
        // SAFETY: the pointer came from `into_raw`, and the swap has made it ours.
        let old = (!old.is_null()).then(|| unsafe { Arc::from_raw(old) });
        if self.readers.load(SeqCst) == 0 {
            replaced.clear();
        } else {
            replaced.extend(old);
        }
    }
}

fn into_raw<T>(value: Option<Arc<T>>) -> *mut T {
    value.map_or(null_mut(), |value| Arc::into_raw(value).cast_mut())
}

impl<T> Drop for Latest<T> {
    fn drop(&mut self) {
        self.set(None);
    }
}

impl<T> Deref for Reading<'_, T> {
    type Target = Arc<T>;

    fn deref(&self) -> &Arc<T> {
        &self.value
    }
}

impl<T> Drop for Reading<'_, T> {
    fn drop(&mut self) {
        self.readers.fetch_sub(1, SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_outlives_its_readers_and_no_longer_than_the_next_change() {
        let first = Arc::new(1);
        let latest = Latest::new(Some(first.clone()));
        let reading = latest.get().unwrap();
        latest.set(Some(Arc::new(2)));
        assert_eq!((**reading, Arc::strong_count(&first)), (1, 2));
        drop(reading);
        latest.set(None);
        assert_eq!((latest.get().is_none(), Arc::strong_count(&first)), (true, 1));
    }
}
