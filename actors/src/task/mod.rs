//! The task actor. It owns one attempt of a task.

use std::sync::Arc;

use ractor::{Actor, ActorProcessingErr, ActorRef};

use crate::attempt::{self, Begin, Report, Runner, Setup};
use crate::context::Context;
use crate::job::Sender;
use crate::meter::Meter;
use crate::model::Record;

pub enum Message {
    Attempt(attempt::Message),
    /// The result is stored.
    Release,
}

pub struct Assignment {
    pub context: Arc<Context>,
    pub record: Record,
    pub begin: Begin,
    pub meter: Meter,
    pub reports: Sender<Report>,
}

pub struct TaskActor;

impl Actor for TaskActor {
    type Msg = Message;
    type State = Box<Runner>;
    type Arguments = Box<Assignment>;

    async fn pre_start(
        &self,
        myself: ActorRef<Message>,
        assignment: Box<Assignment>,
    ) -> Result<Box<Runner>, ActorProcessingErr> {
        let Assignment { context, record, begin, meter, reports } = *assignment;
        let mailbox = Sender::to(&myself, Message::Attempt);
        Ok(Box::new(Runner::start(Setup { context, record, begin, meter, mailbox, reports })))
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        runner: &mut Box<Runner>,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Attempt(attempt::Message::Panicked(panic)) => return Err(panic.into()),
            Message::Attempt(message) => runner.handle(message).await,
            Message::Release => {
                runner.release();
                myself.stop(None);
            }
        }
        Ok(())
    }
}
