use anyhow::Result;
use taskward::Claim;

use super::{Caller, Exit, values};

const EXAMPLES: &str = "\
Examples:
  taskward inbox               Print the unread notices, if there are any
  taskward inbox --wait 10m    Wait up to ten minutes for a notice";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// If the inbox is empty, wait this long for a notice, such as 90s or 10m. Exit
    /// 75 if none comes
    #[arg(long, value_name = "DURATION", value_parser = values::seconds, verbatim_doc_comment)]
    wait: Option<u64>,
    /// Print the notices, but leave them unread. Not with --wait or --max-chars
    #[arg(long, conflicts_with_all = ["wait", "max_chars"])]
    peek: bool,
    /// Shorten the output to this many characters, which must be 200 or more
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
