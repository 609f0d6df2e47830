//! The actor that walks one cursor through the stored events.
//!
//! Its handlers never wait for the destination. A job does the sending and reads the store a page at a time, so
//! neither the mailbox nor memory grows with a backlog.

use std::sync::Arc;

use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::sync::mpsc;

use super::Route;
use crate::context::Context;
use crate::job::{self, Job, Reply, answer, persist};
use crate::model::Event;
use crate::store::Published;

pub enum Message {
    Published(Arc<Published>),
    /// The job has dealt with every event up to this one.
    CaughtUp(u64),
    /// Answered once every event has been dealt with.
    Flush(Reply<()>),
    Panicked(String),
}

/// Where the events go.
#[derive(Clone)]
pub enum Sink {
    /// Its cursor is stored.
    Route(Arc<Route>),
    /// Its reader keeps its own place.
    Subscription { events: mpsc::Sender<Event>, session: Option<String>, after: u64 },
}

pub struct Walk {
    myself: ActorRef<Message>,
    context: Arc<Context>,
    sink: Sink,
    /// The last event that is dealt with.
    cursor: u64,
    /// The last event that is known of, and counted in the backlog if it is wanted.
    latest: u64,
    sending: Option<Job>,
    flushes: Vec<Reply<()>>,
}

pub struct DeliveryActor;

impl Actor for DeliveryActor {
    type Msg = Message;
    type State = Walk;
    type Arguments = (Arc<Context>, Sink);

    async fn pre_start(
        &self,
        myself: ActorRef<Message>,
        (context, sink): Self::Arguments,
    ) -> Result<Walk, ActorProcessingErr> {
        Ok(Walk { myself, context, sink, cursor: 0, latest: 0, sending: None, flushes: Vec::new() })
    }

    async fn post_start(&self, _: ActorRef<Message>, walk: &mut Walk) -> Result<(), ActorProcessingErr> {
        let store = walk.context.store.clone();
        walk.latest = store.read(|db| db.latest_seq()).await?;
        match walk.sink.clone() {
            Sink::Subscription { after, .. } => walk.cursor = after,
            Sink::Route(route) => {
                let name = route.name.clone();
                walk.cursor = store.read(move |db| db.cursor(&name)).await?;
                let (mut pages, mut backlog) = (Pages::new(walk), 0);
                while let Some(page) = pages.next().await {
                    backlog += page.iter().filter(|published| route.wants(published)).count() as u64;
                }
                route.count_backlog(|_| backlog);
            }
        }
        walk.carry_on();
        Ok(())
    }

    async fn handle(&self, _: ActorRef<Message>, message: Message, walk: &mut Walk) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Published(published) if published.event.seq > walk.latest => {
                walk.latest = published.event.seq;
                if let Sink::Route(route) = &walk.sink
                    && route.wants(&published)
                {
                    route.count_backlog(|backlog| backlog + 1);
                }
            }
            Message::Published(_) => {}
            Message::CaughtUp(seq) => (walk.cursor, walk.sending) = (seq, None),
            Message::Flush(reply) => walk.flushes.push(reply),
            Message::Panicked(panic) => return Err(panic.into()),
        }
        walk.carry_on();
        Ok(())
    }
}

impl Walk {
    fn carry_on(&mut self) {
        let route = if let Sink::Route(route) = &self.sink { Some(route) } else { None };
        if self.sending.is_some() || route.is_some_and(|route| route.is_disabled()) {
            return;
        }
        if self.cursor < self.latest {
            let (myself, sink, pages) = (self.myself.clone(), self.sink.clone(), Pages::new(self));
            let work = async move {
                let reached = sink.send_all(pages).await;
                let _ = myself.send_message(Message::CaughtUp(reached));
            };
            self.sending = Some(job::supervised(&self.myself, Message::Panicked, work));
        } else {
            // Events that were counted may have been removed before their turn.
            route.inspect(|route| route.count_backlog(|_| 0));
            self.flushes.drain(..).for_each(|reply| answer(reply, Ok(())));
        }
    }
}

impl Sink {
    /// Returns the last event that it has dealt with.
    async fn send_all(self, mut pages: Pages) -> u64 {
        let context = pages.context.clone();
        while let Some(page) = pages.next().await {
            for published in page {
                let seq = published.event.seq;
                match &self {
                    Self::Subscription { events, session, .. } => {
                        if session.as_ref().is_none_or(|session| *session == published.event.session) {
                            let _ = events.send(published.event).await;
                        }
                    }
                    Self::Route(route) if route.wants(&published) => {
                        if !route.send(published.event, &context.metrics.delivery_latency).await {
                            return seq - 1;
                        }
                        move_cursor(&context, route, seq).await;
                    }
                    Self::Route(_) => {}
                }
            }
        }
        if let Self::Route(route) = &self {
            move_cursor(&context, route, pages.through).await;
        }
        pages.through
    }
}

/// If the store refuses, the only harm is a repeat after a restart.
async fn move_cursor(context: &Context, route: &Route, seq: u64) {
    let name = route.name.clone();
    let _ = context.store.write(move |db| db.move_cursor(&name, seq)).await;
}

/// The events from a walk's cursor to its latest.
struct Pages {
    context: Arc<Context>,
    after: u64,
    through: u64,
}

impl Pages {
    fn new(walk: &Walk) -> Self {
        Self { context: walk.context.clone(), after: walk.cursor, through: walk.latest }
    }

    async fn next(&mut self) -> Option<Vec<Published>> {
        let (after, through) = (self.after, self.through);
        if after >= through {
            return None;
        }
        let page =
            persist("read events", || self.context.store.read(move |db| db.events_between(after, through))).await;
        self.after = page.last()?.event.seq;
        Some(page)
    }
}
