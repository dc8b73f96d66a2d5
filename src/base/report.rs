//! What a session achieved.

use std::fmt;
use std::path::{Path, PathBuf};

/// The outcome of a session for each profiler, from [`Session::finish`](crate::Session::finish).
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(crate) profilers: Vec<Outcome>,
    /// The file, and a sentence on what it had no room for or on what went wrong with it.
    pub(crate) journal: Option<(PathBuf, Result<String, String>)>,
}

/// How one profiler fared.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// Its name, as in `PROFGUARD_BACKENDS`.
    pub name: &'static str,
    /// Its first problem and what to do about it, or `None` if all went well.
    pub problem: Option<String>,
}

impl Report {
    /// The profilers that were attached or asked for.
    pub fn profilers(&self) -> &[Outcome] {
        &self.profilers
    }

    /// The journal's file, if there was one.
    pub fn journal(&self) -> Option<&Path> {
        self.journal.as_ref().map(|(path, _)| path.as_path())
    }

    /// Whether no profiler had a problem, and the journal's file was not deleted, replaced or cut
    /// short. `Display` says what went wrong.
    pub fn is_ok(&self) -> bool {
        self.profilers.iter().all(|outcome| outcome.problem.is_none())
            && self.journal.as_ref().is_none_or(|(_, state)| state.is_ok())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("profguard:")?;
        if self.profilers.is_empty() {
            f.write_str(" no profiler attached")?;
        }
        for Outcome { name, problem } in &self.profilers {
            write!(f, "\n  {name}: {}", problem.as_deref().unwrap_or("stopped and flushed"))?;
        }
        if let Some((path, state)) = &self.journal {
            let state = state.as_deref().unwrap_or_else(String::as_str);
            write!(f, "\n  journal: {} ({state})", path.display())?;
        }
        Ok(())
    }
}
