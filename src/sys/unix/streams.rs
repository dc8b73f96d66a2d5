//! The C streams that a collector logs to, where the C library cannot list them.

use std::time::Instant;

pub(crate) struct Streams;

impl Streams {
    /// No stream can be found here, so there is always doubt.
    pub(crate) fn of_library(_: &str, _: bool, load: impl FnOnce()) -> (Self, bool) {
        load();
        (Self, true)
    }

    pub(crate) fn flush(&self, _deadline: Instant) -> bool {
        true
    }

    pub(crate) fn forget_inherited(&self) {}
}
