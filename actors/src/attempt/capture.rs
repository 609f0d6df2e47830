//! Copying a task's output from its pipes to its logs. It never passes through a mailbox.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::discard::{NO_DESCRIPTOR_PAUSE, watch_pipe};
use super::large_pipe::LargePipe;
use super::message::AttemptReport;
use super::through_keeper;
use crate::job::{Sender, blocking};
use crate::launcher::{BorrowError, KeeperLog, LentOutput, OutputPipe};
use crate::life::process::Event;
use crate::log::{Full, LogWriter, Pumped, ShedError};
use crate::meter::Meter;
use crate::model::{Cause, CauseKind, Stream};
use crate::os::pipe;

/// More than this is written on a thread that may block, so that a flood holds up no other task.
const INLINE_BYTES: u64 = 16 * 1024;
/// How long that thread works for one task before another gets a turn.
const BURST: Duration = Duration::from_millis(2);
/// A pipe that has had no flood for this long gets its default size back.
const SHRINK_AFTER: Duration = Duration::from_secs(1);

/// Once this is dropped, the supervisor writes not one more byte, so a keeper may take the log over.
pub struct Capture(Copier);

#[derive(Clone)]
struct Copier {
    /// In the order of [`Stream`].
    outputs: Arc<[OutputPipe]>,
    writer: Arc<Mutex<Option<LogWriter>>>,
    meter: Meter,
    sealed: CancellationToken,
    bursts: Arc<Semaphore>,
    /// Held while a lent pipe is being logged. The two streams take turns, as each closes the logs after its own.
    borrowing: Arc<tokio::sync::Mutex<()>>,
    keeper_log: Option<KeeperLog>,
    /// Held while the keeper writes, and while old output is dropped.
    changing: Arc<tokio::sync::Mutex<()>>,
}

impl Capture {
    pub fn new(
        outputs: &[OutputPipe],
        keeper_log: Option<KeeperLog>,
        mut writer: LogWriter,
        meter: Meter,
        bursts: Arc<Semaphore>,
    ) -> Self {
        if matches!(outputs, [OutputPipe::Held(_), ..]) {
            // Now, so that logging needs no free descriptor later. A failure comes up again with the first output.
            let _ = writer.open_files();
        }
        let (writer, (sealed, borrowing, changing)) = (Arc::new(Mutex::new(Some(writer))), Default::default());
        Self(Copier { outputs: outputs.into(), writer, meter, sealed, bursts, borrowing, keeper_log, changing })
    }

