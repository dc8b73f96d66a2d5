//! Where copies of the crate cannot find each other, each runs its own engine.

use super::table::Table;

pub(super) fn find_engine() -> Option<&'static Table> {
    None
}

/// It makes no difference to a copy that is alone.
pub(super) fn is_in_executable() -> bool {
    true
}
