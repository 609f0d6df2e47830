//! A worker's events, as reports to their submitters. This is a delivery, so they go in order and outlast any outage.

use std::sync::Arc;
use std::time::Duration;

use taskward::{Delivery, DeliveryError, Destination, ErrorCode, Event, EventKind, async_trait};
use taskward_actors::pool::Report;

use super::link::persist;
use super::wire::{self, MAX_MESSAGE, Origin};
use super::{Fleet, SESSION};

pub const NAME: &str = "[fleet]";

struct Reports(Arc<Fleet>);

pub fn destination(fleet: &taskward::Result<Arc<Fleet>>) -> Destination {
    let destination = match fleet {
        Ok(fleet) => Destination::new(NAME, Reports(fleet.clone())),
        Err(error) => Destination::broken(NAME, &error.message),
    };
    destination.all_of_session(SESSION).give_up_after(Duration::MAX)
}

#[async_trait]
impl Delivery for Reports {
    async fn deliver(&self, event: &Event) -> Result<(), DeliveryError> {
        if event.kind == EventKind::DeliveryTest {
            return self.0.await_joined().await.map_err(|error| DeliveryError::Retry(error.message));
        }
        // Not left to the runtime, whose pauses grow to a minute: a result should follow the connection at once.
        persist("report to a submitter", || self.send(event)).await;
        Ok(())
    }
}

impl Reports {
    async fn send(&self, event: &Event) -> taskward::Result<()> {
        let (fleet, Some(task)) = (&self.0, &event.task) else { return Ok(()) };
        let Some(origin) = Origin::labelled_on(task) else { return Ok(()) };
        // A rerun on this node has the labels too, and is not the submitter's task.
        if fleet.task_from(&origin).await?.is_some_and(|own| own.id != task.id) {
            return Ok(());
        }
        let mut event = event.clone();
        event.task = event.task.map(wire::without_texts);
        shorten(&mut event, fleet.link.max_payload().min(MAX_MESSAGE.0 as usize));
        match fleet.report(&origin, &fleet.node, Report::Event(Box::new(event))).await {
            // No retry would make it fit, and the submitter asks for what it has not heard.
            Err(error) if error.code == ErrorCode::TooLarge => {
                tracing::warn!("cannot report on {origin}: {error}");
                Ok(())
            }
            sent => sent,
        }
    }
}

/// Drops output from the front until the event fits in a letter of `limit` bytes.
fn shorten(event: &mut Event, limit: usize) {
    const ENVELOPE: usize = 256;
    let excess = (wire::encode(event).len() + ENVELOPE).saturating_sub(limit);
    if let Some(output) = event.output.as_mut().filter(|_| excess > 0) {
        let cut = output.drain(..output.ceil_char_boundary(excess)).as_str().len();
        *event.output_cut.get_or_insert(0) += cut as u64;
    }
}
