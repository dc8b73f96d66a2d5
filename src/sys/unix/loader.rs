//! Whether this thread holds the loader's lock, where that cannot be told.

pub(crate) fn holds_loader_lock() -> bool {
    false
}
