//! The `profguard` command.

mod common;
mod doctor;
mod explain;
mod mpi;
mod report;
mod run;
mod run_real;
mod windows;
