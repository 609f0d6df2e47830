//! The supervisor through its API, with a fake launcher and a clock that moves only when a test moves it.

mod budgets;
mod causes;
mod coordinator_endings;
mod coordinators;
mod deliveries;
mod dependencies;
mod embedding;
mod fake;
mod handles;
mod heartbeats;
mod history;
mod inbox;
mod lives;
mod restarts;
mod slots;
mod store;
mod watches;
