//! The supervisor's access to a task's output pipe.

use std::io::PipeReader;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use tokio::sync::{Mutex, Semaphore, SemaphorePermit, mpsc};
use tokio::time::timeout;

use super::link::{OrderSender, WAKE_AFTER, wake};
use crate::keeper::protocol::Order;
use crate::life::process::GIVE_UP_AFTER;
use crate::model::{ProcessId, Stream};

/// Limits how many pipes are borrowed at once, so that they and their logs fit into the reserve of descriptors.
static LOANS: Semaphore = Semaphore::const_new(8);

#[derive(Clone)]
pub enum OutputPipe {
    /// The supervisor holds the pipe, and the log, for the task's whole run.
    Held(Arc<OwnedFd>),
    /// Descriptors are scarce, so the supervisor borrows the pipe from the keeper only while there is output in it.
    Lent(LentOutput),
}

impl From<PipeReader> for OutputPipe {
    fn from(pipe: PipeReader) -> Self {
        Self::Held(Arc::new(pipe.into()))
    }
}

/// What a keeper says of a pipe.
pub enum OutputReport {
    Waiting,
    Ended,
    /// `None` if the descriptor was lost on the way.
    Pipe(Option<OwnedFd>),
}

#[derive(Clone)]
pub struct LentOutput {
    stream: Stream,
    orders: OrderSender,
    keeper: Option<ProcessId>,
    reports: Arc<Mutex<mpsc::UnboundedReceiver<OutputReport>>>,
}

pub struct BorrowedPipe {
    pub pipe: Arc<OwnedFd>,
    _turn: Option<SemaphorePermit<'static>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BorrowError {
    /// The pipe is empty, and has no writer left.
    Ended,
    KeeperGone,
    KeeperSilent,
    NoDescriptor,
}

impl LentOutput {
    /// Also returns where to pass on what the keeper says of this pipe.
    pub fn new(
        stream: Stream,
        orders: OrderSender,
        keeper: Option<ProcessId>,
    ) -> (Self, mpsc::UnboundedSender<OutputReport>) {
        let (sender, reports) = mpsc::unbounded_channel();
        (Self { stream, orders, keeper, reports: Arc::new(Mutex::new(reports)) }, sender)
    }

    /// Sleeps until there is output in the pipe.
    pub async fn wait_for_output(&self) -> Result<(), BorrowError> {
        let mut reports = self.reports.lock().await;
        self.orders.send(&Order::WatchOutput(self.stream));
        match reports.recv().await {
            Some(OutputReport::Ended) => Err(BorrowError::Ended),
            Some(_) => Ok(()),
            None => Err(BorrowError::KeeperGone),
        }
    }

    pub async fn borrow(&self) -> Result<BorrowedPipe, BorrowError> {
        let mut reports = self.reports.lock().await;
        let mut turn = LOANS.acquire().await.ok();
        self.orders.send(&Order::LendOutput(self.stream));
        let answer = async {
            loop {
                match timeout(WAKE_AFTER, reports.recv()).await {
                    Ok(Some(OutputReport::Pipe(pipe))) => return pipe.ok_or(BorrowError::NoDescriptor),
                    Ok(Some(OutputReport::Waiting)) => {}
                    Ok(Some(OutputReport::Ended)) => return Err(BorrowError::Ended),
                    Ok(None) => return Err(BorrowError::KeeperGone),
                    Err(_) => {
                        // A paused keeper must not hold up other tasks.
                        turn = None;
                        wake(self.keeper);
                    }
                }
            }
        };
        let pipe = timeout(GIVE_UP_AFTER, answer).await.unwrap_or(Err(BorrowError::KeeperSilent))?;
        Ok(BorrowedPipe { pipe: Arc::new(pipe), _turn: turn })
    }
}
