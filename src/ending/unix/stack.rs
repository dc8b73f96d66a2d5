//! Room to handle a fault in, where the signal stack already has enough.

use super::delivery::Delivery;

pub(super) fn with_room(delivery: &Delivery, handle: fn(&Delivery)) {
    handle(delivery);
}
