//! The task actor's log writer at work. Output goes from pipe to file here, and never through a mailbox.

use std::io::{self, PipeReader};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, PoisonError};

use tokio::io::unix::AsyncFd;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{Feed, Report, Tell};
use crate::job::blocking;
use crate::life::Event;
use crate::log::{Account, Allowance, Full, LogWriter, Pumped};
use crate::os::{pipe, watch};

/// More than this is written on a thread that may block, so that a flood holds up no other task.
const INLINE_BYTES: u64 = 16 * 1024;
/// How many pipefuls that thread moves before it gives itself back.
const BURST_ROUNDS: usize = 64;

/// A task's handle on the shared budgets.
#[derive(Clone)]
pub struct Meter {
    pub account: Account,
    pub feed: Feed,
    pub output_bytes: metrics::Counter,
}

impl Meter {
    /// Counts what was logged while no supervisor was looking.
    pub fn settle(&self, log_size: u64) {
        let unseen = log_size.saturating_sub(self.feed.now().bytes);
        self.account.charge(unseen);
        self.feed.change(|progress| progress.bytes += unseen);
    }
}

impl Allowance for Meter {
    fn take(&self, wanted: u64) -> Result<u64, Full> {
        self.account.take(wanted)
    }

    fn spend(&self, granted: u64, written: u64) {
        if written < granted {
            self.account.refund(granted - written);
        }
        self.output_bytes.increment(written);
        self.feed.change(|progress| progress.bytes += written);
    }
}

/// The read end of a task's output.
#[derive(Clone)]
pub struct Output(Arc<AsyncFd<OwnedFd>>);

impl Output {
    pub fn new(pipe: PipeReader) -> io::Result<Self> {
        Ok(Self(Arc::new(watch::for_reading(pipe.into())?)))
    }

    /// Drops all output until its end, so that no writer blocks or dies of SIGPIPE.
    pub async fn discard(self) {
        while let Ok(mut ready) = self.0.readable().await {
            match pipe::discard(self.0.as_fd()) {
                Ok(1..) => tokio::task::yield_now().await,
                _ if ready.ready().is_read_closed() => return,
                _ => ready.clear_ready(),
            }
        }
    }
}

/// Once this is dropped, not one more byte is written, so a keeper may take the log over.
pub struct Capture(Copier);

#[derive(Clone)]
struct Copier {
    output: Output,
    writer: Arc<Mutex<Option<LogWriter>>>,
    meter: Meter,
    sealed: CancellationToken,
}

impl Capture {
    pub fn new(output: Output, writer: LogWriter, meter: Meter) -> Self {
        Self(Copier { output, writer: Arc::new(Mutex::new(Some(writer))), meter, sealed: CancellationToken::new() })
    }

    /// Logs output until it is closed, sealed or lost, and says which.
    pub fn run(&self, tell: Tell) -> impl Future<Output = Event> + use<> {
        self.0.clone().run(tell)
    }

    /// Makes [`Self::run`] end after what is in the pipe now.
    pub fn seal(&self) {
        self.0.sealed.cancel();
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.0.writer.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

impl Copier {
    async fn run(self, tell: Tell) -> Event {
        let pipe = &self.output.0;
        let mut last_bytes = None;
        loop {
            let ready = tokio::select! {
                biased;
                () = self.sealed.cancelled() => None,
                ready = pipe.readable() => ready.ok(),
            };
            let waiting = pipe::pending(pipe.as_fd()).unwrap_or(0);
            let pumped = match ready {
                None => self.pump(*last_bytes.get_or_insert(waiting)),
                Some(_) if waiting == 0 => Pumped::Moved(0),
                Some(_) if waiting <= INLINE_BYTES => self.pump(INLINE_BYTES),
                Some(_) => blocking(self.clone().burst()).await,
            };
            match (pumped, ready) {
                (Pumped::Moved(0), Some(mut ready)) if !ready.ready().is_read_closed() => ready.clear_ready(),
                (Pumped::Moved(0), _) => return Event::OutputClosed,
                (Pumped::Moved(moved), _) => {
                    last_bytes = last_bytes.map(|left| left - moved);
                    tokio::task::coop::consume_budget().await;
                }
                (Pumped::Full(Full::Session(_) | Full::Total(_)), _) if room_was_made(&tell).await => {}
                (Pumped::Full(full), _) => return Event::CaptureLost(full.cause()),
                (Pumped::Fault(cause), _) => return Event::CaptureLost(cause),
            }
        }
    }

    fn pump(&self, most: u64) -> Pumped {
        let mut writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        writer.as_mut().map_or(Pumped::Moved(0), |writer| writer.pump(self.output.0.as_fd(), most, &self.meter))
    }

    fn burst(self) -> impl FnOnce() -> Pumped {
        move || {
            let mut total = 0;
            for _ in 0..BURST_ROUNDS {
                match self.pump(u64::MAX) {
                    Pumped::Moved(0) => break,
                    Pumped::Moved(moved) => total += moved,
                    trouble => return trouble,
                }
            }
            Pumped::Moved(total)
        }
    }
}

/// The task's output waits in its pipe meanwhile.
async fn room_was_made(tell: &Tell) -> bool {
    let (reply, answer) = oneshot::channel();
    tell(Report::NeedsRoom(reply));
    match answer.await {
        Ok(made) => made,
        // The registry is gone, and takes this actor with it. That is no overflow.
        Err(_) => std::future::pending().await,
    }
}
