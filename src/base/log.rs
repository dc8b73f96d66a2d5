//! Messages on standard error, written with no lock or allocation, so that a dying process can.

use std::fmt::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

/// Whether `PROFGUARD_LOG` is on.
pub(crate) static VERBOSE: AtomicBool = AtomicBool::new(false);

struct Line {
    bytes: [u8; 2048],
    length: usize,
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // The last byte is kept for the newline.
        let fitting = text.len().min(self.bytes.len() - 1 - self.length);
        self.bytes[self.length..][..fitting].copy_from_slice(&text.as_bytes()[..fitting]);
        self.length += fitting;
        Ok(())
    }
}

/// Tells the user of a problem.
pub(crate) fn warn(message: fmt::Arguments<'_>) {
    let mut line = Line { bytes: [b'\n'; 2048], length: 0 };
    let _ = write!(line, "profguard: {message}");
    crate::sys::write_stderr(&line.bytes[..=line.length]);
}

/// Tells the user what happens, if they asked.
pub(crate) fn note(message: fmt::Arguments<'_>) {
    if VERBOSE.load(Ordering::Relaxed) {
        warn(message);
    }
}
