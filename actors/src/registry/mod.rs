//! The registry: it admits tasks within the limits, supervises their actors, and settles each one once.
//!
//! A handler may wait for the store, which keeps the two in step, but never for a task.

mod admit;
mod callers;
mod cleanup;
mod control;
mod coordinated;
mod dependencies;
mod launches;
mod observe;
mod pooled;
mod query;
mod restarts;
mod sessions;
mod settle;
mod slots;
mod state;
mod steady;
mod stop;
mod supervise;
mod terms;
mod watches;

pub use callers::{Accepted, Attachment};
pub use observe::Observed;
pub use pooled::Pooled;
pub use query::Watched;
use ractor::{Actor, ActorProcessingErr, ActorRef, SupervisionEvent};
pub use state::Setup;
pub use stop::{Scope, Shutdown};

use self::state::Registry;
use crate::attempt;
use crate::input::InputRequest;
use crate::job::{Reply, answer};
use crate::matching::Matches;
use crate::model::{
    CleanFilter, Event, ListQuery, Request, Session, SessionChange, Signal, Task, TaskId, TaskList, Timestamp, Untold,
};

pub enum Message {
    Start {
        request: Box<Request>,
        attached: bool,
        reply: Reply<Accepted>,
    },
    HandBack(TaskId, Reply<Task>),
    /// An attached caller has gone.
    Detached(TaskId),
    Find {
        reference: String,
        session: Option<String>,
        reply: Reply<Watched>,
    },
    /// Finds a task by its id, for a wait.
    Await(String, Reply<Watched>),
    List(ListQuery, Reply<TaskList>),
    Observe(Reply<Observed>),
    Stop {
        scope: Scope,
        reader: Option<String>,
        reply: Reply<Vec<Watched>>,
    },
    Extend(TaskId, u64, Reply<Task>),
    Signal(TaskId, Signal, Reply<Task>),
    Console(TaskId, InputRequest, Reply<()>),
    Remove(TaskId, Reply<Task>),
    /// Removes one batch. Ages count from the time given.
    Clean(CleanFilter, Timestamp, Reply<u64>),
    Publish(Box<Event>, Reply<Event>),
    Progress(TaskId, String, Reply<()>),
    StoreLaunches(Reply<()>),
    /// A file in a task's folder is about to change its size.
    Filed {
        task: TaskId,
        before: u64,
        after: u64,
        reply: Reply<()>,
    },

    Sessions(Reply<Vec<Session>>),
    Session(String, Reply<Session>),
    ChangeSession(String, SessionChange, Reply<Session>),
    CloseSession(String, Reply<Vec<Watched>>),
    FinishClose(String, Reply<()>),
    Admission(Reply<bool>),
    SetAdmission(bool, Reply<Vec<Watched>>),
    /// Answered once no task is left in this supervisor's care.
    Shutdown(Shutdown, Reply<()>),

    Task(TaskId, attempt::Report),
    Matched(TaskId, Matches, Reply<()>),
    WatchEnded(TaskId, Untold),
    Pooled(Pooled),
    /// A lease may have lapsed. Carries the expiry that the timer was set for.
    LeaseDue(String, Timestamp),
    RestartDue(TaskId),
    RetentionDue,
    LaunchesDue,
    /// Tries again what the store refused.
    Retry,
}

pub struct RegistryActor;

impl Actor for RegistryActor {
    type Msg = Message;
    type State = Registry;
    type Arguments = Setup;

    async fn pre_start(&self, myself: ActorRef<Message>, setup: Setup) -> Result<Registry, ActorProcessingErr> {
        Ok(Registry::load(myself, setup).await?)
    }

    /// Runs before any message, so no caller sees a task that has not been taken up.
    async fn post_start(&self, _: ActorRef<Message>, registry: &mut Registry) -> Result<(), ActorProcessingErr> {
        registry.recover().await;
        registry.carry_on().await;
        Ok(())
    }

