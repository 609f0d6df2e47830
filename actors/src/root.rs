//! The root actor: it starts the others in order, restarts them, and stops them in reverse.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use ractor::{Actor, ActorId, ActorProcessingErr, ActorRef, SpawnErr, SupervisionEvent};
use tokio::sync::watch;

use crate::context::Context;
use crate::delivery::actor::{self as delivery, DeliveryActor, Sink};
use crate::delivery::inbox::{self, InboxActor};
use crate::delivery::{FanOut, Route, Subscription};
use crate::job::{self, Job, Reply, answer, ask};
use crate::metrics::ActorKind;
use crate::model::{Error, Result};
use crate::registry::{self, RegistryActor, Shutdown};

/// How long a shutdown waits for deliveries that are under way. What is left is sent after the next start.
const LAST_DELIVERIES: Duration = Duration::from_secs(2);
const LONGEST_RESTART_PAUSE: Duration = Duration::from_secs(5);

pub enum Message {
    Subscribe {
        after: u64,
        session: Option<String>,
        reply: Reply<Subscription>,
    },
    Routes(Reply<Vec<Arc<Route>>>),
    Shutdown(Shutdown),
    /// The registry has no task left, and has published its last event.
    Drained,
    /// The deliveries have had their last chance.
    Flushed,
    Restart(Child),
}

#[derive(Clone)]
pub enum Child {
    Registry,
    Inbox,
    Route(Arc<Route>),
}

/// The actors that a handle talks to.
#[derive(Clone)]
pub struct Actors {
    pub registry: ActorRef<registry::Message>,
    pub inbox: ActorRef<inbox::Message>,
}

pub struct Root {
    myself: ActorRef<Message>,
    context: Arc<Context>,
    routes: Vec<Arc<Route>>,
    actors: watch::Sender<Actors>,
    deliveries: HashMap<ActorId, (ActorRef<delivery::Message>, Option<Arc<Route>>)>,
    fan_out: FanOut,
    failures: u32,
    closing: bool,
    jobs: Vec<Job>,
}

pub async fn start(
    context: Arc<Context>,
    routes: Vec<Arc<Route>>,
) -> Result<(ActorRef<Message>, watch::Receiver<Actors>)> {
    let (reply, actors) = tokio::sync::oneshot::channel();
    let (root, _) = RootActor::spawn(None, RootActor, (context, routes, reply)).await.map_err(cause_of)?;
    Ok((root, actors.await.map_err(|_| Error::shut_down())?))
}

fn cause_of(error: SpawnErr) -> Error {
    match error {
        SpawnErr::StartupFailed(cause) => {
            cause.downcast().map_or_else(|other| Error::storage("start", other), |ours| *ours)
        }
        other => Error::storage("start", other),
    }
}

async fn spawn_registry(
    root: &ActorRef<Message>,
    context: &Arc<Context>,
    fan_out: &FanOut,
) -> Result<ActorRef<registry::Message>> {
    let setup = registry::Setup { context: context.clone(), deliveries: fan_out.clone() };
    Ok(RegistryActor::spawn_linked(None, RegistryActor, setup, root.get_cell()).await.map_err(cause_of)?.0)
}

async fn spawn_inbox(
    root: &ActorRef<Message>,
    context: &Context,
    fan_out: &FanOut,
) -> Result<ActorRef<inbox::Message>> {
    let spawned = InboxActor::spawn_linked(None, InboxActor, context.store.clone(), root.get_cell()).await;
    spawned.map(|(inbox, _)| inbox).inspect(|inbox| fan_out.set_inbox(inbox.clone())).map_err(cause_of)
}

struct RootActor;

impl Actor for RootActor {
    type Msg = Message;
    type State = Root;
    type Arguments = (Arc<Context>, Vec<Arc<Route>>, tokio::sync::oneshot::Sender<watch::Receiver<Actors>>);