    /// Logs output until all of it is closed or sealed, or some is lost, and says which.
    pub fn run(&self, reports: Sender<AttemptReport>) -> impl Future<Output = Event> + use<> {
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
    pub fn wait_until_idle(&self, limit: Duration, began: Instant) -> impl Future<Output = Event> + use<> {
        let copier = self.0.clone();
        async move {
            loop {
                // A copy of a log's tail holds the writer for long, and this thread must not block on it.
                let changing = copier.changing.lock().await;
                let outputs = copier.outputs.iter().filter_map(|output| match output {
                    OutputPipe::Held(pipe) => Some(pipe.as_fd()),
                    OutputPipe::Lent(_) => None,
                });
                let left = copier.writer().as_ref().map(|writer| writer.time_until_idle(limit, began, outputs));
                drop(changing);
                match left {
                    Some(Duration::ZERO) => return Event::Stop(Cause::idle(limit)),
                    Some(left) => sleep(left).await,
                    None => std::future::pending().await,
                }
            }
        }
    }

    /// Drops some of the oldest output, and replies if that made room.
    pub fn shed(&self, full: Full, reply: oneshot::Sender<()>) {
        let copier = self.0.clone();
        tokio::spawn(async move {
            if copier.shed(full).await == Some(Ok(())) {
                let _ = reply.send(());
            }
            if matches!(*copier.outputs, [OutputPipe::Lent(_), ..]) && copier.borrowing.try_lock().is_ok() {
                copier.writer().iter_mut().for_each(LogWriter::close_files);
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

    async fn copy(&self, stream: Stream, reports: &Sender<AttemptReport>) -> Result<(), Cause> {
        match &self.outputs[stream as usize] {
            OutputPipe::Held(pipe) => self.copy_held(stream, pipe, reports).await,
            OutputPipe::Lent(output) => self.copy_lent(stream, output, reports).await,
        }
    }

    async fn copy_held(
        &self,
        stream: Stream,
        pipe: &Arc<OwnedFd>,
        reports: &Sender<AttemptReport>,
    ) -> Result<(), Cause> {
        let (mut last_bytes, mut watch) = (None, watch_pipe(pipe).await);
        // An earlier supervisor may have left the pipe large. If it is too full to shrink, a flood follows.
        pipe::shrink(pipe.as_fd());
        let (mut large, mut shrink_at) = (None, None);
        loop {
            let ready = tokio::select! {
                biased;
                () = self.sealed.cancelled() => None,
                () = sleep_until(shrink_at) => {
                    if pipe::shrink(pipe.as_fd()) {
                        large = None;
                    }
                    shrink_at = None;
                    continue;
                }
                ready = watch.readable() => ready.ok(),
            };
            let waiting = pipe::pending(pipe.as_fd()).unwrap_or(0);
            let is_open = ready.map(|mut ready| {
                let is_open = !ready.ready().is_read_closed();
                if waiting == 0 {
                    ready.clear_ready();
                }
                is_open
            });
            let pumped = match is_open {
                None => self.pump_here(stream, pipe, *last_bytes.get_or_insert(waiting)).await,
                Some(_) if waiting == 0 => Pumped::Moved(0),
                // With two streams, the other's burst may hold the writer.
                Some(_) if waiting <= INLINE_BYTES && self.outputs.len() == 1 => {
                    self.pump_here(stream, pipe, INLINE_BYTES).await
                }
                Some(is_open) => {
                    // The runtime would be woken for each of the command's writes, which halves its speed.
                    drop(watch);
                    let pumped = self.flood(stream, pipe, is_open, &mut large).await;
                    if waiting > INLINE_BYTES || (large.is_some() && shrink_at.is_none()) {
                        shrink_at = Some(tokio::time::Instant::now() + SHRINK_AFTER);
                    }
                    watch = watch_pipe(pipe).await;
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
                (Pumped::Full(full), _) => self.make_room(full, reports).await?,
                (Pumped::NoDescriptor, _) => sleep(NO_DESCRIPTOR_PAUSE).await,
                (Pumped::Fault(cause), _) => return Err(cause),
            }
        }
    }

    /// Has neither the pipe nor the log open, except while it logs what waits.
    async fn copy_lent(
        &self,
        stream: Stream,
        output: &LentOutput,
        reports: &Sender<AttemptReport>,
    ) -> Result<(), Cause> {
        loop {
            let waited = tokio::select! {
                biased;
                waited = output.wait_for_output() => waited,
                () = self.sealed.cancelled() => Ok(()),
            };
            let is_last = self.sealed.is_cancelled();
            let logged = match waited {
                Ok(()) => Box::pin(self.borrow_and_log(stream, output, reports)).await?,
                Err(error) => Err(error),
            };
            match logged {
                Ok(()) if is_last => return Ok(()),
                Ok(()) => {}
                Err(BorrowError::Ended) => return Ok(()),
                Err(BorrowError::KeeperGone) => return Err(Cause::keeper_lost()),
                Err(BorrowError::KeeperSilent) if is_last => {
                    return Err(Cause::new(CauseKind::LogFailed, "its keeper did not hand over the last output"));
                }
                Err(BorrowError::KeeperSilent | BorrowError::NoDescriptor) => sleep(NO_DESCRIPTOR_PAUSE).await,
            }
        }
    }

    /// Logs what is in the pipe now. The outer error ends the log. After the inner one the output is still in the pipe.
    async fn borrow_and_log(
        &self,
        stream: Stream,
        output: &LentOutput,
        reports: &Sender<AttemptReport>,
    ) -> Result<Result<(), BorrowError>, Cause> {
        let _borrowing = self.borrowing.lock().await;
        let borrowed = match output.borrow().await {
            Ok(borrowed) => borrowed,
            Err(error) => return Ok(Err(error)),
        };
        let mut left = pipe::pending(borrowed.pipe.as_fd()).unwrap_or(0);
        let outcome = loop {
            let (copier, pipe) = (self.clone(), borrowed.pipe.clone());
            let pumped = match left <= INLINE_BYTES || self.keeper_log.is_some() {
                true => self.pump_here(stream, &pipe, left).await,
                false => blocking(move || copier.pump(stream, &pipe, left)).await,
            };
            match pumped {
                Pumped::Moved(0) => break Ok(()),
                Pumped::Moved(moved) => left -= moved,
                Pumped::Full(full) => self.make_room(full, reports).await?,
                Pumped::NoDescriptor => break Err(BorrowError::NoDescriptor),
                Pumped::Fault(cause) => return Err(cause),
            }
        };
        self.writer().iter_mut().for_each(LogWriter::close_files);
        Ok(outcome)
    }

    fn pump(&self, stream: Stream, pipe: &OwnedFd, most: u64) -> Pumped {
        self.writer().as_mut().map_or(Pumped::Moved(0), |writer| writer.pump(stream, pipe.as_fd(), most, &self.meter))
    }

    /// Logs up to `most` bytes with no other thread: by the keeper if that is its job, or else at once.
    async fn pump_here(&self, stream: Stream, pipe: &OwnedFd, most: u64) -> Pumped {
        let Some(keeper) = &self.keeper_log else { return self.pump(stream, pipe, most) };
        let _changing = self.changing.lock().await;
        if keeper.is_gone() {
            return self.pump(stream, pipe, most);
        }
        let waiting = pipe::pending(pipe.as_fd()).unwrap_or(0);
        let is_flood = most == u64::MAX && waiting > INLINE_BYTES;
        let wanted = if is_flood { through_keeper::flood_grant(&self.meter, waiting) } else { waiting.min(most) };
        Box::pin(through_keeper::pump(keeper, &self.writer, &self.meter, &self.sealed, stream, wanted)).await
    }

    /// Has old logs evicted, or drops this task's oldest output. An error says why the log must end here.
    async fn make_room(&self, full: Full, reports: &Sender<AttemptReport>) -> Result<(), Cause> {
        if matches!(full, Full::Session(_) | Full::Total(_)) && room_was_made(reports).await {
            return Ok(());
        }
        match self.shed(full).await {
            None | Some(Ok(())) => {}
            // The log is still full then, so the caller asks again.
            Some(Err(ShedError::NoDescriptor)) => sleep(NO_DESCRIPTOR_PAUSE).await,
            Some(Err(ShedError::Final(cause))) => return Err(cause),
        }
        Ok(())
    }

    /// `None` if the capture has ended.
    async fn shed(&self, full: Full) -> Option<Result<(), ShedError>> {
        let (copier, _changing) = (self.clone(), self.changing.lock().await);
        blocking(move || Some(copier.writer().as_mut()?.shed(full, &copier.meter))).await
    }

    /// Logs in bursts, for as long as the output keeps coming.
    async fn flood(&self, stream: Stream, pipe: &Arc<OwnedFd>, is_open: bool, large: &mut Option<LargePipe>) -> Pumped {
        if self.keeper_log.is_some() {
            return self.pump_here(stream, pipe, u64::MAX).await;
        }
        loop {
            // The last of a task's output does not queue, as its result waits for it.
            let _turn = if is_open { self.bursts.acquire().await.ok() } else { None };
            let (copier, same_pipe) = (self.clone(), pipe.clone());
            match blocking(move || copier.burst(stream, &same_pipe)).await {
                (Pumped::Moved(_), true) if !self.sealed.is_cancelled() => {}
                (pumped, _) => return pumped,
            }
            if large.is_none() {
                *large = LargePipe::grow(pipe);
            }
        }
    }

    /// Also returns whether more is waiting.
    fn burst(&self, stream: Stream, pipe: &OwnedFd) -> (Pumped, bool) {
        let (began, mut total) = (Instant::now(), 0);
        loop {
            match self.pump(stream, pipe, u64::MAX) {
                Pumped::Moved(0) => return (Pumped::Moved(total), false),
                Pumped::Moved(moved) => total += moved,
                trouble => return (trouble, false),
            }
            let has_more = total > INLINE_BYTES && pipe::has_more_soon(pipe.as_fd());
            if !has_more || began.elapsed() >= BURST {
                return (Pumped::Moved(total), has_more);
            }
        }
    }
}

/// Sleeps for ever if there is no time.
async fn sleep_until(time: Option<tokio::time::Instant>) {
    match time {
        Some(time) => tokio::time::sleep_until(time).await,
        None => std::future::pending().await,
    }
}

/// The task's output waits in its pipe meanwhile.
async fn room_was_made(reports: &Sender<AttemptReport>) -> bool {
    let (reply, answer) = oneshot::channel();
    reports.send(AttemptReport::NeedsRoom(reply));
    match answer.await {
        Ok(was_made) => was_made,
        // The registry is gone, and takes this actor with it. That is no overflow.
        Err(_) => std::future::pending().await,
    }
}
