//! The registry's mailbox.

use ractor::{Actor, ActorProcessingErr, ActorRef, SupervisionEvent};

use super::message::{Message, Query};
use super::state::{Registry, Setup};
use crate::job::answer;

pub struct RegistryActor;

impl Actor for RegistryActor {
    type Msg = Message;
    type State = Registry;
    type Arguments = Setup;

    /// Runs before any message, so no caller sees a task that has no actor.
    async fn pre_start(&self, myself: ActorRef<Message>, setup: Setup) -> Result<Registry, ActorProcessingErr> {
        let mut registry = Registry::recover(myself, setup).await?;
        registry.after_change();
        Ok(registry)
    }

    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        registry: &mut Registry,
    ) -> Result<(), ActorProcessingErr> {
        let is_change = !matches!(message, Message::Query(_));
        registry.apply(message).await?;
        if is_change {
            registry.after_change();
        }
        Ok(())
    }

    /// Lets the actors of the last tasks release their keepers. They would be killed with the registry.
    async fn post_stop(&self, myself: ActorRef<Message>, _: &mut Registry) -> Result<(), ActorProcessingErr> {
        myself.get_cell().drain_children_and_wait(None).await;
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Message>,
        event: SupervisionEvent,
        _: &mut Registry,
    ) -> Result<(), ActorProcessingErr> {
        if let SupervisionEvent::ActorFailed(actor, error) = event {
            // This event overtakes the mailbox, where the actor's result may be waiting. So it goes to the back.
            let _ = myself.send_message(Message::ActorFailed(actor.get_id(), error.to_string()));
        }
        Ok(())
    }
}

impl Registry {
    fn answer_query(&self, query: Query) {
        match query {
            Query::Find(ids, reply) => answer(reply, Ok(ids.iter().map(|id| self.live(id)).collect())),
            Query::Overview(reply) => answer(reply, Ok(self.overview())),
            Query::PooledTasks(reply) => answer(reply, Ok(self.pooled_tasks())),
            Query::WithSameName(task, reply) => answer(reply, Ok(self.with_same_name(&task).map(|older| older.id))),
            Query::WithProcesses(reply) => answer(reply, Ok(self.with_processes())),
            Query::CheckOpen(reply) => answer(reply, self.check_open()),
            Query::Sessions(reply) => answer(reply, Ok(self.all_sessions())),
            Query::Session(name, reply) => answer(reply, Ok(self.session(&name))),
            Query::Admission(reply) => answer(reply, Ok(self.admission)),
        }
    }

    /// This awaits only the spawning of actors, which waits for nothing.
    async fn apply(&mut self, message: Message) -> crate::model::Result<()> {
        match message {
            Message::Query(query) => self.answer_query(query),
            Message::Janitor(message) => self.tell_janitor(message),
            Message::Start(submission, reply) => answer(reply, Box::pin(self.admit(submission)).await),
            Message::Stop { scope, cause, reader, reply } => {
                answer(reply, self.stop_on_request(scope, cause, reader.as_deref()))
            }
            Message::HasSlot { session, wait: true, reply } => self.slot_waits.push((session, reply)),
            Message::HasSlot { session, reply, .. } => answer(reply, self.could_start(&session)),
            Message::ChangeSession(name, change, reply) => self.change_session(name, &change, reply),
            Message::CloseSession(name, reply, closed) => answer(reply, Ok(self.close_session(name, closed))),
            Message::SetAdmission(open, reply) => answer(reply, Ok(self.set_admission(open))),
            Message::Shutdown(how, reply) => self.shut_down(how, reply),

            Message::Published(published) => self.on_event(*published),
            Message::FromTask(id, report) => self.on_task_report(&id, report),
            Message::FromJanitor(report) => self.on_janitor_report(report),
            Message::ActorFailed(actor, error) => Box::pin(self.replace_actor(actor, &error)).await?,
            Message::LeaseDue(name, expiry) => self.expire_lease(&name, expiry),
            Message::AdmissionStored { open, switch } if switch == self.admission_switches => self.admission = open,
            Message::AdmissionStored { .. } => {}
            Message::RetryClose(name) => self.continue_close(&name),
            Message::UndoSessionChange { name, before, refused } => self.undo_session_change(&name, before, &refused),
        }
        Ok(())
    }

    /// Does what the last change has made possible.
    fn after_change(&mut self) {
        match self.shutdown {
            None => self.grant_slots(),
            Some(_) => self.finish_shutdown_if_done(),
        }
        for (session, reply) in std::mem::take(&mut self.slot_waits) {
            match self.could_start(&session) {
                Ok(false) if !reply.is_closed() => self.slot_waits.push((session, reply)),
                verdict => answer(reply, verdict),
            }
        }
        let load = self.scheduler.load();
        self.gauges.running.set(load.running.into());
        self.gauges.queued.set(load.queued.into());
        self.gauges.waiting.set(load.waiting_for_tasks.into());
        self.gauges.waiting_for_locks.set(load.waiting_for_locks.into());
        let _ = self.changes.send(());
    }
}
