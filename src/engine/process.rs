//! The state of this process: its profilers, its guards and its latest session.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, Once, OnceLock, PoisonError, TryLockError};
use std::time::{Duration, Instant};

use super::lane::Lane;
use super::latest::{Latest, Reading};
use super::rule::{Level, Meter, Rule};
use super::run::Run;
use super::sinks::{self, JOURNAL};
use super::threads::{self, GATE};
use super::tools::Tools;
use crate::config::{Detach, Settings, launcher};
use crate::journal::Ending;
use crate::sys::fork_page::ClearedOnFork;
use crate::{backend, log, sys};

/// A forked child gets a new one, so it never meets a lock whose holder it lacks.
pub(super) struct Process {
    pub(super) tools: Tools,
    attached: Once,
    control: Mutex<Control>,
    run: Latest<Run>,
}

/// Holding this lock is the right to change what the profilers do. The finish never needs it.
#[derive(Default)]
pub(super) struct Control {
    pub(super) rule: Rule,
    pub(super) meter: Meter,
    /// What the profilers were last told.
    pub(super) level: Option<Level>,
    /// The session's, or else the environment's.
    pub(super) settings: Settings,
    /// Whether a `Session` value exists, finished or not.
    pub(super) has_session: bool,
}

static CURRENT: ClearedOnFork<AtomicPtr<Process>> = ClearedOnFork(AtomicPtr::new(null_mut()));
/// Whether `CURRENT` has been set. If so and it is null, this is a child that no fork hook has told.
static WAS_SET: AtomicU8 = AtomicU8::new(NO);
const NO: u8 = 0;
const YES: u8 = 1;
const BEING_RESET: u8 = 2;
static FORKED: AtomicBool = AtomicBool::new(false);
/// What a forked child inherits of the rule.
static COLLECTING: AtomicBool = AtomicBool::new(true);

extern "C" fn after_fork() {
    CURRENT.store(null_mut(), SeqCst);
    backend::itt::after_fork();
    forget_parent();
}

fn forget_parent() {
    FORKED.store(true, SeqCst);
    sys::forget_threads();
    threads::after_fork();
    backend::after_fork();
    super::journal::after_fork();
    super::modules::after_fork();
    sinks::reset();
    WAS_SET.store(NO, SeqCst);
}

/// Does late what `after_fork` does, in a child of `_Fork` or `clone`.
fn notice_raw_fork() {
    if WAS_SET.load(SeqCst) == YES
        && Process::existing().is_none()
        && WAS_SET.compare_exchange(YES, BEING_RESET, SeqCst, SeqCst).is_ok()
    {
        // Nobody has seen to the C library's locks, which the profilers need.
        backend::disown();
        forget_parent();
    }
    while WAS_SET.load(SeqCst) == BEING_RESET {
        std::thread::yield_now();
    }
}

