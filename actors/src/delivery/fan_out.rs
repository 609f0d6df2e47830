//! The list of delivery actors. The root keeps it, and the registry sends each event to all on it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ractor::{ActorId, ActorRef};

use super::{actor, inbox};
use crate::store::Published;

#[derive(Clone, Default)]
pub struct FanOut(Arc<Mutex<Actors>>);

#[derive(Default)]
struct Actors {
    inbox: Option<ActorRef<inbox::Message>>,
    deliveries: HashMap<ActorId, ActorRef<actor::Message>>,
}

impl FanOut {
    fn actors(&self) -> MutexGuard<'_, Actors> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set_inbox(&self, inbox: ActorRef<inbox::Message>) {
        self.actors().inbox = Some(inbox);
    }

    pub fn add(&self, delivery: ActorRef<actor::Message>) {
        self.actors().deliveries.insert(delivery.get_id(), delivery.clone());
        // An event may have come between its first look at the store and now.
        let _ = delivery.send_message(actor::Message::CheckStore);
    }

    pub fn remove(&self, delivery: ActorId) {
        self.actors().deliveries.remove(&delivery);
    }

    pub fn publish(&self, published: Published) {
        let (actors, published) = (self.actors(), Arc::new(published));
        let has_notice = published.pushed && published.event.kind.has_notice();
        if let Some(inbox) = actors.inbox.as_ref().filter(|_| has_notice) {
            let _ = inbox.send_message(inbox::Message::Check(published.event.session.clone()));
        }
        for delivery in actors.deliveries.values() {
            let _ = delivery.send_message(actor::Message::Published(published.clone()));
        }
    }

    pub fn look_for_missed_events(&self) {
        let actors = self.actors();
        actors.inbox.iter().for_each(|inbox| drop(inbox.send_message(inbox::Message::CheckAll)));
        actors.deliveries.values().for_each(|delivery| drop(delivery.send_message(actor::Message::CheckStore)));
    }
}
