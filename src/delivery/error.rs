use taskward::DeliveryError;

/// For an event that cannot be put into a destination's form, which no retry would change.
pub fn encoding_error(error: impl std::fmt::Display) -> DeliveryError {
    DeliveryError::Rejected(format!("cannot encode the event: {error}"))
}
