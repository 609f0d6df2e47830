use taskward::Event;

use super::reply::decode;
use super::{Call, Client, Deadline, Reply, Result, persist};

/// The daemon's events in order, with no gap and no repeat across its crashes.
pub struct Events {
    client: Client,
    session: Option<String>,
    after: Option<u64>,
    stream: Option<Reply>,
}

impl Client {
    /// The events of one session or of all, after the one with this `seq` or else from this call on.
    pub fn events(&self, session: Option<&str>, after: Option<u64>) -> Result<Events> {
        let mut events = Events { client: self.clone(), session: session.map(str::to_owned), after, stream: None };
        events.stream = Some(persist(|| events.open())?);
        Ok(events)
    }
}

impl Events {
    fn open(&mut self) -> Result<Reply> {
        let call = Call::new("GET", &["events"]).query([("session", &self.session)])?.last_event_id(self.after);
        let reply = self.client.send(&call)?;
        self.after = reply.seq.or(self.after);
        Ok(reply)
    }

    /// The next event, or `None` if the deadline comes first.
    pub fn next_before(&mut self, deadline: Deadline) -> Result<Option<Event>> {
        persist(|| {
            let mut stream = self.stream.take().map_or_else(|| self.open(), Ok)?;
            while let Some(line) = stream.line_before(deadline)? {
                if let Some(data) = line.strip_prefix(b"data:") {
                    let event: Event = decode(data)?;
                    (self.after, self.stream) = (Some(event.seq), Some(stream));
                    return Ok(Some(event));
                }
            }
            Ok(None)
        })
    }
}