    async fn pre_start(
        &self,
        myself: ActorRef<Message>,
        (context, routes, reply): Self::Arguments,
    ) -> Result<Root, ActorProcessingErr> {
        let enabled: Vec<Arc<Route>> = routes.iter().filter(|route| route.enabled).cloned().collect();
        // Before the registry, so that a new destination hears of the tasks that recovery settles.
        let names: Vec<String> = enabled.iter().map(|route| route.name.clone()).collect();
        context.store.write(move |db| db.keep_cursors(&names)).await?;
        let fan_out = FanOut::default();
        let inbox = spawn_inbox(&myself, &context, &fan_out).await?;
        let actors = watch::Sender::new(Actors { registry: spawn_registry(&myself, &context, &fan_out).await?, inbox });
        let _ = reply.send(actors.subscribe());
        let (deliveries, jobs) = Default::default();
        let mut root = Root { myself, context, routes, actors, deliveries, fan_out, failures: 0, closing: false, jobs };
        for route in enabled {
            root.spawn_delivery(Sink::Route(route)).await?;
        }
        Ok(root)
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        root: &mut Root,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Subscribe { after, session, reply } => answer(reply, root.subscribe(after, session).await),
            Message::Routes(reply) => answer(reply, Ok(root.routes.clone())),
            Message::Restart(child) => root.restart(child).await,
            Message::Shutdown(how) if !root.closing => {
                root.closing = true;
                let registry = root.actors.borrow().registry.clone();
                let drained =
                    async move { drop(ask(&registry, |reply| registry::Message::Shutdown(how, reply)).await) };
                root.then(drained, Message::Drained);
            }
            Message::Shutdown(_) => {}
            Message::Drained => root.flush_deliveries(),
            Message::Flushed => {
                myself.get_cell().stop_children_and_wait(None, None).await;
                myself.stop(None);
            }
        }
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<Message>,
        event: SupervisionEvent,
        root: &mut Root,
    ) -> Result<(), ActorProcessingErr> {
        match event {
            SupervisionEvent::ActorFailed(actor, error) => root.child_failed(actor.get_id(), &error.to_string()),
            SupervisionEvent::ActorTerminated(actor, ..) => {
                root.deliveries.remove(&actor.get_id());
                root.fan_out.remove(actor.get_id());
            }
            _ => {}
        }
        Ok(())
    }

    /// The handles' shutdown returns when this state, and with it `actors`, is dropped.
    async fn post_stop(&self, _: ActorRef<Message>, root: &mut Root) -> Result<(), ActorProcessingErr> {
        root.jobs.clear();
        root.context.close().await;
        Ok(())
    }
}

impl Root {
    /// Sends `message` to the root once `work` is done.
    fn then(&mut self, work: impl Future<Output = ()> + Send + 'static, message: Message) {
        let myself = self.myself.clone();
        self.jobs.retain(|job| !job.is_finished());
        self.jobs.push(job::spawn(async move {
            work.await;
            let _ = myself.send_message(message);
        }));
    }

    async fn spawn_delivery(&mut self, sink: Sink) -> Result<ActorRef<delivery::Message>> {
        let route = if let Sink::Route(route) = &sink { Some(route.clone()) } else { None };
        let spawned =
            DeliveryActor::spawn_linked(None, DeliveryActor, (self.context.clone(), sink), self.myself.get_cell());
        let (actor, _) = spawned.await.map_err(cause_of)?;
        self.deliveries.insert(actor.get_id(), (actor.clone(), route));
        self.fan_out.add(actor.clone());
        Ok(actor)
    }

    async fn subscribe(&mut self, after: u64, session: Option<String>) -> Result<Subscription> {
        let (subscription, sink) = Subscription::new(after, session);
        Ok(subscription.served_by(self.spawn_delivery(sink).await?.get_cell()))
    }

    fn flush_deliveries(&mut self) {
        let flush = |(actor, route): (ActorRef<delivery::Message>, Option<Arc<Route>>)| async move {
            tokio::select! {
                _ = ask(&actor, delivery::Message::Flush) => {}
                Some(()) = futures_util::future::OptionFuture::from(route.as_deref().map(Route::in_trouble)) => {}
            }
        };
        let flushes = futures_util::future::join_all(self.deliveries.values().cloned().map(flush).collect::<Vec<_>>());
        self.then(async { drop(tokio::time::timeout(LAST_DELIVERIES, flushes).await) }, Message::Flushed);
    }

    /// A registry that is restarted takes its tasks up from the store, as after a crash.
    fn child_failed(&mut self, actor: ActorId, error: &str) {
        tracing::error!("an actor failed: {error}");
        let Actors { registry, inbox } = self.actors.borrow().clone();
        self.fan_out.remove(actor);
        match self.deliveries.remove(&actor) {
            Some((_, Some(route))) => {
                let pause = route.pause_after(&format!("it panicked: {error}"));
                self.then(tokio::time::sleep(pause), Message::Restart(Child::Route(route)));
            }
            None if actor == registry.get_id() => self.restart_later(Child::Registry),
            None if actor == inbox.get_id() => self.restart_later(Child::Inbox),
            // A subscription ends with its actor, and its reader can subscribe again from where it was.
            _ => {}
        }
    }

    fn restart_later(&mut self, child: Child) {
        self.failures += 1;
        self.then(tokio::time::sleep(job::backoff(self.failures, LONGEST_RESTART_PAUSE)), Message::Restart(child));
    }

    async fn restart(&mut self, child: Child) {
        if self.closing {
            return;
        }
        let (myself, context, fan_out) = (&self.myself.clone(), &self.context.clone(), &self.fan_out.clone());
        context.metrics.restarts.count(if let Child::Registry = child {
            ActorKind::Registry
        } else {
            ActorKind::Delivery
        });
        let restarted = match child.clone() {
            Child::Registry => spawn_registry(myself, context, fan_out)
                .await
                .map(|new| self.actors.send_modify(|now| now.registry = new)),
            Child::Inbox => {
                spawn_inbox(myself, context, fan_out).await.map(|new| self.actors.send_modify(|now| now.inbox = new))
            }
            Child::Route(route) => self.spawn_delivery(Sink::Route(route)).await.map(drop),
        };
        if restarted.is_err() {
            self.restart_later(child);
        }
    }
}
