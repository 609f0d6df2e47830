//! Letters between nodes. JetStream keeps each until its node has dealt with it, however long that node is away.

use std::convert::Infallible;
use std::time::Duration;

use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::{AckKind, Message};
use taskward::{ErrorCode, Result};
use taskward_actors::pool::{News, Report, check_name, crash_point};

use super::Fleet;
use super::streams::{Queue, acknowledge};
use super::wire::{self, Letter, Origin};

const LETTERS_PER_PULL: usize = 64;
const SECOND_TRY: Duration = Duration::from_secs(1);

impl Fleet {
    pub(super) async fn post(&self, to: &str, letter: &Letter) -> Result<()> {
        let message = PublishMessage::build().payload(wire::encode(letter));
        self.link.store(&wire::mail_subject(to, &self.node), message).await.map(drop)
    }

    /// Tells a submitter how its task stands on `node`.
    pub(super) async fn report(&self, origin: &Origin, node: &str, report: Report) -> Result<()> {
        self.post(&origin.submitter, &Letter::Report { task: origin.task.clone(), node: node.into(), report }).await
    }

    /// Deals with the letters that were waiting when the mailbox was opened.
    pub(super) async fn read_backlog(&self, mailbox: &Queue<'_>) -> Result<()> {
        let mut left = mailbox.backlog() as usize;
        while left > 0 {
            match self.read_mail(mailbox, left.min(LETTERS_PER_PULL)).await? {
                0 => break,
                read => left -= read,
            }
        }
        Ok(())
    }

    /// Deals with letters as they come.
    pub(super) async fn keep_reading<'a>(&'a self, mut mailbox: Queue<'a>) -> Result<Infallible> {
        loop {
            while self.read_mail(&mailbox, LETTERS_PER_PULL).await? > 0 {}
            // A consumer that is gone need not say so.
            mailbox = self.mailbox().await?;
        }
    }

    async fn read_mail(&self, mailbox: &Queue<'_>, most: usize) -> Result<usize> {
        let (mut pull, mut read) = (mailbox.pull(most).await?, 0);
        while let Some(message) = pull.next().await? {
            match self.read_letter(&message).await {
                Ok(()) => {
                    crash_point("fleet-letter-read");
                    acknowledge(&message).await?;
                }
                // A full disk or a shutdown. The next letter may fare better, and the next daemon will.
                Err(error) if error.code != ErrorCode::Unreachable => {
                    let _ = message.ack_with(AckKind::Nak(Some(SECOND_TRY))).await;
                }
                Err(error) => return Err(error),
            }
            read += 1;
        }
        Ok(read)
    }

    async fn read_letter(&self, message: &Message) -> Result<()> {
        let why = match wire::decode_bounded(&message.payload) {
            Ok(Letter::Report { task, node, report }) => match check_name("node", &node) {
                Ok(()) => return self.supervisor().await.hear(&task, News::From(node, report)).await,
                Err(error) => error.message,
            },
            Ok(Letter::Stop { task }) => match Origin::new(wire::sender(&message.subject), &task) {
                Ok(origin) => return self.stop_from(&origin).await,
                Err(error) => error.message,
            },
            Ok(Letter::Refresh {}) => return self.enrol().await,
            Err(why) => why,
        };
        self.set_aside(message, &why).await;
        Ok(())
    }
}
