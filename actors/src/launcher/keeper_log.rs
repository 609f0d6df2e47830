//! Having the keeper write the log, where there is no `splice`.
//!
//! Bytes that the supervisor had read and not yet written would die with it. The keeper outlives it.

use std::sync::Arc;

use tokio::sync::{Mutex, mpsc};
use tokio::time::timeout;

use super::link::{OrderSender, WAKE_AFTER, wake};
use crate::keeper::protocol::Order;
use crate::log::Grant;
use crate::model::{Cause, ProcessId};

/// The number of bytes written, or why the log must end.
pub type Logged = Result<u64, Cause>;

#[derive(Clone)]
pub struct KeeperLog {
    orders: OrderSender,
    keeper: Option<ProcessId>,
    answers: Arc<Mutex<mpsc::UnboundedReceiver<Logged>>>,
}

impl KeeperLog {
    /// Also returns where to pass on the keeper's answers.
    pub fn new(orders: OrderSender, keeper: Option<ProcessId>) -> (Self, mpsc::UnboundedSender<Logged>) {
        let (sender, answers) = mpsc::unbounded_channel();
        (Self { orders, keeper, answers: Arc::new(Mutex::new(answers)) }, sender)
    }

    /// Whether the keeper is known to have died. It then holds no output, and the supervisor can log the rest.
    pub fn is_gone(&self) -> bool {
        self.answers.try_lock().is_ok_and(|answers| answers.is_closed())
    }

    /// After a call that was given up, no other may follow: it would get the first one's answer.
    pub async fn write(&self, Grant { stream, position, bytes }: Grant) -> Logged {
        let mut answers = self.answers.lock().await;
        self.orders.send(&Order::Log { stream, position, most: bytes });
        loop {
            match timeout(WAKE_AFTER, answers.recv()).await {
                Ok(answer) => return answer.unwrap_or_else(|| Err(Cause::keeper_lost())),
                Err(_) => wake(self.keeper),
            }
        }
    }
}
