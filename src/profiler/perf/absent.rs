//! The systems that have no perf.

use super::variables::Variables;
use crate::profiler::backend::Backend;

pub(super) fn attach(
    Variables { events: _events, .. }: &Variables,
) -> Result<&'static dyn Backend, String> {
    Err("perf runs on Linux only. Unset PROFGUARD_PERF, and leave perf out of PROFGUARD_BACKENDS."
        .to_owned())
}
