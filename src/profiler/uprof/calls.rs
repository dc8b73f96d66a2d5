//! AMD uProf's profile controller, of either generation.

use std::ffi::CStr;

use super::abi::*;
use crate::sys::{Address, typed};

enum Calls {
    New(pg_amdProfileResumeImpl, pg_amdProfilePauseImpl),
    Old(pg_amdProfileResume, pg_amdProfilePause),
}

pub(crate) struct Controller {
    calls: Calls,
    last_error: pg_amdGetLastProfileError,
}

impl Controller {
    /// The controller among these symbols, if there is one.
    pub(crate) fn among(lookup: impl Fn(&CStr) -> Option<Address>) -> Option<Self> {
        let pair = |resume, pause| lookup(resume).zip(lookup(pause));
        // SAFETY: each function gets the type that vendor/uprof.h gives its name.
        unsafe {
            let calls = match pair(c"amdProfileResumeImpl", c"amdProfilePauseImpl") {
                Some((resume, pause)) => Calls::New(typed(resume), typed(pause)),
                None => {
                    let (resume, pause) = pair(c"amdProfileResume", c"amdProfilePause")?;
                    Calls::Old(typed(resume), typed(pause))
                }
            };
            let last_error = lookup(c"amdGetLastProfileError").and_then(|found| typed(found));
            Some(Self { calls, last_error })
        }
    }

    /// Resumes or pauses. A failure has a code if the library can tell it.
    pub(crate) fn switch(&self, on: bool) -> Result<(), Option<i32>> {
        // SAFETY: the functions take plain values, and their library is never unloaded.
        unsafe {
            let done = match self.calls {
                Calls::New(resume, pause) => if on { resume } else { pause }.map(|call| call()),
                Calls::Old(resume, pause) => {
                    if on { resume } else { pause }.map(|call| call(PG_AMD_PROFILE_CPU))
                }
            };
            if done == Some(true) { Ok(()) } else { Err(self.last_error.map(|call| call())) }
        }
    }
}
