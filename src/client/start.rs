use std::time::Duration;

use taskward::{Outcome, Request, Started};
use taskward_actors::shared::random_token;

use super::reply::decode;
use super::{Call, Client, Deadline, Failure, Reply, Result, persist};

impl Client {
    pub fn start(&self, request: Request) -> Result<Started> {
        self.ask(&start_call(request)?)
    }

    /// Starts a task that the daemon cancels if the attachment is dropped, or this process dies, before its end.
    pub fn start_attached(&self, request: Request) -> Result<(Started, Attachment)> {
        let limit = request.wait_secs.map(Duration::from_secs);
        let call = start_call(request)?.query([("attached", true)])?;
        persist(|| {
            let mut reply = self.send(&call)?;
            let started: Started = decode(&reply.line()?)?;
            let (client, deadline) = (self.clone(), Deadline::after(limit));
            Ok((started.clone(), Attachment { client, reply, started, deadline }))
        })
    }
}

/// The key makes it safe to send again when the reply is lost.
fn start_call(mut request: Request) -> Result<Call> {
    request.idempotency_key.get_or_insert_with(random_token);
    Call::new("POST", &["tasks"]).body(&request)
}

/// The open connection that keeps an attached task alive.
pub struct Attachment {
    client: Client,
    reply: Reply,
    started: Started,
    deadline: Deadline,
}

impl Attachment {
    /// The task once it is final, or as it was when the daemon handed it back.
    pub fn finish(self) -> Result<Started> {
        let Self { client, mut reply, mut started, deadline } = self;
        match reply.line() {
            Ok(line) => decode(&line),
            // The next daemon knows what became of it.
            Err(Failure::Lost) => {
                let Outcome { task, output, output_cut, .. } = client.wait(&started.task.id, deadline)?;
                (started.task, started.output, started.output_cut) = (task, Some(output), output_cut);
                Ok(started)
            }
            Err(failure) => Err(failure),
        }
    }
}
