//! The flags of `restart`.

use std::time::Duration;

use taskward::{Restart, RestartOn};

use super::heading;
use crate::cli::values;

#[derive(clap::Args)]
#[group(id = "restarts")]
pub struct Flags {
    /// Run the command again when it ends: on `failure`, which includes a timeout, or `always`.
    /// Each attempt gets the full timeout [default: never]
    #[arg(long, value_name = "WHEN", value_parser = values::word::<RestartOn>)]
    #[arg(help_heading = heading::SERVERS, verbatim_doc_comment)]
    restart: Option<RestartOn>,
    /// Give up after this many restarts. Needs --restart [default: 5]
    #[arg(long, value_name = "COUNT", requires = "restart", help_heading = heading::SERVERS)]
    restart_max: Option<u32>,
    /// The pause before the first restart. It doubles each time, up to 64 times this. Needs
    /// --restart [default: 1s]
    #[arg(long, value_name = "DURATION", value_parser = values::duration, requires = "restart")]
    #[arg(help_heading = heading::SERVERS, verbatim_doc_comment)]
    restart_backoff: Option<Duration>,
}

impl Flags {
    pub fn policy(&self) -> Option<Restart> {
        let mut restart = Restart::on(self.restart?);
        restart.max = self.restart_max.unwrap_or(restart.max);
        restart.backoff_secs = self.restart_backoff.map_or(restart.backoff_secs, |pause| pause.as_secs_f64());
        Some(restart)
    }
}
