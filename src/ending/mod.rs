//! Every process-wide hook, and the thread that they wake.
//!
//! Vendor calls are not async-signal-safe, and Rust's signal stack is 8 KiB. So a hook only changes
//! `life` and wakes the keeper. Hooks may use atomics, plain system calls, and the methods of
//! `Session`; never a lock, the allocator or a thread-local.

pub(crate) mod exit;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
pub(crate) mod hooks;
pub(crate) mod keeper;
pub(crate) mod life;
pub(crate) mod session;
