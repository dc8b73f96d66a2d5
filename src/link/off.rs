//! The client of a build that has no engine.

use super::table::Table;
use crate::base::abi::Enter;

#[inline(always)]
pub(super) fn enter() -> Option<Enter> {
    None
}

#[inline(always)]
pub(super) fn table() -> Option<&'static Table> {
    None
}

pub(super) fn identity() -> (u64, bool) {
    (0, false)
}

pub(super) fn after_start() {}

pub(super) fn on_session(_: fn()) {}
