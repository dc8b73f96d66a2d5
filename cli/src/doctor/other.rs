//! Systems that have no settings to check.

use super::check::Check;

pub const CHECKS: &[Check] = &[];
