//! The guards that ask for CUDA by name, tool detected or not.
#![forbid(unsafe_code)]

use std::time::Instant;

use super::Guard;
use super::lane::Lane;
use super::process::{self, Process};
use super::rule::Kind;
use super::threads::GATE;
use crate::backend::Backend;
use crate::backend::cuda::{NAME, backend};
use crate::sys::cuda::Context;
use crate::{Error, cuda};

impl Guard {
    /// A capture that first starts CUDA on this thread, and fails if that does.
    pub(crate) fn cuda() -> Result<Self, Error> {
        Self::cuda_in(None)
    }

    fn cuda_in(context: Option<Context>) -> Result<Self, Error> {
        let Some(process) = Process::get() else { return Ok(Self(None)) };
        let mut control = process.lock();
        if GATE.era().is_some() && control.settings.allows(NAME) {
            let cuda = backend().ok_or(Error::Cuda(cuda::Error::Forked))?;
            if !process.tools.lane(NAME).is_some_and(Lane::is_stuck) {
                cuda.cover(context, !control.rule.held_off()).map_err(Error::Cuda)?;
            }
            if let Some(lane) = process.tools.enlist(NAME, cuda) {
                process::configure(lane, &control.settings, false);
                if GATE.era().is_none() {
                    // The finish began meanwhile, and may have missed that start.
                    lane.report(cuda.stop(Instant::now() + control.settings.flush_timeout));
                } else if let Some(Err(error)) = process.run().map(|run| run.arm()) {
                    lane.report(Err(error.to_string()));
                }
            }
            // A new lane has yet to hear the level.
            control.level = None;
        }
        control.rule.hold(Kind::Capture);
        process.apply(&mut control, true);
        Ok(Self(Some((process, Kind::Capture))))
    }
}

#[cfg(feature = "cust")]
pub(crate) use context::ContextGuard;

#[cfg(feature = "cust")]
mod context {
    use super::*;

    /// A capture whose end stops one context, whatever other captures live.
    pub(crate) struct ContextGuard {
        capture: Option<Guard>,
        context: Context,
    }

    impl ContextGuard {
        /// The context must outlive the guard.
        pub(crate) fn start(handle: *mut std::ffi::c_void) -> Result<Self, Error> {
            let context = Context(handle.cast());
            let capture = Some(Guard::cuda_in(Some(context))?);
            backend().inspect(|cuda| cuda.claim(context));
            Ok(Self { capture, context })
        }
    }

    impl Drop for ContextGuard {
        fn drop(&mut self) {
            let held = self.capture.take().and_then(|capture| capture.0);
            if let Some((process, _)) = held.filter(|(process, _)| process.is_current())
                && let (Some(cuda), Some(lane)) = (backend(), process.tools.lane(NAME))
                && cuda.unclaim(self.context)
                && !lane.is_stuck()
            {
                let timeout = process.lock().settings.flush_timeout;
                lane.report(cuda.retire(self.context, Instant::now() + timeout));
            }
        }
    }

    impl std::fmt::Debug for ContextGuard {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            self.capture.fmt(f)
        }
    }
}
