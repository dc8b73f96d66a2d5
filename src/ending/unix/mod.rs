//! Signals.

mod action;
mod chain;
mod delivery;
mod handler;
#[cfg_attr(all(target_os = "linux", target_arch = "x86_64"), path = "stack_x86_64.rs")]
mod stack;

pub(crate) use action::find_own_sigaction as prepare;
pub(crate) use chain::{await_handlers, uninstall};
pub(super) use handler::deliver;
pub(crate) use handler::{before_abort, install};

/// Here every exit that unloads libraries has run our hook first.
pub(crate) fn on_unload() {}
