//! How a session ended, and its form in the file.

use std::fmt;

use crate::sys::signals::{self, NOT_PORTABLE};

/// How a session ended, in the process's own words.
///
/// Signals have the numbers of the system that reads the journal (on Windows, those of Linux).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// The session was dropped or finished.
    Finished,
    /// The session was dropped while a panic unwound.
    Panicked,
    /// `detach` or a budget ended collection, and the program went on.
    Detached,
    /// The process called `exit`, with this status if it is known.
    Exited(Option<i32>),
    /// This signal ended the process.
    Signal(i32),
    /// A fault or an abort ended the process.
    Crashed {
        /// The signal that it raised.
        signal: i32,
        /// The faulting address, or 0.
        address: u64,
    },
    /// An unhandled Windows exception ended the process.
    Exception {
        /// The exception code, such as `0xC0000005`.
        code: u32,
        /// The faulting address, or 0.
        address: u64,
    },
    /// This Windows console event ended the process.
    Console(u32),
}

impl Ending {
    /// The kind with its code above it, and the address.
    #[cfg_attr(inert, allow(dead_code))]
    pub(super) fn encode(self) -> [u64; 2] {
        let (kind, code, address) = match self {
            Self::Finished => (1, 0, 0),
            Self::Panicked => (2, 0, 0),
            Self::Detached => (3, 0, 0),
            Self::Exited(None) => (4, 0, 0),
            Self::Exited(Some(status)) => (5, status as u32, 0),
            Self::Signal(signal) => (6, portable(signal), 0),
            Self::Crashed { signal, address } => (7, portable(signal), address),
            Self::Exception { code, address } => (8, code, address),
            Self::Console(event) => (9, event, 0),
        };
        [kind | u64::from(code) << 32, address]
    }

    pub(super) fn decode([word, address]: [u64; 2]) -> Option<Self> {
        let code = (word >> 32) as u32;
        Some(match word as u32 {
            1 => Self::Finished,
            2 => Self::Panicked,
            3 => Self::Detached,
            4 => Self::Exited(None),
            5 => Self::Exited(Some(code as i32)),
            6 => Self::Signal(local(code)),
            7 => Self::Crashed { signal: local(code), address },
            8 => Self::Exception { code, address },
            9 => Self::Console(code),
            _ => return None,
        })
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let at = |f: &mut fmt::Formatter<'_>, address| match address {
            0 => Ok(()),
            _ => write!(f, " at address {address:#x}"),
        };
        match *self {
            Self::Finished => f.write_str("finished"),
            Self::Panicked => f.write_str("panicked"),
            Self::Detached => f.write_str("detached"),
            Self::Exited(None) => f.write_str("exited"),
            Self::Exited(Some(status)) => write!(f, "exited with status {status}"),
            Self::Signal(signal) => write!(f, "killed by {}", SignalName(signal)),
            Self::Crashed { signal, address } => {
                write!(f, "crashed with {}", SignalName(signal))?;
                at(f, address)
            }
            Self::Exception { code, address } => {
                write!(f, "crashed with exception {code:#010X}")?;
                at(f, address)
            }
            Self::Console(0) => f.write_str("ended by Ctrl-C"),
            Self::Console(1) => f.write_str("ended by Ctrl-Break"),
            Self::Console(2) => f.write_str("ended by the closing of its console"),
            Self::Console(5) => f.write_str("ended by a logoff"),
            Self::Console(6) => f.write_str("ended by a shutdown"),
            Self::Console(event) => write!(f, "ended by console event {event}"),
        }
    }
}

struct SignalName(i32);

impl fmt::Display for SignalName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match signals::ALL.iter().find(|signal| signal.number == self.0) {
            Some(signal) => f.write_str(signal.name),
            None => write!(f, "signal {}", self.0),
        }
    }
}

fn portable(local: i32) -> u32 {
    let listed = signals::ALL.iter().find(|signal| signal.number == local);
    listed.map_or(NOT_PORTABLE | local as u32, |signal| signal.portable)
}

fn local(portable: u32) -> i32 {
    let listed = signals::ALL.iter().find(|signal| signal.portable == portable);
    listed.map_or((portable & !NOT_PORTABLE) as i32, |signal| signal.number)
}
