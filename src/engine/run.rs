//! One session, from its start to its finish.
#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use super::journal::Journal;
use super::lane::{Lane, OPEN};
use super::latest::Reading;
use super::process::{self, Control, Process};
use super::threads::{self, GATE};
use crate::config::{Settings, launcher};
use crate::ending;
use crate::ending::exit::Exit;
use crate::ending::life::{Life, Stage};
use crate::journal::Ending;
use crate::journal::writer::DEFAULT_SIZE;
use crate::{Error, Report, backend, log, sys};

/// How much longer than the keeper a waiter waits, in case the keeper itself is in trouble.
const GRACE: Duration = Duration::from_secs(2);

/// It outlasts its session until the next one starts, so that a later ending reaches its journal.
pub(crate) struct Run {
    process: &'static Process,
    pid: u32,
    pub(crate) life: Life,
    pub(crate) exit: Exit,
    pub(crate) settings: Settings,
    journal: Option<Journal>,
    started: Instant,
    /// When the job's time is nearly up.
    deadline: Option<Instant>,
    /// Whether it has a keeper and hooks.
    armed: AtomicBool,
    keeper: Mutex<Option<sys::Thread>>,
    panicked: AtomicBool,
}

/// The handle whose drop finishes a `Run`.
pub(crate) struct Session(Arc<Run>);

impl Session {
    pub(crate) fn start(settings: Settings) -> Result<Self, Error> {
        let settings = settings.with_environment(&sys::variable)?;
        let process = Process::get().ok_or(Error::AlreadyStarted)?;
        let mut control = process.lock();
        if control.has_session {
            return Err(Error::AlreadyStarted);
        }
        let folder = settings.journal.as_ref().filter(|_| settings.enabled);
        let journal = folder.map(|folder| {
            // The file can be cut short from the moment that it exists.
            if settings.signals {
                sys::stay_loaded();
                ending::hooks::install();
            }
            Journal::create(folder, settings.journal_size.unwrap_or(DEFAULT_SIZE))
                .inspect_err(|_| ending::hooks::uninstall(false))
                .map_err(|source| Error::Journal { folder: folder.clone(), source })
        });
        let started = Instant::now();
        let time_left =
            launcher::time_left(&sys::variable, SystemTime::now(), settings.flush_timeout);
        let run = Arc::new(Run {
            process,
            life: Life::default(),
            exit: Exit::default(),
            pid: std::process::id(),
            journal: journal.transpose()?,
            started,
            deadline: time_left.map(|left| started + left),
            armed: AtomicBool::new(false),
            keeper: Mutex::new(None),
            panicked: AtomicBool::new(false),
            settings,
        });
        run.begin(&mut control)?;
        control.has_session = true;
        Ok(Self(run))
    }

    pub(crate) fn finish(self) -> Report {
        let run = self.0.clone();
        drop(self);
        Report {
            profilers: Process::existing()
                .filter(|_| run.settings.enabled)
                .map_or_else(Vec::new, |process| process.tools.outcomes()),
            journal: run.journal().filter(|_| run.is_ours()).map(Journal::outcome),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let run = &self.0;
        if !run.is_ours() {
            // A forked child's copy: the session is the parent's, but the child's events are ours.
            if !run.process.is_current() {
                super::flush();
            }
            return;
        }
        let panicked = std::thread::panicking();
        run.end(if panicked { Ending::Panicked } else { Ending::Finished });
        run.panicked.store(panicked, SeqCst);
        threads::give_up_slot();
        let mut control = run.process.lock();
        if run.armed.load(SeqCst) {
            run.join_threads();
            ending::hooks::uninstall(run.journal().is_some_and(Journal::has_problem));
        }
        run.journal().inspect(|journal| journal.free());
        control.has_session = false;
    }
}

impl Run {
    /// This process's latest session, if it has a keeper. Async-signal-safe.
    pub(crate) fn current() -> Option<Reading<'static, Self>> {
        Process::existing()?.run().filter(|run| run.is_ours() && run.armed.load(SeqCst))
    }

