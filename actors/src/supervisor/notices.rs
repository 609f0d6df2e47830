use std::collections::BTreeMap;

use super::Supervisor;
use crate::delivery::{self, Claim, DeliveryStatus, DeliveryTrial, Notices, Subscription, inbox};
use crate::job::{Reply, ask};
use crate::log::clean_text;
use crate::model::{Error, Event, EventKind, Limits, Result, Turn, check_session_name};
use crate::redact::Redactor;
use crate::root;

const MAX_SUMMARY_CHARS: usize = 2000;

impl Supervisor {
    /// Every event from now on, in order. A slow reader misses nothing that is still stored, and delays nobody.
    pub async fn subscribe(&self) -> Result<Subscription> {
        self.subscribe_after(None, None).await
    }

    /// The events after the one with this `seq`, or from now on. With `session`, only that session's.
    pub async fn subscribe_after(&self, seq: Option<u64>, session: Option<&str>) -> Result<Subscription> {
        session.map(check_session_name).transpose()?;
        let session = session.map(str::to_owned);
        let latest = self.context().store.read(|db| db.latest_seq()).await?;
        let after = seq.unwrap_or(latest);
        if after > latest {
            let advice = "subscribe from that, or from now";
            return Err(Error::invalid(format!("there is no event {after}: the latest is {latest}; {advice}")));
        }
        ask(&self.0.root, |reply| root::Message::Subscribe { after, session, reply }).await
    }

    /// The session's inbox, which keeps each notice until it is acknowledged.
    pub fn inbox(&self, session: &str) -> Inbox {
        Inbox { supervisor: self.clone(), session: session.to_owned() }
    }

    /// Tells the deliveries that an agent's turn has ended.
    ///
    /// Returns the event, or `None` for a successful turn with no model call, which is not told.
    pub async fn notify_turn(&self, mut turn: Turn) -> Result<Option<Event>> {
        turn.session.as_deref().map(check_session_name).transpose()?;
        if !(0.0..=Limits::MAX_DURATION.as_secs_f64()).contains(&turn.duration_secs) {
            return Err(Error::invalid("duration_secs: must be a number of seconds, from 0 to 100 years"));
        }
        if !turn.failed && turn.model_calls == Some(0) {
            return Ok(None);
        }
        let redactor = if self.context().redact { Redactor::new(&BTreeMap::new()) } else { Redactor::off() };
        turn.summary = redactor.mask(&clean_text(turn.summary.as_bytes())).chars().take(MAX_SUMMARY_CHARS).collect();
        let event = Event::new(EventKind::TurnFinished, turn.session.take().as_deref());
        self.context().store.write(move |db| db.add_turn(Event { turn: Some(turn), ..event })).await.map(Some)
    }

    /// Each destination's state, backlog and last error.
    pub async fn deliveries(&self) -> Result<Vec<DeliveryStatus>> {
        Ok(ask(&self.0.root, root::Message::Routes).await?.iter().map(|route| route.status()).collect())
    }

    /// Sends a `delivery.test` event once to each destination, or to the one named, whatever its gates say.
    pub async fn test_deliveries(&self, name: Option<&str>) -> Result<Vec<DeliveryTrial>> {
        delivery::trials(&ask(&self.0.root, root::Message::Routes).await?, name).await
    }
}

/// One session's notices.
///
/// A reader claims the block, writes it out, and then acknowledges it. So two readers never show the same notice,
/// and one that dies loses none.
#[derive(Debug, Clone)]
pub struct Inbox {
    supervisor: Supervisor,
    session: String,
}

impl Inbox {
    async fn ask<T>(&self, message: impl FnOnce(String, Reply<T>) -> inbox::Message) -> Result<T> {
        check_session_name(&self.session)?;
        let actor = self.supervisor.0.actors.borrow().inbox.clone();
        ask(&actor, |reply| message(self.session.clone(), reply)).await
    }

    /// Every notice that has not been acknowledged, claimed or not. Changes nothing.
    pub async fn peek(&self) -> Result<Notices> {
        check_session_name(&self.session)?;
        inbox::peek(&self.supervisor.context().store, self.session.clone()).await
    }

    /// Takes the unclaimed notices for a short lease. If there are none, the block is empty and has no `claim`.
    pub async fn claim(&self, claim: Claim) -> Result<Notices> {
        let claim = claim.checked()?;
        self.ask(|session, reply| inbox::Message::Claim(session, claim, reply)).await
    }

    /// Removes the notices of a claim, and returns how many. None are left if another reader has claimed them since.
    pub async fn acknowledge(&self, claim: &str) -> Result<u64> {
        self.ask(|session, reply| inbox::Message::Acknowledge(session, claim.to_owned(), reply)).await
    }
}
