//! The flags of `restart`.

use std::time::Duration;

use taskward::{Restart, RestartOn};

use crate::cli::values;

#[derive(clap::Args)]
#[group(id = "restarts")]
pub struct Flags {
    /// Run it again when it ends: on `failure`, or `always`. The timeout is each attempt's
    #[arg(long, value_name = "WHEN", value_parser = values::word::<RestartOn>)]
    restart: Option<RestartOn>,
    /// The most restarts [default: 5]
    #[arg(long, value_name = "COUNT", requires = "restart")]
    restart_max: Option<u32>,
    /// The pause before the first restart, which then doubles [default: 1s]
    #[arg(long, value_name = "DURATION", value_parser = values::duration, requires = "restart")]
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