    /// False in a forked child, even before the fork's hooks have run, or if they never do.
    pub(super) fn is_ours(&self) -> bool {
        self.pid == std::process::id() && self.process.is_current()
    }

    /// Whether a later session has a keeper.
    pub(crate) fn has_successor(&self) -> bool {
        Self::current().is_some_and(|latest| !std::ptr::eq(&**latest, self))
    }

    pub(super) fn journal(&self) -> Option<&Journal> {
        self.journal.as_ref()
    }

    fn begin(self: &Arc<Self>, control: &mut Control) -> Result<(), Error> {
        let (settings, tools) = (&self.settings, &self.process.tools);
        control.rule.begin(settings.paused, !settings.delay.is_zero(), settings.steps.clone());
        (control.meter, control.level) = Default::default();
        control.settings = settings.clone();
        if !settings.enabled {
            self.process.set_run(self.clone());
            self.end_unarmed();
            return Ok(());
        }
        GATE.open();
        tools.lanes().for_each(|lane| lane.order(OPEN));
        self.process.set_run(self.clone());
        if (!tools.is_empty() || self.journal.is_some())
            && let Err(error) = self.arm()
        {
            self.end_unarmed();
            self.join_threads();
            ending::hooks::uninstall(false);
            self.journal().inspect(|journal| journal.discard());
            return Err(error);
        }
        if let Some(lane) = tools.lane(backend::cuda::NAME) {
            settings
                .cuda_devices
                .iter()
                .for_each(|device| lane.report(backend::cuda::create_context(*device)));
        }
        super::modules::announce(self.process);
        self.process.apply(control, true);
        // The keeper, or a step on another thread, will start this thread's CUDA context.
        if !settings.paused && control.rule.held_off() {
            tools.notice_caller();
        }
        Ok(())
    }

    /// Starts the threads and installs the hooks that are missing. Call it with the control lock.
    pub(super) fn arm(self: &Arc<Self>) -> Result<(), Error> {
        for lane in self.process.tools.lanes() {
            process::configure(lane, &self.settings, true);
            lane.spawn().map_err(Error::Thread)?;
        }
        if !self.armed.load(SeqCst) {
            self.process.hook_exit();
            let run = self.clone();
            let keep = move || {
                run.journal().inspect(|_| sys::accept_mapping_faults());
                ending::keeper::keep(&run);
            };
            let keeper = sys::spawn("profguard", keep).map_err(Error::Thread)?;
            *self.keeper.lock().unwrap_or_else(PoisonError::into_inner) = Some(keeper);
            self.armed.store(true, SeqCst);
            if self.settings.signals {
                ending::hooks::install();
            }
            log::note(format_args!("session started"));
        }
        Ok(())
    }

    /// After the finish, waits until our threads are gone, unless a profiler has kept one. Call it
    /// with the control lock.
    fn join_threads(&self) {
        let lanes = || self.process.tools.lanes();
        let patience = if lanes().any(Lane::is_stuck) { Duration::ZERO } else { GRACE };
        let deadline = Instant::now() + patience;
        // One may have been enlisted during the finish.
        lanes().for_each(Lane::dismiss);
        lanes().for_each(|lane| lane.join(deadline));
        let keeper = self.keeper.lock().unwrap_or_else(PoisonError::into_inner).take();
        keeper.into_iter().for_each(|keeper| keeper.join(deadline));
    }

    /// Finishes a session that has nothing to save.
    fn end_unarmed(&self) {
        self.life.end();
        threads::close_gate(Instant::now());
        self.life.finish();
    }

