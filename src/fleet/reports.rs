//! Reports a worker's events to their submitters. It is a delivery, so they are sent in order, even after an outage.

use std::sync::Arc;
use std::time::Duration;

use taskward::{Delivery, DeliveryError, Destination, ErrorCode, Event, EventKind, async_trait};
use taskward_actors::pool::NodeReport;

use super::retry::retry_until_ok;
use super::state::{Fleet, SESSION};
use super::wire::{self, MAX_MESSAGE, Origin};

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
        // The runtime's own retries pause for up to a minute, and a result should be sent as soon as NATS is back.
        retry_until_ok("report to a submitter", || self.send(event)).await;
        Ok(())
    }
}

impl Reports {
    async fn send(&self, event: &Event) -> taskward::Result<()> {
        let (fleet, Some(task)) = (&self.0, &event.task) else { return Ok(()) };
        let Some(origin) = Origin::from_labels(task) else { return Ok(()) };
        // A rerun on this node has the labels too, and is not the submitter's task.
        if fleet.local_task(&origin).await?.is_some_and(|own| own.id != task.id) {
            return Ok(());
        }
        let mut event = event.clone();
        event.task = event.task.map(wire::without_texts);
        shorten(&mut event, fleet.nats.max_payload().min(MAX_MESSAGE.0 as usize));
        match fleet.send_report(&origin, &fleet.node, NodeReport::Event(Box::new(event))).await {
            // No retry would make it fit. The submitter's monitor fetches a result that does not arrive.
            Err(error) if error.code == ErrorCode::TooLarge => {
                tracing::warn!("cannot report on {origin}: {error}");
                Ok(())
            }
            sent => sent,
        }
    }
}

/// Drops output from the front until the event fits in a message of `limit` bytes.
fn shorten(event: &mut Event, limit: usize) {
    const ENVELOPE: usize = 256;
    let excess = (wire::encode(event).len() + ENVELOPE).saturating_sub(limit);
    if let Some(output) = event.output.as_mut().filter(|_| excess > 0) {
        let cut = output.drain(..output.ceil_char_boundary(excess)).as_str().len();
        *event.output_cut.get_or_insert(0) += cut as u64;
    }
}
