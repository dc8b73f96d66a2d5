//! Endings, hosts, neighbours and copies of the crate, each in a real process.

mod copies;
mod endings;
mod exit;
mod host;
mod long_runs;
mod neighbours;
mod storm;
mod windows;
mod windows_endings;

#[path = "../support/mod.rs"]
mod support;
#[path = "../../examples/common/endings.rs"]
mod ways_to_end;