    /// Its future is copied for each message, so the large branches are boxed.
    async fn handle(&self, _: ActorRef<Message>, message: Message, r: &mut Registry) -> Result<(), ActorProcessingErr> {
        if !message.only_reads() {
            r.just_ended = None;
            r.wake_observers();
        }
        if !message.lets_launches_wait() {
            r.store_launches().await;
        }
        match message {
            Message::Start { request, attached, reply } => Box::pin(r.start(*request, attached, reply)).await,
            Message::HandBack(id, reply) => r.hand_back_and_reply(id, reply).await,
            Message::Detached(id) => r.caller_left(&id).await,
            Message::Find { reference, session, reply } => answer(reply, r.find(reference, session).await),
            Message::Await(id, reply) => answer(reply, r.find_for_wait(id).await),
            Message::List(query, reply) => answer(reply, r.list(query).await),
            Message::Observe(reply) => answer(reply, Ok(r.observe())),
            Message::Stop { scope, reader, reply } => answer(reply, r.stop_on_request(scope, reader.as_deref()).await),
            Message::Extend(id, secs, reply) => answer(reply, r.extend(&id, secs).await),
            Message::Signal(id, signal, reply) => answer(reply, r.signal(&id, signal)),
            Message::Console(id, ask, reply) => r.ask_console(&id, ask, reply),
            Message::Remove(id, reply) => answer(reply, r.remove(id).await),
            Message::Clean(filter, now, reply) => answer(reply, r.clean(filter, now).await),
            Message::Publish(event, reply) => answer(reply, r.publish_taskless(*event).await),
            Message::Progress(id, line, reply) => answer(reply, r.show_progress(&id, &line).await),
            Message::StoreLaunches(reply) => answer(reply, Ok(())),
            Message::Filed { task, before, after, reply } => {
                answer(reply, r.account_for_file(&task, before, after).await)
            }

            Message::Sessions(reply) => answer(reply, Ok(r.all_sessions())),
            Message::Session(name, reply) => answer(reply, Ok(r.session(&name))),
            Message::ChangeSession(name, change, reply) => answer(reply, r.change_session(&name, &change).await),
            Message::CloseSession(name, reply) => answer(reply, r.close_session(&name).await),
            Message::FinishClose(name, reply) => answer(reply, r.finish_close(&name).await),
            Message::Admission(reply) => answer(reply, Ok(r.admission)),
            Message::SetAdmission(open, reply) => answer(reply, r.set_admission(open).await),
            Message::Shutdown(how, reply) => Box::pin(r.shut_down(how, reply)).await,

            Message::Task(id, report) => r.hear(&id, report).await,
            Message::Matched(id, matches, reply) => answer(reply, r.tell_matches(&id, matches).await),
            Message::WatchEnded(id, untold) => Box::pin(r.end_watch(&id, untold)).await,
            Message::Pooled(message) => Box::pin(r.handle_pooled(message)).await,
            Message::LeaseDue(name, expiry) => r.lapse_lease(&name, expiry).await,
            Message::RestartDue(id) => r.begin_attempt(&id).await,
            Message::RetentionDue => r.apply_retention().await,
            Message::LaunchesDue => r.unstored.timer = None,
            Message::Retry => Box::pin(r.retry()).await,
        }
        r.carry_on().await;
        Ok(())
    }

    /// Lets the actors of the last tasks hear that their results are stored. They would be killed with the registry.
    async fn post_stop(&self, myself: ActorRef<Message>, _: &mut Registry) -> Result<(), ActorProcessingErr> {
        myself.get_cell().drain_children_and_wait(None).await;
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<Message>,
        event: SupervisionEvent,
        registry: &mut Registry,
    ) -> Result<(), ActorProcessingErr> {
        if let SupervisionEvent::ActorFailed(actor, error) = event {
            registry.just_ended = None;
            registry.wake_observers();
            Box::pin(registry.replace_actor(actor.get_id(), &error.to_string())).await;
            Box::pin(registry.carry_on()).await;
        }
        Ok(())
    }
}
