//! One guard in `main`, and the profile survives however the program ends.
//!
//! Profilers save their data when the program exits normally. If it is killed, crashes or calls
//! `exit` at the wrong moment, hours of collection are lost. A [`Session`] stops, detaches and
//! flushes Intel VTune (ITT), NVIDIA Nsight (CUDA and NVTX), perf and AMD uProf on every ending
//! that code can catch. For those that it cannot, there is the [`journal`].
//!
//! ```
//! fn main() -> Result<(), profguard::Error> {
//!     let _session = profguard::Session::builder().paused().start()?;
//!     let input = vec![1.0; 1000];          // not collected
//!     let _capture = profguard::capture();  // ITT resume, cudaProfilerStart, perf enable, ...
//!     profguard::scope!("sum");             // ITT task, NVTX range, journal entry
//!     assert_eq!(input.iter().sum::<f64>(), 1000.0);
//!     Ok(())
//! }                                         // stop, detach, flush
//! ```
//!
//! With no profiler and no journal there is no thread, handler, file or output, and a scope is one
//! load and one branch, so all of this can stay in a production build. Libraries may use scopes and
//! guards with no session; they reach an attached profiler all the same.
//!
//! # Environment
//!
//! Variables override the [`Builder`], so a built program can be steered. For example
//! `PROFGUARD=off`, `PROFGUARD_JOURNAL=profile`, `PROFGUARD_DELAY=30s`, `PROFGUARD_BUDGET=5m`,
//! `PROFGUARD_STEPS=100-110` or `PROFGUARD_LOG=1`. `docs/settings.md` lists them all.
//!
//! # Features
//!
//! | Feature | Effect |
//! |---|---|
//! | `tracing` | `profguard::tracing::layer()` records existing spans and events. |
//! | `cust` | `cuda::ContextProfiler`, a guard for a context of the `cust` crate. |
//! | `off` | Everything compiles to nothing; the types and their markers stay. |
//! | `bindgen` | For maintainers: tests the checked-in bindings against `vendor/*.h`. |
#![warn(missing_docs)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]
#![cfg_attr(inert, allow(dead_code))]

mod config;
mod control;
pub mod cuda;
mod error;
mod future;
pub mod journal;
mod markers;
mod module;
mod report;
mod scope;
mod selection;
mod session;
mod signals;
#[cfg(feature = "tracing")]
pub mod tracing;

#[cfg(not(inert))]
mod backend;
#[cfg(not(inert))]
mod ending;
#[cfg_attr(inert, path = "inert.rs")]
mod engine;
#[cfg(not(inert))]
mod log;
#[cfg(not(inert))]
mod sys;

pub use control::{Capture, Pause, capture, detach, exit, flush, pause, step};
pub use error::Error;
pub use future::{FutureExt, Profiled};
pub use module::Module;
pub use report::{Outcome, Report};
#[doc(hidden)]
pub use scope::Site as __Site;
pub use scope::{Range, Scope};
pub use selection::Selection;
pub use session::{Builder, Session};
