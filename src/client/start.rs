use std::time::Duration;

use taskward::{ErrorCode, Request, Started, Task};
use taskward_actors::shared::random_token;

use super::response::decode;
use super::{Client, Deadline, Failure, HttpRequest, Response, Result};
use crate::http::wire::RerunBody;

impl Client {
    pub fn start(&self, request: Request) -> Result<Started> {
        match self.call_start(&start_request(request.clone())?) {
            // Such a daemon detects no prompts.
            Err(failure) if failure.is_unknown_field("until_input") => {
                self.start(request.with(|r| r.until_input = false))
            }
            started => started,
        }
    }

    /// Without a key of the caller's, it makes one up, so that it is safe to send again when the reply is lost.
    pub fn rerun(&self, id: &str, key: Option<String>) -> Result<Started> {
        let (request, has_own_key) = (|| HttpRequest::new("POST", &["tasks", id, "rerun"]), key.is_some());
        let body = RerunBody { idempotency_key: Some(key.unwrap_or_else(random_token)) };
        match self.call_start(&request().body(&body)?) {
            // The first release's daemon refuses the key. If something else is wrong, this is refused too.
            Err(Failure::Refused(error)) if error.code == ErrorCode::InvalidRequest && !has_own_key => {
                self.call_once(&request())
            }
            started => started,
        }
    }

    /// All who restart one running task use the same key, and so get the same new task.
    pub fn restart(&self, task: &Task) -> Result<Started> {
        let body = RerunBody { idempotency_key: Some(task.restart_key().unwrap_or_else(random_token)) };
        let request = HttpRequest::new("POST", &["tasks", &task.id, "restart"]);
        self.call_start(&request.query([("session", self.session.as_deref())])?.body(&body)?)
    }

    /// Like [`Client::wait`], with the result in the form of an attached start's.
    pub fn wait_for_started(&self, started: Started, deadline: Deadline) -> Result<Started> {
        let outcome = self.wait(&started.task.id, deadline)?;
        Ok(started.with_outcome(outcome))
    }

    /// For a start that has an idempotency key.
    pub(super) fn call_start(&self, request: &HttpRequest) -> Result<Started> {
        self.retry_start(|| self.call_once(request))
    }

    /// Starts a task that the daemon cancels if the attachment is dropped, or this process dies, before its end.
    pub fn start_attached(&self, request: Request) -> Result<(Started, Attachment)> {
        let limit = request.wait_secs.map(Duration::from_secs);
        let call = start_request(request)?.query([("attached", true)])?;
        self.retry_start(|| {
            let mut reply = self.send(&call)?;
            let started: Started = decode(&reply.line()?)?;
            let (client, deadline) = (self.clone(), Deadline::after(limit));
            Ok((started.clone(), Attachment { client, reply, started, deadline }))
        })
    }
}

/// The key makes it safe to send again when the reply is lost.
fn start_request(mut request: Request) -> Result<HttpRequest> {
    request.idempotency_key.get_or_insert_with(random_token);
    HttpRequest::new("POST", &["tasks"]).body(&request)
}

/// The open connection that keeps an attached task alive.
pub struct Attachment {
    client: Client,
    reply: Response,
    started: Started,
    deadline: Deadline,
}

impl Attachment {
    /// The task once it is final, or as it was when the daemon handed it back.
    pub fn finish(self) -> Result<Started> {
        let Self { client, mut reply, started, deadline } = self;
        match reply.line() {
            Ok(line) => decode(&line),
            // The next daemon knows what became of it.
            Err(Failure::ConnectionLost) => client.wait_for_started(started, deadline),
            Err(failure) => Err(failure),
        }
    }
}
