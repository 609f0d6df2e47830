//! Calls for a reader that shows notices and results to a model.

use taskward::{Claim, Notices, Task};

use super::{Client, HttpRequest, Result};

impl Client {
    /// Like [`Client::claim`], for a text of at most `max_bytes`.
    pub fn claim_within(&self, session: &str, mut claim: Claim, max_bytes: usize) -> Result<Notices> {
        claim.max_bytes = Some(max_bytes as u64);
        match self.claim(session, claim.clone()) {
            // The first release counts only characters.
            Err(failure) if failure.is_unknown_field("max_bytes") => {
                (claim.max_chars, claim.max_bytes) = (Some((max_bytes / char::MAX_LEN_UTF8) as u64), None);
                self.claim(session, claim)
            }
            claimed => claimed,
        }
    }

    /// Like [`Client::stop`], but the task's notice stays in the inbox.
    pub fn stop_and_keep_notice(&self, id: &str) -> Result<Task> {
        self.call(&HttpRequest::new("POST", &["tasks", id, "stop"]))
    }
}