    /// Finishes, or waits for the finish that is under way. If that is for a fatal signal or a
    /// crash, this does not return.
    pub(super) fn end(&self, ending: Ending) {
        if !self.armed.load(SeqCst) {
            let _no_arming = self.process.lock();
            if !self.armed.load(SeqCst) {
                return self.end_unarmed();
            }
        }
        if !self.life.stage().is_ending() {
            self.process.tools.notice_caller();
        }
        let exiting = matches!(ending, Ending::Exited(_));
        let ask = || {
            if self.life.end() {
                self.record(ending);
            }
            self.wake();
        };
        let retire = || threads::retire_caller(!exiting, ask);
        match ending {
            Ending::Exited(Some(status)) => self.exit.in_hook(status, retire),
            _ => retire(),
        }
        self.await_finish();
        // Without our handler, a fatal signal would have killed the process as soon as it was sent.
        sys::handle_pending_signals();
        if exiting {
            ending::hooks::await_handlers(Instant::now() + GRACE);
        }
        self.await_death();
        if !self.panicked.load(SeqCst) {
            self.record(ending);
        }
    }

    /// Notes in the journal how the process ends. Async-signal-safe, like the next five.
    pub(crate) fn record(&self, ending: Ending) {
        self.journal().inspect(|journal| journal.record(ending));
    }

    /// Tells the keeper, and all who wait, that `life` has changed.
    pub(crate) fn wake(&self) {
        sys::wake(&self.life.0);
    }

    pub(crate) fn flush_soon(&self) {
        self.process.tools.lanes().for_each(Lane::flush_soon);
    }

    /// How long to wait for the finish.
    pub(crate) fn patience(&self) -> Duration {
        self.settings.flush_timeout + GRACE
    }

    pub(crate) fn await_finish(&self) {
        let deadline = Instant::now() + self.patience();
        sys::wait_until(&self.life.0, deadline, |word| Stage(word).is_finished());
    }

    /// Lets a death that is on its way come first.
    pub(crate) fn await_death(&self) {
        if !sys::wait_until(&self.life.0, Instant::now() + GRACE, |word| {
            !Stage(word).awaits_death()
        }) {
            self.life.survive();
        }
    }

    /// The keeper's round: ends the delay, and the session if its time is up or the program is over.
    /// Never blocks. Returns how soon to come back.
    pub(crate) fn patrol(&self) -> Duration {
        const SOON: Duration = Duration::from_millis(5);
        let (now, settings) = (Instant::now(), &self.settings);
        self.journal().inspect(|journal| journal.tick());
        if let Some(status) = sys::status_if_program_ended().filter(|_| self.life.end()) {
            self.record(Ending::Exited(Some(status)));
        }
        let mut left = self.deadline.map(|deadline| deadline.saturating_duration_since(now));
        let mut next = Duration::from_millis(250);
        if settings.budget.is_some() || !settings.delay.is_zero() {
            let Some(mut control) = self.process.try_lock() else { return SOON };
            match (self.started + settings.delay).checked_duration_since(now) {
                Some(delay) => next = next.min(delay),
                None => {
                    control.rule.end_delay();
                    self.process.apply(&mut control, false);
                }
            }
            let budget =
                settings.budget.map(|budget| budget.saturating_sub(control.meter.spent(now)));
            left = left.into_iter().chain(budget).min();
        }
        if left == Some(Duration::ZERO) && self.life.end() {
            log::note(format_args!("the time is up: detaching"));
            self.record(Ending::Detached);
        }
        left.map_or(next, |left| next.min(left)).max(SOON)
    }

    /// The keeper's finish. Neither locks nor allocates.
    pub(crate) fn finish(&self) {
        let (settings, tools) = (&self.settings, &self.process.tools);
        tools.finish(settings.flush_timeout, || self.life.stage().is_hurried());
        tools.lanes().for_each(Lane::dismiss);
        self.journal().inspect(|journal| journal.finish());
        let narrowed = settings.steps.is_some() || !settings.delay.is_zero();
        if narrowed && self.process.try_lock().is_some_and(|control| !control.meter.ever_on) {
            log::warn(format_args!(
                "nothing was collected. The run ended before the delay or the chosen steps, or was \
                 paused with no capture() during them."
            ));
        }
    }
}
