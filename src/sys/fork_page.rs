//! Static memory that a child process finds zeroed, however it was made.
//!
//! `_Fork` and `clone` run no fork hook. Linux 4.14 and later clear such a page all the same.
//! Elsewhere it is ordinary memory, and only the hook of `fork` clears it.

use std::ops::Deref;

/// `T` must be valid as all zeroes, and start as that. The static is then among the program's
/// zeroed memory, where it has whole pages to itself.
#[cfg_attr(all(target_os = "linux", target_arch = "x86_64"), repr(align(4096)))]
#[cfg_attr(all(target_os = "linux", not(target_arch = "x86_64")), repr(align(65536)))]
pub(crate) struct ClearedOnFork<T>(pub(crate) T);

impl<T> ClearedOnFork<T> {
    /// Asks the kernel to clear it in every later child.
    pub(crate) fn arm(&'static self) {
        #[cfg(target_os = "linux")]
        // SAFETY: these pages hold nothing else, and zeroes are a valid `T`.
        unsafe {
            let start = std::ptr::from_ref(self).cast_mut().cast();
            libc::madvise(start, size_of::<Self>(), libc::MADV_WIPEONFORK)
        };
    }
}

impl<T> Deref for ClearedOnFork<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}
