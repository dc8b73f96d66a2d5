//! What each sink has been told. `(a(b))(c` is scope `b` inside `a`, and then `c`, which is open.

use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::execution::state;
use crate::profiler::contract::Sinks;
use crate::sys;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sink {
    Profiler(Sinks),
    /// By its number, from 1.
    Journal(u32),
}

/// By sink and thread.
#[derive(Default)]
struct Traces(RefCell<BTreeMap<(Sink, u64), String>>);

fn with_trace<R>(sink: Sink, work: impl FnOnce(&mut String) -> R) -> R {
    work(state::<Traces>().0.borrow_mut().entry((sink, sys::thread_identity())).or_default())
}

pub fn begin(sink: Sink, name: &str) {
    with_trace(sink, |trace| trace.extend(["(", name]));
}

pub fn end(sink: Sink) {
    with_trace(sink, |trace| {
        let is_open = trace.matches('(').count() > trace.matches(')').count();
        assert!(is_open, "an end with no scope open, after `{trace}`");
        trace.push(')');
    });
}

/// What the calling thread has sent.
pub fn mine(sink: Sink) -> String {
    with_trace(sink, |trace| trace.clone())
}

/// What all threads have sent, in the order in which they were started.
pub fn all(sink: Sink) -> String {
    let traces = state::<Traces>();
    let traces = traces.0.borrow();
    traces.range((sink, 0)..=(sink, u64::MAX)).map(|(_, trace)| trace.as_str()).collect()
}
