//! Running on Unix.
//!
//! Profilers mishandle whatever passes through them. On Ctrl-C perf stops recording and sends the
//! program a SIGTERM as well; a hang-up kills perf and nsys with their data; nsys writes to the
//! program's standard output and turns a signal's death into a number; perf's pipe mode takes that
//! output away. So nothing passes through them:
//!
//! ```text
//! profguard run ── profiler ── launcher ── program
//!       └────────── socket ───────┘
//! ```
//!
//! The profiler gets a process group of its own and a log file. It starts the launcher, as it would
//! a wrapper script. Over the socket the launcher receives our standard streams and our signals,
//! and returns the program's status.

mod connection;
pub mod launcher;
mod program;
mod signals;

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixListener;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::Context;
use tempfile::TempDir;

use super::completion::Completion;
use super::plan::{Fifos, Plan, Profiler};
use crate::terminal;
use connection::Connection;
use program::Program;
pub use signals::end_like;
use signals::{Signals, Wake, Witness};

pub struct Runner {
    /// For the socket and the FIFOs, which a network file system may not support. Only a run with
    /// a profiler needs it.
    private: io::Result<TempDir>,
    signals: Signals,
}

impl Runner {
    pub fn new() -> io::Result<Self> {
        let signals = Signals::catch()?;
        let inside = |parent: &Path| {
            let only_us = std::os::unix::fs::PermissionsExt::from_mode(0o700);
            tempfile::Builder::new().prefix("profguard-").permissions(only_us).tempdir_in(parent)
        };
        // A socket's path has about 100 bytes, and perf splits its FIFOs' at a comma.
        let usual = std::env::temp_dir();
        let bytes = usual.as_os_str().as_bytes();
        let fits = usual.is_absolute() && bytes.len() < 70 && !bytes.contains(&b',');
        let private = match fits.then(|| inside(&usual)) {
            Some(Ok(folder)) => Ok(folder),
            _ => inside(Path::new("/tmp")),
        };
        Ok(Self { private, signals })
    }

    pub fn fifos(&self) -> Fifos {
        Fifos::inside(self.private.as_ref().map_or(Path::new("/"), TempDir::path))
    }

    pub fn run(self, plan: &Plan, command: &[OsString]) -> anyhow::Result<Completion> {
        let Some(profiler) = &plan.profiler else {
            return run_alone(&self.signals, plan, command);
        };
        let private = self.private.context("cannot make a temporary folder; set TMPDIR")?;
        let socket = private.path().join("socket");
        let listener = UnixListener::bind(&socket)?;
        let mut tool = prepare(profiler)?;
        tool.arg(std::env::current_exe()?).args(["run", "--launcher"]).arg(socket).arg("--");
        let tool = tool.args(command).envs(plan.environment.iter().cloned()).spawn();
        let tool =
            tool.with_context(|| format!("cannot start {}", profiler.executable.display()))?;
        let completion = Completion { program: None, tool: None, cancelled: false };
        let listener = Some(listener);
        Ok(Supervisor {
            profiler,
            tool,
            listener,
            connection: None,
            completion,
            signalled: false,
            pleas: 0,
        }
        .watch(&self.signals)?)
    }
}

fn run_alone(signals: &Signals, plan: &Plan, words: &[OsString]) -> anyhow::Result<Completion> {
    let mut witness = Witness::new();
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).envs(plan.environment.iter().cloned());
    let mut program = Program::start(command, signals::our_group())?;
    loop {
        if let Some(status) = program.ended()? {
            return Ok(Completion { program: Some(status), tool: None, cancelled: false });
        }
        if let Wake::Signal(first) = signals.wait(None)? {
            for (signal, to_group) in witness.sort(first, signals) {
                program.deliver(signal, to_group);
            }
        }
    }
}

fn prepare(profiler: &Profiler) -> io::Result<Command> {
    for fifo in &profiler.fifos {
        let path = std::ffi::CString::new(fifo.as_os_str().as_bytes())?;
        // SAFETY: the path ends in NUL.
        if unsafe { libc::mkfifo(path.as_ptr(), 0o600) } != 0 {
            return Err(io::Error::last_os_error());
        }
    }
    // A file, not a pipe: the profiler must be able to finish after we are killed.
    let log = File::options().append(true).create_new(true).open(&profiler.log)?;
    let stdout = match &profiler.data {
        // As private as perf would make it: it holds addresses and stack contents.
        Some(data) => std::os::unix::fs::OpenOptionsExt::mode(&mut File::options(), 0o600)
            .write(true)
            .create_new(true)
            .open(data)?,
        None => log.try_clone()?,
    };
    let mut command = Command::new(&profiler.executable);
    command.args(&profiler.arguments).stdin(Stdio::null()).stdout(stdout).stderr(log);
    command.process_group(0);
    Ok(command)
}

struct Supervisor<'a> {
    profiler: &'a Profiler,
    tool: Child,
    /// Open while the program may be started. A profiler that replays starts it several times.
    listener: Option<UnixListener>,
    /// Present while the program runs.
    connection: Option<Connection>,
    completion: Completion,
    /// Whether the program was asked to stop.
    signalled: bool,
    /// How many signals have come with no program to take them.
    pleas: u32,
}

impl Supervisor<'_> {
    fn watch(mut self, signals: &Signals) -> io::Result<Completion> {
        let mut witness = Witness::new();
        loop {
            self.completion.tool = self.tool.try_wait()?;
            if self.completion.tool.is_some() && self.connection.is_none() {
                return Ok(self.completion);
            }
            let connection = self.connection.as_ref().map(AsFd::as_fd);
            match signals.wait(connection.or(self.listener.as_ref().map(AsFd::as_fd)))? {
                Wake::Child => {}
                Wake::Signal(first) => {
                    for (signal, to_group) in witness.sort(first, signals) {
                        self.on_signal(signal, to_group);
                    }
                }
                Wake::Readable => self.on_launcher()?,
            }
        }
    }

    fn on_launcher(&mut self) -> io::Result<()> {
        if let Some(connection) = self.connection.take() {
            self.completion.program = connection.receive_status();
            if self.signalled {
                self.listener = None;
            }
        } else if let Some(listener) = &self.listener {
            self.connection = Connection::welcome(listener.accept()?.0).ok();
        }
        Ok(())
    }

    fn on_signal(&mut self, signal: i32, to_group: bool) {
        self.signalled |= matches!(signal, libc::SIGINT | libc::SIGTERM);
        if let Some(connection) = &self.connection {
            return connection.send_signal(signal, to_group);
        }
        self.listener = None;
        self.pleas += 1;
        if self.completion.program.is_none() {
            self.completion.program = Some(ExitStatus::from_raw(signal));
            self.completion.cancelled = true;
            self.pleas += 1;
        }
        // The tool is not yet reaped, so its group is still the one we made.
        let group = -(self.tool.id() as i32);
        match self.pleas {
            1 => terminal::note(format_args!(
                "{} is still saving its results. Press Ctrl-C again to stop it.",
                self.profiler.tool
            )),
            2 => signals::send(group, libc::SIGTERM),
            _ => signals::send(group, libc::SIGKILL),
        }
    }
}
