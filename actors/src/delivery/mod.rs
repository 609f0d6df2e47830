//! The delivery actors: one for each destination, one for each subscription, and the inbox.

pub mod actor;
mod destination;
mod fan_out;
pub mod inbox;
mod route;
mod status;
mod subscription;

pub use destination::{Delivery, DeliveryError, Destination, Gates};
pub use fan_out::FanOut;
pub use inbox::{Claim, Notices};
pub use route::{Route, trials};
pub use status::{DeliveryState, DeliveryStatus, DeliveryTrial};
pub use subscription::Subscription;
