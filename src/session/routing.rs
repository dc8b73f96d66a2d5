//! Sends events to a set of sinks, or to none, from every copy of the crate.
#![forbid(unsafe_code)]

use std::time::Instant;

use super::clients;
use crate::profiler::contract::Sinks;
use crate::record::threads::{self, GATE};
use crate::record::{scopes, sinks};

pub(super) fn route_to(wanted: Sinks) {
    let store = |wanted: Sinks| {
        sinks::set(wanted);
        clients::set_enter(scopes::enter_for(wanted));
    };
    store(wanted);
    // The finish takes no lock, so it may have come in between.
    if wanted != 0 && GATE.era().is_none() {
        store(0);
    }
}

/// Closes the gate and waits for calls in flight. False if some still are at the deadline.
pub(super) fn close_gate(deadline: Instant) -> bool {
    threads::close_gate();
    route_to(0);
    threads::await_empty_gate(deadline)
}
