//! Writes a journal in place, through a shared mapping.
//!
//! The process may die between any two instructions. So every record is written first, and then
//! made valid by one store of one word.
//!
//! Anyone may change the file meanwhile. So no place is ever taken from it: what is read back can
//! spoil the journal's numbers, but cannot lead a write astray.

mod area;
mod blocks;
pub(super) mod clock;
mod counter;
mod file;
#[cfg_attr(unix, path = "mapping_unix.rs")]
#[cfg_attr(windows, path = "mapping_windows.rs")]
mod mapping;
mod pool;
mod shared;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
mod thread;
mod word;

pub(crate) use file::JournalFile;
#[cfg(unix)]
pub(crate) use mapping::recover_from_fault;
pub(crate) use shared::{NO_NAME, Writer};
pub(crate) use thread::ThreadWriter;
