//! The guard for a context of the `cust` crate.

use std::ffi::c_void;
use std::marker::PhantomData;

use ::cust::context::{Context, ContextHandle, legacy};

use crate::link::calls::CudaGuard;

/// Profiles a `cust` context until dropped, and is always dropped before that context.
///
/// It is a [`Profiler`](super::Profiler) for a context that need not be current. When a context's
/// last guard is dropped, that context's work is awaited and its profiling stopped, even if a
/// session or another capture goes on. So it is flushed before it can be destroyed.
///
/// ```no_run
/// use profguard::cuda::ContextProfiler;
///
/// let context = cust::quick_init()?;
/// let _profiler = ContextProfiler::start(&context)?;
/// // launch kernels
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// The other order does not compile:
///
/// ```compile_fail,E0505
/// # use profguard::cuda::ContextProfiler;
/// let context = cust::quick_init()?;
/// let _profiler = ContextProfiler::start(&context)?;
/// drop(context);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "profiling stops when this is dropped: write `let _profiler = ...`"]
#[derive(Debug)]
pub struct ContextProfiler<'context> {
    _held: CudaGuard,
    _context: PhantomData<&'context ()>,
}

impl<'context> ContextProfiler<'context> {
    /// Starts profiling `context`. The calling thread's current context stays as it is.
    ///
    /// # Errors
    /// [`Error::Cuda`](crate::Error::Cuda), with the cause and advice. Nothing was started.
    pub fn start(context: &'context impl CustContext) -> Result<Self, crate::Error> {
        let _held = CudaGuard::new(context.handle())?;
        Ok(Self { _held, _context: PhantomData })
    }
}

/// Without this the compiler would end the borrow at the guard's last use, and not at its drop.
impl Drop for ContextProfiler<'_> {
    fn drop(&mut self) {}
}

/// The `cust` types that own a context: `Context` and `legacy::Context`.
pub trait CustContext: sealed::Handle {}

impl CustContext for Context {}
impl CustContext for legacy::Context {}

mod sealed {
    pub trait Handle {
        fn handle(&self) -> *mut super::c_void;
    }
}

impl sealed::Handle for Context {
    fn handle(&self) -> *mut c_void {
        self.get_inner().cast()
    }
}

impl sealed::Handle for legacy::Context {
    fn handle(&self) -> *mut c_void {
        self.get_inner().cast()
    }
}
