//! The headings of `run --help`. clap prints them in the order in which their first flags are declared.

pub const WAITING: &str = "Waiting for the result";
pub const NAMING: &str = "Naming the task";
pub const PLACE: &str = "Where it runs";
pub const LIMITS: &str = "Limits";
pub const STARTING: &str = "When it starts";
pub const SERVERS: &str = "Servers and restarts";
pub const STREAMS: &str = "Input and output";
pub const STOPPING: &str = "How it is stopped";
pub const NOTICES: &str = "Notices";
