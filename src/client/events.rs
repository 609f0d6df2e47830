use taskward::Event;

use super::response::decode;
use super::{Client, Deadline, Failure, HttpRequest, Response, Result};

/// The daemon's events in order, with no gap and no repeat across its crashes and restarts.
pub struct Events {
    client: Client,
    session: Option<String>,
    after: Option<u64>,
    stream: Option<Response>,
}

impl Client {
    /// The events of one session or of all, after the one with this `seq` or else from this call on.
    pub fn events(&self, session: Option<&str>, after: Option<u64>) -> Result<Events> {
        let mut events = Events { client: self.clone(), session: session.map(str::to_owned), after, stream: None };
        events.stream = Some(self.retry(|| events.open(self))?);
        Ok(events)
    }
}

impl Events {
    fn open(&mut self, client: &Client) -> Result<Response> {
        let call = HttpRequest::new("GET", &["events"]).query([("session", &self.session)])?.last_event_id(self.after);
        let reply = client.send(&call)?;
        self.after = reply.seq.or(self.after);
        Ok(reply)
    }

    /// The next event, or `None` if the deadline comes first.
    pub fn next_before(&mut self, deadline: Deadline) -> Result<Option<Event>> {
        let client = self.client.until(deadline);
        let next = client.retry(|| {
            let mut stream = self.stream.take().map_or_else(|| self.open(&client), Ok)?;
            while let Some(line) = stream.line_before(deadline)? {
                if let Some(data) = line.strip_prefix(b"data:") {
                    let event: Event = decode(data)?;
                    (self.after, self.stream) = (Some(event.seq), Some(stream));
                    return Ok(Some(event));
                }
            }
            Ok(None)
        });
        if matches!(next, Err(Failure::Restarting)) { Ok(None) } else { next }
    }
}
