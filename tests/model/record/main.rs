//! Scopes and threads' slots, as loom interleaves them. `LOOM_MAX_PREEMPTIONS` sets another bound
//! than each test's own.
//!
//! `base` and `record` include the library's own files. `journal`, `profiler` and `sys` stand in for
//! what lies beneath those, and `program` for what calls them. The tests are in `properties`.
//!
//! Forks and signal handlers are not modelled. Nor are the orderings on a call site's cached name,
//! which is an atomic of the standard library.
#![allow(dead_code)]

/// Loom runs all its threads on one real thread, so they need its thread-locals.
macro_rules! thread_local {
    ($(static $name:ident: $type:ty = const { $value:expr };)*) => {
        $(loom::thread_local!(static $name: $type = $value);)*
    };
}

mod base;
mod execution;
mod journal;
mod profiler;
mod program;
mod properties;
mod record;
mod reentry;
mod sync;
mod sys;
mod trace;
