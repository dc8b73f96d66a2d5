//! Where copies of the crate cannot find each other, each runs its own engine.

use super::engine::TABLE;
use super::table::Table;

pub(super) fn elect() -> &'static Table {
    &TABLE
}

/// It makes no difference to a copy that is alone.
pub(super) fn is_in_executable() -> bool {
    true
}
