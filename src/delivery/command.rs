//! The event as one line of JSON on a program's stdin.

use std::process;

use taskward::{Delivery, DeliveryError, Event, async_trait};

use super::error::encoding_error;
use super::runner::Runner;

/// `EX_DATAERR` of sysexits.h: the input is at fault.
const REJECTED: i32 = 65;

pub struct Command {
    pub runner: Runner,
    pub program: String,
    pub arguments: Vec<String>,
}

#[async_trait]
impl Delivery for Command {
    async fn deliver(&self, event: &Event) -> Result<(), DeliveryError> {
        let line = serde_json::to_string(event).map_err(encoding_error)? + "\n";
        let mut command = process::Command::new(&self.program);
        command.args(&self.arguments);
        self.runner.run(command, line.as_bytes()).await.map_err(|failure| match failure.exit_code {
            Some(REJECTED) => DeliveryError::Rejected(failure.message),
            _ => DeliveryError::Retry(failure.message),
        })
    }
}
