//! The janitor's mailbox.

use ractor::{Actor, ActorProcessingErr, ActorRef};

use super::message::Message;
use super::state::{Janitor, Setup};
use crate::job::answer;

pub struct JanitorActor;

impl Actor for JanitorActor {
    type Msg = Message;
    type State = Janitor;
    type Arguments = Setup;

    async fn pre_start(&self, myself: ActorRef<Message>, setup: Setup) -> Result<Janitor, ActorProcessingErr> {
        let mut janitor = Janitor::new(myself, setup);
        janitor.begin_retention();
        Ok(janitor)
    }

    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        janitor: &mut Janitor,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::MakeRoom(session, reply) => answer(reply, Ok(janitor.make_room(&session).await.err())),
            Message::Remove(id, reply) => answer(reply, janitor.remove_task(id).await),
            Message::Clean(filter, reply) => janitor.begin_clean(filter, reply),
            Message::CloseSession(name) => janitor.begin_close(name),
            Message::Finished(at) => janitor.schedule_retention(at),
            Message::NextBatch(sweep) => janitor.sweep_batch(sweep).await,
            Message::RetentionDue => janitor.begin_retention(),
            Message::RetryDue => janitor.retry_unremovable().await,
        }
        Ok(())
    }
}
