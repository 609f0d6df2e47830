use ractor::ActorCell;
use tokio::sync::mpsc;

use super::actor::Sink;
use crate::model::{Event, Outcome};

/// How many events wait in memory for a slow reader. The rest wait in the store.
const BUFFERED: usize = 64;

/// A stream of events, in order and with no gaps. Dropping it ends it.
#[derive(Debug)]
pub struct Subscription {
    events: mpsc::Receiver<Event>,
    after: u64,
    actor: Option<ActorCell>,
}

impl Subscription {
    pub(crate) fn new(after: u64, session: Option<String>) -> (Self, Sink) {
        let (sender, events) = mpsc::channel(BUFFERED);
        (Self { events, after, actor: None }, Sink::Subscription { events: sender, session, after })
    }

    pub(crate) fn served_by(mut self, actor: ActorCell) -> Self {
        self.actor = Some(actor);
        self
    }

    /// The `seq` that it began after.
    pub fn after(&self) -> u64 {
        self.after
    }

    /// The next event, or `None` once the supervisor has shut down. Dropping this call loses nothing.
    pub async fn next(&mut self) -> Option<Event> {
        self.events.recv().await
    }

    /// The next event that tells of a task's end, passing over all others.
    pub async fn next_completion(&mut self) -> Option<Outcome> {
        loop {
            if let Some(outcome) = self.next().await?.into_outcome() {
                return Some(outcome);
            }
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.actor.iter().for_each(|actor| actor.stop(None));
    }
}
