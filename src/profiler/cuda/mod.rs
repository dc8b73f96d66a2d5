//! CUDA's own profiler control, which Nsight Systems, Nsight Compute and nvprof obey.

#[rustfmt::skip]
#[allow(non_camel_case_types, non_snake_case, non_upper_case_globals, dead_code)]
mod abi;
mod calls;
mod contexts;
mod control;

pub(crate) use calls::Context;
pub(crate) use control::backend;

use super::backend::{Backend, CallResult};
use super::contract::{Attached, Profiler};
use crate::base::settings::Settings;
use crate::sys;

pub(crate) const NAME: &str = "cuda";

pub(crate) struct Vendor;

impl Profiler for Vendor {
    const VARIABLES: &[&str] = &[
        "CUDA_INJECTION64_PATH",
        "NSYS_PROFILING_SESSION_ID",
        "NV_NSIGHT_INJECTION_TRANSPORT_TYPE",
        "NVPROF_ID",
    ];
    type Events = ();

    fn attach(settings: &Settings) -> Attached {
        let detected = Self::VARIABLES.iter().any(|name| sys::variable(name).is_some());
        (detected || settings.names(NAME)).then(backend)?.map(|cuda| Ok(cuda as &dyn Backend))
    }

    /// A device that fails does not keep the others from getting their context.
    fn prepare(settings: &Settings) -> CallResult {
        let created = settings.cuda_devices.iter().map(|device| control::create_context(*device));
        Vec::from_iter(created).into_iter().collect()
    }

    fn after_fork(_: bool) {
        control::after_fork();
    }
}

#[cfg(test)]
mod tests {
    use super::abi::*;
    use crate::base::cuda_error::Error;

    #[test]
    fn the_codes_are_those_of_the_declarations_in_vendor() {
        let declared = [
            (PG_CUDA_ERROR_NOT_INITIALIZED, Error::NotInitialized),
            (PG_CUDA_ERROR_STUB_LIBRARY, Error::StubLibrary),
            (PG_cudaErrorInsufficientDriver, Error::InsufficientDriver),
            (PG_CUDA_ERROR_NO_DEVICE, Error::NoDevice),
            (PG_CUDA_ERROR_INVALID_CONTEXT, Error::NoContext),
            (PG_CUDA_ERROR_LAUNCH_TIMEOUT, Error::KernelTimeout),
            (PG_CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, Error::DriverMismatch),
            (PG_CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, Error::CompatibilityUnsupported),
            (PG_CUDA_ERROR_UNKNOWN, Error::Unknown),
        ];
        let all = (0..1000).map(|code| (code, Error::from_code(code)));
        let known = all.filter(|(_, error)| !matches!(error, Error::Other { .. }));
        assert_eq!(Vec::from_iter(known), declared);
    }
}
