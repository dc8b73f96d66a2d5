//! The explicit CUDA guard.
//!
//! Most programs need nothing from here: under Nsight, a [`Session`](crate::Session) or a
//! [`capture`](crate::capture) covers every live context by itself.
#![forbid(unsafe_code)]

#[cfg(feature = "cust")]
mod cust;

#[cfg(feature = "cust")]
pub use self::cust::{ContextProfiler, CustContext};
pub use crate::base::cuda_error::Error;
use crate::link::calls::CudaGuard;

/// Profiles the calling thread's context until dropped, whether or not a tool was detected.
///
/// It counts as a [`Capture`](crate::Capture), so the other profilers collect too.
///
/// ```
/// match profguard::cuda::Profiler::start() {
///     Ok(_profiler) => { /* launch kernels */ }
///     Err(error) => eprintln!("running without the CUDA profiler: {error}"),
/// }
/// ```
#[must_use = "profiling stops when this is dropped: write `let _profiler = ...`"]
#[derive(Debug)]
pub struct Profiler {
    _held: CudaGuard,
}

impl Profiler {
    /// Calls `cudaProfilerStart` if the process has a CUDA runtime, and else `cuProfilerStart`. On
    /// a thread with no context the runtime creates one, and the driver fails.
    ///
    /// While collection is held off, by a [`Pause`](crate::Pause) say, the call comes when that
    /// ends, and its error goes into the [`Report`](crate::Report).
    ///
    /// # Errors
    /// [`Error::Cuda`](crate::Error::Cuda), with the cause and advice. Nothing was started.
    pub fn start() -> Result<Self, crate::Error> {
        CudaGuard::new(std::ptr::null_mut()).map(|_held| Self { _held })
    }
}
