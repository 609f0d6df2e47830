//! The task actor's log writer at work. Output goes from pipe to file here, and never through a mailbox.

use std::io::{self, PipeReader};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use tokio::io::unix::AsyncFd;
use tokio::sync::{Semaphore, oneshot};
use tokio_util::sync::CancellationToken;

use super::{Message, Meter, Report, Room, Tell};
use crate::job::blocking;
use crate::life::Event;
use crate::log::{Full, LogWriter, Pumped};
use crate::model::{Cause, Stream};
use crate::os::{pipe, watch};

/// More than this is written on a thread that may block, so that a flood holds up no other task.
const INLINE_BYTES: u64 = 16 * 1024;
/// How much that thread moves before it gives itself back.
const BURST_BYTES: u64 = 2 << 20;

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
    /// In the order of [`Stream`].
    outputs: Arc<[Output]>,
    writer: Arc<Mutex<Option<LogWriter>>>,
    meter: Meter,
    sealed: CancellationToken,
    bursts: Arc<Semaphore>,
}

impl Capture {
    pub fn new(outputs: &[Output], writer: LogWriter, meter: Meter, bursts: Arc<Semaphore>) -> Self {
        let writer = Arc::new(Mutex::new(Some(writer)));
        Self(Copier { outputs: outputs.into(), writer, meter, sealed: CancellationToken::new(), bursts })
    }

    /// Logs output until all of it is closed or sealed, or some is lost, and says which.
    pub fn run(&self, tell: Tell) -> impl Future<Output = Event> + use<> {
        let copier = self.0.clone();
        async move {
            let streams = [Stream::Stdout, Stream::Stderr].into_iter().take(copier.outputs.len());
            match try_join_all(streams.map(|stream| copier.copy(stream, &tell))).await {
                Ok(_) => Event::OutputClosed,
                Err(loss) => {
                    // The other stream may be in a burst.
                    copier.writer().take();
                    Event::CaptureLost(loss)
                }
            }
        }
    }

    /// Sleeps until there has been no output for `limit`. It wakes only at the times when that could first be so.
    pub fn idleness(&self, limit: Duration, began: Instant) -> impl Future<Output = Event> + use<> {
        let copier = self.0.clone();
        async move {
            loop {
                let outputs = copier.outputs.iter().map(|output| output.0.as_fd());
                let patience = copier.writer().as_ref().map(|writer| writer.patience(limit, began, outputs));
                match patience {
                    Some(Duration::ZERO) => return Event::Stop(Cause::idle(limit)),
                    Some(left) => tokio::time::sleep(left).await,
                    None => std::future::pending().await,
                }
            }
        }
    }

    /// Drops some of the oldest output, and replies if that made room.
    pub fn shed(&self, full: Full, reply: oneshot::Sender<()>) {
        let Copier { writer, meter, .. } = self.0.clone();
        tokio::task::spawn_blocking(move || {
            let mut writer = writer.lock().unwrap_or_else(PoisonError::into_inner);
            if writer.as_mut().is_some_and(|writer| writer.shed(full, &meter).is_ok()) {
                let _ = reply.send(());
            }
        });
    }

    /// Makes [`Self::run`] end after what is in the pipes now.
    pub fn seal(&self) {
        self.0.sealed.cancel();
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.0.writer().take();
    }
}

impl Copier {
    fn writer(&self) -> MutexGuard<'_, Option<LogWriter>> {
        self.writer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn copy(&self, stream: Stream, tell: &Tell) -> Result<(), Cause> {
        let pipe = &self.outputs[stream as usize].0;
        let mut last_bytes = None;
        loop {
            let ready = tokio::select! {
                biased;
                () = self.sealed.cancelled() => None,
                ready = pipe.readable() => ready.ok(),
            };
            let waiting = pipe::pending(pipe.as_fd()).unwrap_or(0);
            let pumped = match ready {
                None => self.pump(stream, *last_bytes.get_or_insert(waiting)),
                Some(_) if waiting == 0 => Pumped::Moved(0),
                // With two streams, the other's burst may hold the writer.
                Some(_) if waiting <= INLINE_BYTES && self.outputs.len() == 1 => self.pump(stream, INLINE_BYTES),
                Some(ref ready) => {
                    // The last of a task's output does not queue, as its result waits for it.
                    let _turn = if ready.ready().is_read_closed() { None } else { self.bursts.acquire().await.ok() };
                    blocking(self.clone().burst(stream)).await
                }
            };
            match (pumped, ready) {
                (Pumped::Moved(0), Some(mut ready)) if !ready.ready().is_read_closed() => ready.clear_ready(),
                (Pumped::Moved(0), _) => return Ok(()),
                (Pumped::Moved(moved), _) => {
                    last_bytes = last_bytes.map(|left| left - moved);
                    tokio::task::coop::consume_budget().await;
                }
                (Pumped::Full(Full::Session(_) | Full::Total(_)), _) if room_was_made(tell).await => {}
                (Pumped::Full(full), _) => blocking(self.clone().shed(full)).await?,
                (Pumped::Fault(cause), _) => return Err(cause),
            }
        }
    }

    fn pump(&self, stream: Stream, most: u64) -> Pumped {
        let output = self.outputs[stream as usize].0.as_fd();
        self.writer().as_mut().map_or(Pumped::Moved(0), |writer| writer.pump(stream, output, most, &self.meter))
    }

    fn shed(self, full: Full) -> impl FnOnce() -> Result<(), Cause> {
        move || self.writer().as_mut().map_or(Ok(()), |writer| writer.shed(full, &self.meter))
    }

    fn burst(self, stream: Stream) -> impl FnOnce() -> Pumped {
        move || {
            let mut total = 0;
            while total < BURST_BYTES {
                match self.pump(stream, u64::MAX) {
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
        Ok(Room::Made) => true,
        Ok(Room::HeldBy(neighbour, full)) => {
            let (reply, has_shed) = oneshot::channel();
            let _ = neighbour.send_message(Message::Shed(full, reply));
            has_shed.await.is_ok()
        }
        Ok(Room::None) => false,
        // The registry is gone, and takes this actor with it. That is no overflow.
        Err(_) => std::future::pending().await,
    }
}
