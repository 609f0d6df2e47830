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
    /// Some events may have been stored that this actor was not sent.
    CheckStore,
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

pub struct Cursor {
    myself: ActorRef<Message>,
    context: Arc<Context>,
    sink: Sink,
    /// The last event that is dealt with.
    done: u64,
    /// The last event that is known of, and counted in the backlog if it is wanted.
    latest: u64,
    sending: Option<Job>,
    flushes: Vec<Reply<()>>,
}

pub struct DeliveryActor;

impl Actor for DeliveryActor {
    type Msg = Message;
    type State = Cursor;
    type Arguments = (Arc<Context>, Sink);

    async fn pre_start(
        &self,
        myself: ActorRef<Message>,
        (context, sink): Self::Arguments,
    ) -> Result<Cursor, ActorProcessingErr> {
        Ok(Cursor { myself, context, sink, done: 0, latest: 0, sending: None, flushes: Vec::new() })
    }

    async fn post_start(&self, _: ActorRef<Message>, cursor: &mut Cursor) -> Result<(), ActorProcessingErr> {
        cursor.done = match &cursor.sink {
            Sink::Subscription { after, .. } => *after,
            Sink::Route(route) => {
                route.count_backlog(|_| 0);
                let name = route.name.clone();
                cursor.context.store.read(move |db| db.cursor(&name)).await?
            }
        };
        cursor.latest = cursor.done;
        cursor.check_store().await?;
        cursor.send_next();
        Ok(())
    }

    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        cursor: &mut Cursor,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Published(published) if published.event.seq > cursor.latest => {
                cursor.latest = published.event.seq;
                if let Sink::Route(route) = &cursor.sink
                    && route.wants(&published)
                {
                    route.count_backlog(|backlog| backlog + 1);
                }
            }
            Message::Published(_) => {}
            Message::CheckStore => cursor.check_store().await?,
            Message::CaughtUp(seq) => (cursor.done, cursor.sending) = (seq, None),
            Message::Flush(reply) => cursor.flushes.push(reply),
            Message::Panicked(panic) => return Err(panic.into()),
        }
        cursor.send_next();
        Ok(())
    }
}

impl Cursor {
    /// Learns of the events that are stored after the latest that it knows.
    async fn check_store(&mut self) -> crate::model::Result<()> {
        let after = self.latest;
        self.latest = self.context.store.read(|db| db.latest_seq()).await?.max(after);
        if let Sink::Route(route) = &self.sink {
            let mut pages = Pages { after, ..Pages::new(self) };
            while let Some(page) = pages.next().await {
                let wanted = page.iter().filter(|published| route.wants(published)).count() as u64;
                route.count_backlog(|backlog| backlog + wanted);
            }
        }
        Ok(())
    }

    fn send_next(&mut self) {
        let route = if let Sink::Route(route) = &self.sink { Some(route) } else { None };
        if self.sending.is_some() || route.is_some_and(|route| route.is_disabled()) {
            return;
        }
        if self.done < self.latest {
            let (myself, sink, pages) = (self.myself.clone(), self.sink.clone(), Pages::new(self));
            let work = async move {
                let reached = sink.send_all(pages).await;
                let _ = myself.send_message(Message::CaughtUp(reached));
            };
            self.sending = Some(job::Sender::to(&self.myself, |message| message).supervise(Message::Panicked, work));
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

/// The events from the last one that a cursor has dealt with, to the latest.
struct Pages {
    context: Arc<Context>,
    after: u64,
    through: u64,
}

impl Pages {
    fn new(cursor: &Cursor) -> Self {
        Self { context: cursor.context.clone(), after: cursor.done, through: cursor.latest }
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
