//! What each profiler is told: the real one where it can run, and else a stand-in.

mod control;
mod cuda;
mod cuda_cust;
#[cfg(target_os = "linux")]
mod cuda_kit;
mod cuda_profiler;
mod cuda_real;
mod function;
mod module;
mod module_perf;
mod nsys;
mod others;
mod perf;
mod perf_real;
mod roctx;
mod uprof;
mod vendor_abi;

#[path = "../support/mod.rs"]
mod support;
#[path = "../../examples/common/endings.rs"]
mod ways_to_end;
