//! Code that the system's loader never saw.
#![forbid(unsafe_code)]

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::Error;
use crate::link::calls::{self, Registration};

/// Tells the profilers which file some code in memory came from, until it is dropped.
///
/// Profilers learn about libraries from the system's loader. Time in an SGX enclave, or in any
/// image that the program copied into memory itself, shows as "outside any module" or as bare
/// addresses. A registration takes effect at once, collecting or not, so it survives SIGKILL:
///
/// | Profiler | Effect |
/// |---|---|
/// | ITT | `__itt_module_load`, and `__itt_module_unload` on drop |
/// | perf | the file's function symbols are appended to `/tmp/perf-PID.map` |
/// | the journal | the load and the unload are recorded, also by a session that starts later |
///
/// With no profiler attached the file is not read, and nothing is written.
///
/// ```no_run
/// # let (base, size) = (0x7f00_0000_0000_u64 as usize, 1 << 20);
/// let _module = profguard::Module::register("enclave.signed.so", base..base + size)?;
/// # Ok::<(), profguard::Error>(())
/// ```
#[must_use = "the module is unloaded when this is dropped: write `let _module = ...`"]
pub struct Module {
    _registration: Registration,
}

impl Module {
    /// Registers the file at `path` as the image in `addresses`.
    ///
    /// The range starts at the image's base, which is the page of its lowest segment, and may go
    /// on past its end, as an enclave's heap does. The memory is never touched. Code that has no
    /// symbol, as in a stripped file or one that is not ELF, goes under the file's name.
    ///
    /// # Errors
    /// If the range is empty or `path` is not a file, whether or not a profiler is attached.
    pub fn register(path: impl AsRef<Path>, addresses: Range<usize>) -> Result<Self, Error> {
        let path = path.as_ref();
        if !calls::has_engine() {
            return Ok(Self { _registration: Registration::default() });
        } else if addresses.is_empty() {
            return Err(Error::ModuleRange { path: path.into(), addresses });
        }
        let file =
            locate(path).map_err(|source| Error::ModuleFile { path: path.into(), source })?;
        Ok(Self { _registration: Registration::module(&file, addresses) })
    }
}

/// The absolute path of a file, since profilers open it later and from another folder.
fn locate(path: &Path) -> io::Result<PathBuf> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
    }
    // On Windows, few profilers take the `\\?\` form.
    let real = (!cfg!(windows)).then(|| path.canonicalize().ok()).flatten();
    real.map_or_else(|| std::path::absolute(path), Ok)
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").finish_non_exhaustive()
    }
}