impl Process {
    /// This process's state, if it has any yet. Async-signal-safe.
    pub(super) fn existing() -> Option<&'static Self> {
        // SAFETY: the pointer is null or to a value that is never freed.
        unsafe { CURRENT.load(SeqCst).as_ref() }
    }

    /// False for the state that a forked child inherited.
    pub(super) fn is_current(&self) -> bool {
        std::ptr::eq(self, CURRENT.load(SeqCst))
    }

    /// This process's state, once it has looked for profilers. `None` only for a call from within
    /// that search, or from a thread that has ended before anyone made it.
    pub(super) fn get() -> Option<&'static Self> {
        Self::existing().filter(|process| process.attached.is_completed()).or_else(|| {
            threads::barred(|| {
                let process = Self::existing().unwrap_or_else(Self::create);
                process.attached.call_once_force(|_| process.attach());
                process
            })
        })
    }

    fn create() -> &'static Self {
        notice_raw_fork();
        // Racing threads may each register, which does no harm; none goes on before one has.
        static WATCHING: AtomicBool = AtomicBool::new(false);
        if !WATCHING.load(SeqCst) {
            sys::at_fork(backend::itt::before_fork, after_fork);
            WATCHING.store(true, SeqCst);
        }
        let new = || Self {
            tools: Tools::default(),
            attached: Once::new(),
            control: Mutex::new(Control {
                rule: Rule::new(COLLECTING.load(SeqCst)),
                ..Control::default()
            }),
            run: Latest::new(None),
        };
        // The first is static, so that a scope with no profiler never allocates.
        static FIRST: OnceLock<Process> = OnceLock::new();
        let fresh =
            if FORKED.load(SeqCst) { Box::leak(Box::new(new())) } else { FIRST.get_or_init(new) };
        let _ = CURRENT.compare_exchange(
            null_mut(),
            std::ptr::from_ref(fresh).cast_mut(),
            SeqCst,
            SeqCst,
        );
        WAS_SET.store(YES, SeqCst);
        Self::existing().unwrap_or(fresh)
    }

    fn attach(&self) {
        let settings =
            Settings::default().with_environment(&sys::variable).unwrap_or_else(|error| {
                log::warn(format_args!("{error}. All PROFGUARD variables are ignored."));
                Settings::default()
            });
        log::VERBOSE.store(settings.log, SeqCst);
        self.tools.attach(&settings);
        if !self.tools.is_empty() {
            self.tools.lanes().for_each(|lane| configure(lane, &settings, false));
            self.hook_exit();
            super::modules::announce(self);
        }
        let mut control = self.lock();
        control.settings = settings;
        sinks::set(if control.rule.collecting() { self.tools.sinks() } else { 0 });
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Control> {
        self.control.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn try_lock(&self) -> Option<MutexGuard<'_, Control>> {
        match self.control.try_lock() {
            Ok(control) => Some(control),
            Err(TryLockError::Poisoned(poison)) => Some(poison.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// The latest session, finished or not. Async-signal-safe.
    pub(super) fn run(&self) -> Option<Reading<'_, Run>> {
        self.run.get()
    }

    pub(super) fn set_run(&self, run: Arc<Run>) {
        self.run.set(Some(run));
    }

    /// Has `exit` call us before the profilers that have loaded so far. From here on there is also
    /// state that a child must not take for its own.
    pub(super) fn hook_exit(&self) {
        static HOOKED: AtomicBool = AtomicBool::new(false);
        CURRENT.arm();
        // Hooks cannot be removed, so another is added only where there are profilers to get ahead
        // of. A forked child inherits ours, and perhaps the C library's lock on the list, held.
        if !HOOKED.swap(true, SeqCst) || !(self.tools.is_empty() || FORKED.load(SeqCst)) {
            sys::stay_loaded();
            sys::at_exit(before_exit);
        }
    }

    /// Brings scopes, the journal and the profilers in line with the rule. Without `wait`, this
    /// does not block.
    pub(super) fn apply(&self, control: &mut Control, wait: bool) {
        if GATE.era().is_none() {
            return;
        }
        let (collecting, level) = (control.rule.collecting(), control.rule.level());
        let run = self.run();
        let journal = run.as_ref().and_then(|run| run.journal()?.writer());
        let announce = |control: &mut Control| {
            if control.meter.is_on() != collecting {
                control.meter.set(collecting, Instant::now());
                journal.as_ref().inspect(|journal| journal.collection(collecting));
            }
            COLLECTING.store(collecting, SeqCst);
            let sinks = self.tools.sinks() | if journal.is_some() { JOURNAL } else { 0 };
            sinks::set(if collecting { sinks } else { 0 });
        };
        if control.level == level && control.meter.is_on() == collecting {
            return;
        }
        // Scopes flow only while the profilers listen.
        if !collecting {
            announce(control);
        }
        control.level = level;
        level.inspect(|level| self.tools.switch(*level, wait));
        if collecting {
            announce(control);
        }
    }
}

/// Tells a lane how long to wait, and whether it may end the run for other processes. With `claim`,
/// descendants learn that they may not.
pub(super) fn configure(lane: &Lane, settings: &Settings, claim: bool) {
    let first = sys::owns_run(claim) && !FORKED.load(SeqCst);
    let owner = match settings.detach {
        Detach::Auto => first && launcher::rank(&sys::variable).is_none_or(|(_, size)| size == 1),
        detach => detach == Detach::Always,
    };
    lane.configure(owner, settings.flush_timeout);
}

/// The process is about to exit, with this status if it is known.
pub(crate) fn before_exit(status: Option<i32>) {
    notice_raw_fork();
    let process = Process::existing();
    if let Some(run) = process.and_then(Process::run) {
        if run.is_ours() {
            run.end(Ending::Exited(status));
        }
        return;
    }
    // There is nothing to finish, but a collector's own exit hook may free what our other threads
    // are using, in a scope or in a guard.
    let deadline = Instant::now() + Duration::from_secs(1);
    threads::abandon_caller();
    threads::close_gate(deadline);
    while process.is_some_and(|process| process.try_lock().is_none()) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
}
