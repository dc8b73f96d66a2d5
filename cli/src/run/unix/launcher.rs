//! The process that a profiler starts in the program's place.

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};
use std::{fs::File, io::Write};

use anyhow::Context;

use super::connection::Connection;
use super::program::Program;
use super::signals::{self, Signals, Wake};
use crate::terminal::escape;

/// Succeeds however the program ends, so that the profiler's status speaks of the profiler alone.
pub fn main(socket: &Path, words: &[OsString]) -> anyhow::Result<ExitCode> {
    let signals = Signals::catch()?;
    let (connection, welcome) = Connection::join(socket).context("`profguard run` has ended")?;
    let [stdin, stdout, stderr] = welcome.streams;
    let mut complaints = File::from(stderr.try_clone()?);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).stdin(stdin).stdout(stdout).stderr(stderr);
    // In the group of `run`, the program can use the terminal, and Ctrl-Z stops it. nsys puts us in
    // a new session, from which there is no way back.
    let rejoins = welcome.session == signals::our_session();
    if rejoins {
        command.process_group(welcome.group);
    }
    let mut program = match Program::start(command, welcome.group) {
        Ok(program) => program,
        Err(error) => {
            let _ = writeln!(complaints, "error: {}", escape(&error));
            connection.send_status(ExitStatus::from_raw(i32::from(error.status()) << 8));
            return Ok(ExitCode::SUCCESS);
        }
    };
    drop(complaints);

    let mut connection = Some(connection);
    loop {
        if let Some(status) = program.ended()? {
            connection.inspect(|connection| connection.send_status(status));
            return Ok(ExitCode::SUCCESS);
        }
        match signals.wait(connection.as_ref().map(AsFd::as_fd))? {
            // The profiler wants the program to end. nsys tells our whole group, and perf only us.
            Wake::Signal(signal) if rejoins => program.deliver(signal, false),
            Wake::Signal(_) | Wake::Child => {}
            Wake::Readable => match connection.as_ref().and_then(Connection::receive_signal) {
                Some((signal, to_group)) => program.deliver(signal, to_group),
                // `run` was killed. End the program in a way that lets it save its profile.
                None => {
                    connection = None;
                    program.deliver(libc::SIGTERM, false);
                }
            },
        }
    }
}
