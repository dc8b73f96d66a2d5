//! The guard in `main`.
#![forbid(unsafe_code)]

use std::fmt;
use std::path::Path;
use std::time::Duration;

use crate::base::settings::{FOREVER, Settings};
use crate::link::calls;
use crate::{Error, Report, Selection};

/// Collects until it is dropped, and keeps the collection whole however the program ends.
///
/// With no profiler attached and no journal it starts no thread and installs no handler.
///
/// The executable and each library that holds a copy of this crate may start one. They all share one
/// collection, with the executable's settings or else the first's, until the last is dropped.
///
/// ```
/// fn main() -> Result<(), profguard::Error> {
///     let _session = profguard::Session::start()?;
///     profguard::scope!("work");
///     Ok(())
/// }
/// ```
#[must_use = "collection ends when the session is dropped: write `let _session = ...`"]
pub struct Session(calls::Session);

impl Session {
    /// Starts a session with the default settings; see [`Builder::start`].
    pub fn start() -> Result<Self, Error> {
        Self::builder().start()
    }

    /// The settings for a session. `PROFGUARD_*` variables override them.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Does what dropping the session does, and says how each profiler fared. If another copy of the
    /// crate still has a session, the profilers are flushed and go on.
    ///
    /// ```
    /// let report = profguard::Session::start()?.finish();
    /// assert!(report.is_ok(), "{report}");
    /// # Ok::<(), profguard::Error>(())
    /// ```
    pub fn finish(self) -> Report {
        self.0.finish()
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").finish_non_exhaustive()
    }
}

/// The settings for a [`Session`].
///
/// ```
/// use std::time::Duration;
///
/// let _session = profguard::Session::builder()
///     .delay(Duration::from_secs(30))
///     .budget(Duration::from_secs(60))
///     .start()?;
/// # Ok::<(), profguard::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Builder(Settings);

impl Builder {
    /// Collects only while a [`Capture`](crate::Capture) lives.
    pub fn paused(mut self) -> Self {
        self.0.paused = true;
        self
    }

    /// Keeps a [journal](crate::journal) in this folder: a record that even SIGKILL leaves whole,
    /// and that needs no profiler.
    pub fn journal(mut self, folder: impl AsRef<Path>) -> Self {
        self.0.journal = Some(folder.as_ref().to_owned());
        self
    }

    /// Collects nothing until this long after the start.
    pub fn delay(mut self, delay: Duration) -> Self {
        self.0.delay = delay.min(FOREVER);
        self
    }

    /// Flushes and detaches once collection has been on for this long in all. The program goes on.
    pub fn budget(mut self, budget: Duration) -> Self {
        self.0.budget = Some(budget.min(FOREVER));
        self
    }

    /// Collects only during these iterations, which [`step`](crate::step) counts from 0. Further
    /// calls add to them.
    pub fn steps(mut self, steps: impl Into<Selection>) -> Self {
        self.0.steps = Some([self.0.steps.unwrap_or_default(), steps.into()].into());
        self
    }

    /// Collects only in these ranks of an MPI, Slurm or torchrun job. A lone process is rank 0.
    /// Further calls add to them.
    pub fn ranks(mut self, ranks: impl Into<Selection>) -> Self {
        self.0.ranks = Some([self.0.ranks.unwrap_or_default(), ranks.into()].into());
        self
    }

    /// How long to wait for the profilers at the end, or at any other call. The default is 10 s.
    pub fn flush_timeout(mut self, timeout: Duration) -> Self {
        self.0.flush_timeout = timeout.min(FOREVER);
        self
    }

    /// With `false`, installs no handler for signals or crashes. `exit` still finishes the session.
    pub fn signals(mut self, install: bool) -> Self {
        self.0.signals = install;
        self
    }

    /// If a CUDA profiler is attached, initialises CUDA and creates this device's primary context
    /// before collection starts, so that a capture from the first line of `main` sees the first
    /// kernel. Call it once for each device.
    ///
    /// This takes GPU memory, and children forked afterwards cannot use CUDA.
    pub fn cuda_device(mut self, ordinal: u32) -> Self {
        self.0.cuda_devices.push(ordinal);
        self
    }

    /// Starts the session.
    ///
    /// # Errors
    /// If a session of this executable or library is already alive, a `PROFGUARD_*` variable is not valid, or the journal or a
    /// thread cannot be created. A profiler that fails is no error: see [`Report`].
    pub fn start(self) -> Result<Session, Error> {
        calls::Session::start(&self.0).map(Session)
    }
}
