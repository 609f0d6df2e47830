//! The task actor's mailbox, and its first steps.

use std::sync::Arc;

use ractor::{Actor, ActorProcessingErr, ActorRef};

use super::message::{Acceptance, Message, TaskReport};
use super::state::TaskState;
use crate::attempt;
use crate::context::Context;
use crate::job::{Sender, answer};
use crate::life::{Effect, Event, Life, Origin, State};
use crate::meter::Meter;
use crate::model::{Error, Result};

pub struct Setup {
    pub context: Arc<Context>,
    pub registry: Sender<TaskReport>,
    pub meter: Meter,
    pub origin: Origin,
    /// Only for a new task.
    pub acceptance: Option<Acceptance>,
}

pub struct TaskActor;

pub struct Running {
    task: TaskState,
    /// What `post_start` is to do. `pre_start` runs in the registry, which must not wait.
    first_steps: Option<Box<(Option<Acceptance>, Vec<Effect>)>>,
}

impl Actor for TaskActor {
    type Msg = Message;
    type State = Box<Running>;
    type Arguments = Box<Setup>;

    async fn pre_start(
        &self,
        myself: ActorRef<Message>,
        setup: Box<Setup>,
    ) -> Result<Box<Running>, ActorProcessingErr> {
        let Setup { context, registry, meter, origin, acceptance } = *setup;
        let (life, effects) = Life::begin(origin, &meter.feed.record());
        let task = TaskState {
            myself,
            context,
            registry,
            meter,
            life,
            attempt: None,
            attempts: 0,
            attempt_ended_at: None,
            watch: None,
            request: None,
            waiting_starts: Vec::new(),
            retries: Default::default(),
            backoff: None,
            heartbeat: None,
        };
        Ok(Box::new(Running { task, first_steps: Some(Box::new((acceptance, effects))) }))
    }

    async fn post_start(&self, _: ActorRef<Message>, running: &mut Box<Running>) -> Result<(), ActorProcessingErr> {
        if let Some(first_steps) = running.first_steps.take() {
            Box::pin(running.task.begin(first_steps.0, first_steps.1)).await;
        }
        Ok(())
    }

    /// The futures are boxed so that an idle actor does not hold room for them.
    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        running: &mut Box<Running>,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::ToAttempt(_, attempt::Message::Panicked(panic)) => return Err(panic.into()),
            message => Box::pin(running.task.handle(message)).await,
        }
        Ok(())
    }
}

impl TaskState {
    async fn begin(&mut self, acceptance: Option<Acceptance>, effects: Vec<Effect>) {
        if let Some(acceptance) = acceptance
            && let Err(refusal) = self.accept(acceptance).await
        {
            self.registry.send(TaskReport::Refused(refusal));
            return self.myself.stop(None);
        }
        self.carry_out(effects).await;
    }

    /// The record comes before the log, so that a crash between the two leaves no file that nothing names.
    async fn accept(&mut self, Acceptance { stored, request, reply }: Acceptance) -> Result<()> {
        self.waiting_starts.push(reply);
        stored.await?;
        crate::crash::point("recorded");
        let record = self.record();
        if record.is_pooled() {
            return Ok(());
        }
        if let Err(error) = crate::log::create(&record.task) {
            let refusal = Error::storage(format_args!("create the log {}", record.task.log_path.display()), error);
            let _ = crate::folder::remove_file(&record.task.log_path);
            let undo = self.context.store.write(move |db| {
                db.delete_task(&record.task.id)?;
                db.delete_session_if_unused(&record.task.session)
            });
            let _ = undo.await;
            return Err(refusal);
        }
        if *self.life.state() == State::Launching {
            self.count_start();
            self.request = Some(request);
        }
        Ok(())
    }

    async fn handle(&mut self, message: Message) {
        match message {
            Message::Granted => self.advance(Event::Granted).await,
            Message::Stop(cause) => self.stop(cause).await,
            Message::Shutdown { may_survive } => self.shut_down(may_survive).await,
            Message::Shed(full, reply) => self.tell_runner(attempt::Message::Shed(full, reply)).await,

            Message::Repeat { attached, reply } => answer(reply, self.repeat_start(attached).await),
            Message::Reuse(session, reply) => answer(reply, self.reuse(session).await),
            Message::HandBack(reply) => self.hand_back_and_reply(reply).await,
            Message::CallerLeft => self.caller_left().await,
            Message::Extend { timeout_secs, only_if_secs, reply } => {
                answer(reply, self.extend(timeout_secs, only_if_secs).await)
            }
            Message::Signal(signal, reply) => self.signal(signal, reply).await,
            Message::Input(ask, reply) => self.send_input(ask, reply).await,
            Message::Shown(shown, reply) => self.note_shown(shown, reply).await,
            Message::InputSent => self.end_wait_for_input().await,
            Message::News(news, reply) => answer(reply, self.apply_news(*news).await),

            Message::Progress(line, reply) => answer(reply, self.show_progress(&line).await),
            Message::ResizeFile { before, after, reply } => answer(reply, self.resize_file(before, after).await),

            Message::ToAttempt(number, message) if number == self.attempts => self.tell_runner(message).await,
            Message::FromAttempt(number, report) if number == self.attempts => self.on_attempt_report(report).await,
            Message::ToAttempt(..) | Message::FromAttempt(..) => {}
            Message::Matched(matches, reply) => answer(reply, self.store_matches(matches).await),
            Message::HeartbeatDue => self.tell_heartbeat().await,
            Message::Life(event) => self.advance(event).await,
            Message::RetryLaunchEvent => self.store_launch_event().await,
        }
    }
}
