//! Code that the program generates as it runs.
#![forbid(unsafe_code)]

use std::fmt;
use std::ops::Range;

use crate::Error;
use crate::link::calls::{self, Registration};

/// Gives a name to code that was generated at run time, as by a JIT compiler.
///
/// Without one, profilers show time in such code as "outside any module" or as bare addresses. A
/// registration takes effect at once, collecting or not, so it survives SIGKILL:
///
/// | Profiler | Effect |
/// |---|---|
/// | VTune | a method load, through Intel's JIT API |
/// | perf | a line is appended to `/tmp/perf-PID.map` |
///
/// Neither can take a name back. While the guard lives, a forked child's profilers are told too.
/// With no profiler attached, nothing is written.
///
/// ```
/// # let code = [0xc3_u8];
/// let start = code.as_ptr() as usize;
/// let _function = profguard::Function::register("regex #12", start..start + code.len())?;
/// # Ok::<(), profguard::Error>(())
/// ```
#[must_use = "keep this for as long as the code may run: write `let _function = ...`"]
pub struct Function {
    _registration: Registration,
}

impl Function {
    /// Names the code in `addresses`. Call it once the code is in place, since VTune may copy it.
    ///
    /// # Errors
    /// If the range is empty, whether or not a profiler is attached.
    pub fn register(name: &str, addresses: Range<usize>) -> Result<Self, Error> {
        if addresses.is_empty() && calls::has_engine() {
            return Err(Error::FunctionRange { name: name.into(), addresses });
        }
        Ok(Self { _registration: Registration::function(name, addresses) })
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Function").finish_non_exhaustive()
    }
}
