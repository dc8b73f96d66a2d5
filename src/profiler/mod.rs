//! One folder for each profiler: its ABI, its variables, its control and its events.
//!
//! To add one, make a folder whose `Vendor` implements [`contract::Profiler`], and name it below.

pub(crate) mod backend;
pub(crate) mod contract;
#[macro_use]
mod dispatch;
pub(crate) mod loading;

// In the order in which they start; they stop in reverse. The capture range opens first, and the
// samplers start last.
profilers! {
    nvtx,
    cuda,
    roctx,
    itt,
    uprof,
    perf,
}
