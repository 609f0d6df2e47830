//! The inbox actor: it gives each session's notices to one reader at a time, and wakes readers that wait.
//!
//! A notice is stored with its task's final status, so it is there as soon as anyone can see that status.

mod block;
mod claim;
mod elements;
mod fold;
mod result_notice;
mod running_notice;

use std::collections::HashMap;
use std::time::Duration;

pub use claim::{Claim, Notices};
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::time::Instant;

use crate::job::{self, Job, Reply, answer};
use crate::model::{Result, Timestamp, random_token};
use crate::store::{Store, Transaction};

pub enum Message {
    Claim(String, Claim, Reply<Notices>),
    Acknowledge(String, String, Reply<u64>),
    /// The session has a new notice, or a wait or a lease of its own has run out.
    Check(String),
    /// Any session may have a new notice.
    CheckAll,
}

struct Reader {
    claim: Claim,
    reply: Reply<Notices>,
    /// `None` for a reader that does not wait.
    until: Option<Instant>,
}

#[derive(Default)]
struct Waiters {
    readers: Vec<Reader>,
    _timer: Option<Job>,
}

pub struct Inboxes {
    myself: ActorRef<Message>,
    store: Store,
    waiting: HashMap<String, Waiters>,
}

pub struct InboxActor;

impl Actor for InboxActor {
    type Msg = Message;
    type State = Inboxes;
    type Arguments = Store;

    async fn pre_start(&self, myself: ActorRef<Message>, store: Store) -> Result<Inboxes, ActorProcessingErr> {
        Ok(Inboxes { myself, store, waiting: HashMap::new() })
    }

    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        inboxes: &mut Inboxes,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Claim(session, claim, reply) => {
                let until =
                    claim.wait_secs.filter(|&secs| secs > 0).map(|secs| Instant::now() + Duration::from_secs(secs));
                inboxes.waiting.entry(session.clone()).or_default().readers.push(Reader { claim, reply, until });
                inboxes.serve(session).await;
            }
            Message::Acknowledge(session, claim, reply) => {
                answer(reply, inboxes.store.write(move |db| db.acknowledge(&session, &claim)).await);
            }
            Message::Check(session) => inboxes.serve(session).await,
            Message::CheckAll => {
                for session in inboxes.waiting.keys().cloned().collect::<Vec<_>>() {
                    inboxes.serve(session).await;
                }
            }
        }
        Ok(())
    }
}

/// Every notice of the session. This only reads, so it does not go through the actor.
pub async fn peek(store: &Store, session: String) -> Result<Notices> {
    let read = store.scan(move |db| Ok((db.notices(&session, None)?, db.waking(&session, Timestamp::now())?)));
    let (waiting, mut waking) = read.await?;
    let notices = block::render(waiting, &Claim::default());
    waking.retain(|&seq| notices.notices.iter().any(|event| event.seq == seq));
    Ok(Notices { waking, ..notices })
}

impl Inboxes {
    /// Answers each reader that can be answered, first come first, and sleeps for the rest.
    async fn serve(&mut self, session: String) {
        let Some(waiters) = self.waiting.remove(&session) else { return };
        let mut readers = Vec::new();
        for reader in waiters.readers.into_iter().filter(|reader| !reader.reply.is_closed()) {
            match self.take(&session, &reader.claim, reader.claim.wake_only || reader.until.is_some()).await {
                Ok(Notices { claim: None, .. }) if reader.until.is_some_and(|until| Instant::now() < until) => {
                    readers.push(reader)
                }
                taken => {
                    if let Err(Ok(Notices { claim: Some(claim), .. })) = reader.reply.send(taken) {
                        let session = session.clone();
                        let _ = self.store.write(move |db| db.release_claim(&session, &claim)).await;
                    }
                }
            }
        }
        let Some(first_timeout) = readers.iter().filter_map(|reader| reader.until).min() else { return };
        let name = session.clone();
        let release = self.store.read(move |db| db.next_release(&name)).await.ok().flatten();
        let until_release = release.map_or(Duration::MAX, |at| at.since(Timestamp::now()) + Duration::from_millis(1));
        let pause = until_release.min(first_timeout.saturating_duration_since(Instant::now()));
        let timer = job::timer(&self.myself, pause, Message::Check(session.clone()));
        self.waiting.insert(session, Waiters { readers, _timer: Some(timer) });
    }

    async fn take(&mut self, session: &str, claim: &Claim, needs_waking: bool) -> Result<Notices> {
        // A read first, so that a reader with nothing to take does not wait for a store that is locked.
        let name = session.to_owned();
        if !self.store.read(move |db| db.has_notices(&name)).await? {
            return Ok(Notices::default());
        }
        let (session, lease, token) = (session.to_owned(), claim.lease(), random_token());
        let (name, held_by, oldest_only) = (session.clone(), token.clone(), claim.oldest_only);
        let claimed = self.store.write(move |db| {
            let now = Timestamp::now();
            let hold = if oldest_only { Transaction::claim_oldest_notice } else { Transaction::claim_notices };
            Ok((!needs_waking || db.can_wake(&name, now)?) && hold(db, &name, &held_by, now, lease)? > 0)
        });
        if !claimed.await? {
            return Ok(Notices::default());
        }
        // Rendered on the reading thread, as fitting long notices into a small block takes a while.
        let claim = claim.clone();
        let read = self.store.scan(move |db| {
            let notices = block::render(db.notices(&session, Some(&token))?, &claim);
            Ok(Notices { claim: (!notices.text.is_empty()).then_some(token), ..notices })
        });
        read.await
    }
}
