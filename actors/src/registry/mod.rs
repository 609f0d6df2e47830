//! The registry: it admits tasks within the limits, grants slots and byte budgets, supervises the task actors and the
//! janitor, and fans each event out to the delivery actors.
//!
//! Its handlers wait for nothing. Where a call needs a write, the caller is given that write to wait for.

mod actor;
mod admission;
mod duplicates;
mod endings;
mod message;
mod new_record;
mod query;
mod recovery;
mod sessions;
mod state;
mod stop;
mod supervision;
mod task_index;

pub use actor::RegistryActor;
pub use message::{Admission, Live, Message, Obstacle, Overview, Query, Scope, Shutdown, Stopping, Submission};
pub use state::Setup;
