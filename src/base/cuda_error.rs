//! Why a CUDA call failed. It is public as `cuda::Error`.
#![forbid(unsafe_code)]

use std::fmt;

/// Why CUDA refused. Its text gives advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The process has no CUDA runtime, and the machine no driver.
    NotInstalled,
    /// The process was forked from one that had initialised CUDA.
    Forked,
    /// 3: the program has not called `cuInit`.
    NotInitialized,
    /// 34: the driver's link-time stub was loaded in place of the driver.
    StubLibrary,
    /// 35: the driver is missing, or older than the runtime.
    InsufficientDriver,
    /// 100: there is no GPU to use.
    NoDevice,
    /// 201: the thread has no current context.
    NoContext,
    /// 702: the watchdog ended a kernel.
    KernelTimeout,
    /// 803: the driver's library and its kernel module differ.
    DriverMismatch,
    /// 804: the forward-compatibility package does not support this GPU.
    CompatibilityUnsupported,
    /// 999: the driver failed and does not say why.
    Unknown,
    /// Any other code.
    #[non_exhaustive]
    Other {
        /// CUDA's number for it.
        code: u32,
    },
}

const KNOWN: [(u32, Error, &str); 9] = [
    (3, Error::NotInitialized, "the driver is not initialised. Create a context first"),
    (
        34,
        Error::StubLibrary,
        "the toolkit's stub libcuda was loaded. Take its `stubs` folder out of the library path, \
         and install the NVIDIA driver",
    ),
    (
        35,
        Error::InsufficientDriver,
        "the NVIDIA driver is missing or older than the CUDA runtime. Install a newer driver \
         (nvidia-smi shows the newest CUDA that yours supports), or build with an older toolkit",
    ),
    (
        100,
        Error::NoDevice,
        "no GPU is visible. Check nvidia-smi and CUDA_VISIBLE_DEVICES, and that the container or \
         job was given a GPU",
    ),
    (
        201,
        Error::NoContext,
        "this thread has no current context. Create one, or make one current, first",
    ),
    (
        702,
        Error::KernelTimeout,
        "the watchdog ended a kernel, as profiling makes kernels slower. Use shorter launches, a \
         GPU with no display, or on Windows a larger TdrDelay",
    ),
    (
        803,
        Error::DriverMismatch,
        "libcuda and the kernel module are of different versions. Reboot after a driver upgrade, \
         and take any other libcuda out of the library path",
    ),
    (
        804,
        Error::CompatibilityUnsupported,
        "the forward-compatibility libcuda does not support this GPU. Remove the cuda-compat \
         package from the library path, or upgrade the driver",
    ),
    (
        999,
        Error::Unknown,
        "the driver failed, often after a watchdog reset or a suspend. Use shorter launches or a \
         larger TdrDelay, check that driver and toolkit match, and run `profguard doctor`",
    ),
];

impl Error {
    pub(crate) fn from_code(code: u32) -> Self {
        KNOWN.iter().find(|known| known.0 == code).map_or(Self::Other { code }, |known| known.1)
    }

    /// CUDA's number for this error, if CUDA was there to give one.
    pub fn code(self) -> Option<u32> {
        match self {
            Self::Other { code } => Some(code),
            _ => KNOWN.iter().find(|known| known.1 == self).map(|known| known.0),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.code(), KNOWN.iter().find(|known| known.1 == *self)) {
            (_, Some((code, _, advice))) => write!(f, "CUDA error {code}: {advice}"),
            (Some(code), None) => {
                write!(f, "CUDA error {code}: look it up under CUresult in cuda.h")
            }
            _ if *self == Self::Forked => f.write_str(
                "CUDA does not work in a child that was forked after it was initialised. Fork \
                 first, or start the child as a new program",
            ),
            (None, None) => f.write_str("CUDA was not found. Install the NVIDIA driver"),
        }
    }
}

impl std::error::Error for Error {}
