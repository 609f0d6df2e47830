//! The task actor's log writer at work. Output goes from pipe to file here, and never through a mailbox.

use std::io::PipeReader;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use tokio::io::unix::AsyncFd;
use tokio::sync::{Semaphore, oneshot};
use tokio_util::sync::CancellationToken;

use super::message::Report;
use crate::job::{Sender, blocking, persist};
use crate::life::process::Event;
use crate::log::{Full, LogWriter, Pumped};
use crate::meter::Meter;
use crate::model::{Cause, Stream};
use crate::os::{pipe, watch};

/// More than this is written on a thread that may block, so that a flood holds up no other task.
const INLINE_BYTES: u64 = 16 * 1024;
/// How long that thread works for one task before it gives itself back.
const BURST: Duration = Duration::from_millis(2);

/// The read end of a task's output.
#[derive(Clone)]
pub struct Output(Arc<OwnedFd>);

impl Output {
    pub fn new(pipe: PipeReader) -> Self {
        Self(Arc::new(pipe.into()))
    }

    async fn watch(&self) -> AsyncFd<Arc<OwnedFd>> {
        persist("watch a task's output", || async { watch::for_reading(self.0.clone()) }).await
    }

    /// Drops all output until its end, so that no writer blocks or dies of SIGPIPE.
    pub async fn discard(self) {
        let watch = self.watch().await;
        while let Ok(mut ready) = watch.readable().await {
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
    pub fn run(&self, reports: Sender<Report>) -> impl Future<Output = Event> + use<> {
        let copier = self.0.clone();
        async move {
            let streams = [Stream::Stdout, Stream::Stderr].into_iter().take(copier.outputs.len());
            match try_join_all(streams.map(|stream| copier.copy(stream, &reports))).await {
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

    async fn copy(&self, stream: Stream, reports: &Sender<Report>) -> Result<(), Cause> {
        let output = &self.outputs[stream as usize];
        let (mut last_bytes, mut watch) = (None, output.watch().await);
        loop {
            let ready = tokio::select! {
                biased;
                () = self.sealed.cancelled() => None,
                ready = watch.readable() => ready.ok(),
            };
            let waiting = pipe::pending(output.0.as_fd()).unwrap_or(0);
            let is_open = ready.map(|mut ready| {
                let is_open = !ready.ready().is_read_closed();
                if waiting == 0 {
                    ready.clear_ready();
                }
                is_open
            });
            let pumped = match is_open {
                None => self.pump(stream, *last_bytes.get_or_insert(waiting)),
                Some(_) if waiting == 0 => Pumped::Moved(0),
                // With two streams, the other's burst may hold the writer.
                Some(_) if waiting <= INLINE_BYTES && self.outputs.len() == 1 => self.pump(stream, INLINE_BYTES),
                Some(is_open) => {
                    // The runtime would be woken for each of the command's writes, which halves its speed.
                    drop(watch);
                    let pumped = self.flood(stream, is_open).await;
                    watch = output.watch().await;
                    pumped
                }
            };
            match (pumped, is_open) {
                (Pumped::Moved(0), Some(true)) if waiting > 0 && self.writer().is_none() => {
                    std::future::pending().await
                }
                (Pumped::Moved(0), Some(true)) => {}
                (Pumped::Moved(0), _) => return Ok(()),
                (Pumped::Moved(moved), _) => {
                    last_bytes = last_bytes.map(|left| left - moved);
                    tokio::task::coop::consume_budget().await;
                }
                (Pumped::Full(Full::Session(_) | Full::Total(_)), _) if room_was_made(reports).await => {}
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

    /// Logs in bursts, for as long as the output keeps coming.
    async fn flood(&self, stream: Stream, is_open: bool) -> Pumped {
        loop {
            // The last of a task's output does not queue, as its result waits for it.
            let _turn = if is_open { self.bursts.acquire().await.ok() } else { None };
            let copier = self.clone();
            match blocking(move || copier.burst(stream)).await {
                (Pumped::Moved(_), true) if !self.sealed.is_cancelled() => {}
                (pumped, _) => return pumped,
            }
        }
    }

    /// Also returns whether more is waiting.
    fn burst(&self, stream: Stream) -> (Pumped, bool) {
        let (began, mut total) = (Instant::now(), 0);
        loop {
            match self.pump(stream, u64::MAX) {
                Pumped::Moved(0) => return (Pumped::Moved(total), false),
                Pumped::Moved(moved) => total += moved,
                trouble => return (trouble, false),
            }
            let has_more = total > INLINE_BYTES && pipe::has_more_soon(self.outputs[stream as usize].0.as_fd());
            if !has_more || began.elapsed() >= BURST {
                return (Pumped::Moved(total), has_more);
            }
        }
    }
}

/// The task's output waits in its pipe meanwhile.
async fn room_was_made(reports: &Sender<Report>) -> bool {
    let (reply, answer) = oneshot::channel();
    reports.send(Report::NeedsRoom(reply));
    match answer.await {
        Ok(was_made) => was_made,
        // The registry is gone, and takes this actor with it. That is no overflow.
        Err(_) => std::future::pending().await,
    }
}
