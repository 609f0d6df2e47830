use std::path::PathBuf;

use taskward::{Request, Started};
use taskward_actors::shared::random_token;

use super::{Client, HttpRequest, Result, inherit_environment};
use crate::fusion::{Manifest, Question};

impl Client {
    /// Starts a run whose models get this process's environment, as [`inherit_environment`] gives them.
    pub fn start_fusion(&self, mut question: Question, cwd: Option<PathBuf>) -> Result<Started> {
        let mut own = Request::default();
        let hints = inherit_environment(&mut own, cwd)?;
        (question.env, question.cwd, question.umask) = (own.env, own.cwd, own.umask);
        // The key makes it safe to send again when the reply is lost.
        question.idempotency_key.get_or_insert_with(random_token);
        let mut started: Started = self.call_start(&HttpRequest::new("POST", &["fusions"]).body(&question)?)?;
        started.hints.extend(hints);
        Ok(started)
    }

    pub fn manifest(&self, id: &str) -> Result<Manifest> {
        self.call(&HttpRequest::new("GET", &["fusions", id]))
    }
}
