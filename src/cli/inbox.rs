use anyhow::Result;
use taskward::Claim;

use super::{Caller, Exit, values};

const EXAMPLES: &str = "\
Examples:
  taskward inbox               Whatever is there; nothing if it is empty
  taskward inbox --wait 10m    The next notice; exit 75 if none comes";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Wait this long for a notice, and exit 75 if none comes
    #[arg(long, value_name = "DURATION", value_parser = values::seconds)]
    wait: Option<u64>,
    /// Leave the notices in the inbox
    #[arg(long, conflicts_with_all = ["wait", "max_chars"])]
    peek: bool,
    /// Fit the text into this many characters, at least 200
    #[arg(long, value_name = "COUNT")]
    max_chars: Option<u64>,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        let Caller { client, session, .. } = caller;
        let mut claim = Claim::default();
        (claim.wait_secs, claim.max_chars) = (self.wait, self.max_chars);
        let notices = if self.peek { client.peek(session)? } else { client.claim(session, claim)? };
        // If this fails nothing is acknowledged, and the notices come back when the claim lapses.
        caller.show(&notices, |notices| notices.text.clone())?;
        match notices.claim {
            Some(claim) => _ = client.acknowledge(session, claim)?,
            None if self.wait.is_some() => return Ok(Exit::WAIT_RAN_OUT),
            None => {}
        }
        Ok(Exit::SUCCESS)
    }
}
