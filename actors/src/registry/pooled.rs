//! Tasks that run on another node: sending and stopping them, and keeping their records in step with the news.

use std::time::Duration;

use super::Message;
use super::state::{Live, Registry, Stage};
use crate::job::{self, Job, Reply, answer, persist};
use crate::model::{Cause, Error, ErrorCode, Event, EventKind, Outcome, Result, Status, Task, TaskId, text};
use crate::pool::{News, Report};
use crate::store::Notice;

/// How long a shutdown waits for a node to carry out a stop. The next supervisor hears of the rest.
const LAST_NEWS: Duration = Duration::from_secs(5);

pub enum Pooled {
    News(TaskId, News, Option<Reply<()>>),
    /// Every unfinished one that is out of this supervisor's hands, and whether its request is known to be sent.
    List(Reply<Vec<(Task, bool)>>),
    /// Whether the session could start a task at once. With `wait`, the answer is put off until it could.
    Slot {
        session: String,
        wait: bool,
        reply: Reply<bool>,
    },
    /// A shutdown has waited long enough.
    Leave,
}

#[derive(Default)]
pub struct Pooling {
    /// How many pooled tasks are unfinished.
    pub tasks: u32,
    slot_waits: Vec<(String, Reply<bool>)>,
    _leave_timer: Option<Job>,
}

impl Live {
    pub fn is_pooled(&self) -> bool {
        self.record.task.pool.is_some()
    }

    /// Whether a node may have it. One that still waits for other tasks is an ordinary queued task.
    pub fn is_away(&self) -> bool {
        self.is_pooled() && !self.is_waiting()
    }

    /// Shows watchers where its record has got to.
    pub fn show_whereabouts(&self) {
        let record = &self.record;
        self.feed.change(|progress| {
            (progress.sent, progress.started) = (record.relay.sent, record.task.started_at.is_some());
            progress.grow_to(&record.task);
        });
    }
}

impl Registry {
    pub async fn handle_pooled(&mut self, message: Pooled) {
        match message {
            Pooled::News(id, news, reply) => {
                let heard = self.hear_news(&id, news).await;
                reply.into_iter().for_each(|reply| answer(reply, heard.clone()));
            }
            Pooled::List(reply) => {
                let away = self.live.values().filter(|live| live.is_away());
                answer(reply, Ok(away.map(|live| (live.snapshot(), live.record.relay.sent)).collect()));
            }
            Pooled::Slot { session, wait: true, reply } => self.pooling.slot_waits.push((session, reply)),
            Pooled::Slot { session, reply, .. } => answer(reply, self.could_start(&session)),
            Pooled::Leave => self.ids(Live::is_pooled).iter().for_each(|id| self.leave_running(id)),
        }
    }

    fn could_start(&self, session: &str) -> Result<bool> {
        match self.stage {
            Stage::Open => Ok(self.admission && self.is_slot_free(session)),
            Stage::Closing(_) => Err(Error::shut_down()),
        }
    }

    pub fn answer_slot_waits(&mut self) {
        for (session, reply) in std::mem::take(&mut self.pooling.slot_waits) {
            match self.could_start(&session) {
                Ok(false) if !reply.is_closed() => self.pooling.slot_waits.push((session, reply)),
                verdict => answer(reply, verdict),
            }
        }
    }

    pub fn check_room_in_pools(&self) -> Result<()> {
        let most = self.context.limits.queue;
        if self.pooling.tasks < most {
            return Ok(());
        }
        let message =
            format!("{most} pooled tasks are unfinished, the limit of `queue`; wait for some to end, or stop some");
        Err(ErrorCode::QueueFull.with(message))
    }

    /// Sets about what the task needs of the fleet, in place of any earlier errand: its stop, or else its sending.
    pub fn attend(&mut self, id: &TaskId) {
        let Some(live) = self.live.get_mut(id) else { return };
        let (task, stop, registry, context) =
            (live.snapshot(), live.stop.clone(), self.myself.clone(), self.context.clone());
        let is_sent = live.record.relay.sent;
        live.errand = Some(job::spawn(async move {
            let news = match (&context.pools, stop) {
                (Ok(pools), Some(cause)) => pools.stop(&task, cause.status, &cause.reason).await,
                (Ok(_), None) if is_sent => return,
                (Ok(pools), None) => {
                    let read = || {
                        let id = task.id.clone();
                        context.store.read(move |db| db.request(&id))
                    };
                    let Some(request) = persist("read a request", read).await else { return };
                    pools.submit(task.pool.as_deref().unwrap_or_default(), &task, request).await
                }
                (Err(none), Some(_)) if none.code != ErrorCode::Unreachable => {
                    News::Over(Status::Lost, "it was stopped, and this daemon is no longer in a fleet".into())
                }
                (Err(_), _) => News::Silent(true),
            };
            let _ = registry.send_message(Message::Pooled(Pooled::News(task.id, news, None)));
        }));
    }

    /// Takes up a pooled task that an earlier registry left unfinished.
    pub async fn recover_pooled(&mut self, id: &TaskId) {
        let Live { record, stop, .. } = &self.live[id];
        if stop.is_none() && !record.outlives_supervisor() {
            return self.stop(vec![id.clone()], Cause::orphaned(record.handed_back)).await;
        }
        self.attend(id);
    }

    /// In a shutdown, lets go of each pooled task but those whose stop may yet be confirmed.
    pub fn leave_pooled(&mut self) {
        let is_hopeless = |live: &Live| live.is_away() && (live.stop.is_none() || live.feed.now().unreachable);
        self.ids(is_hopeless).iter().for_each(|id| self.leave_running(id));
        if self.pooling.tasks > 0 {
            self.pooling._leave_timer = Some(job::timer(&self.myself, LAST_NEWS, Message::Pooled(Pooled::Leave)));
        }
    }

    /// Succeeds once the news is stored, or is known to be of no use.
    async fn hear_news(&mut self, id: &TaskId, news: News) -> Result<()> {
        let Some(live) = self.live.get(id).filter(|live| live.is_away() && live.unsettled.is_none()) else {
            return self.check_stored(id);
        };
        match news {
            News::Sent if live.record.relay.sent => {}
            News::Sent => self.update(id, |record| record.relay.sent = true).await?,
            News::Silent(is_silent) => live.feed.change(|progress| progress.unreachable = is_silent),
            News::Over(status, reason) => return self.end_away(id, status, reason).await,
            // One node has the claim, so any other is mistaken.
            News::From(node, _) if live.record.task.node.as_ref().is_some_and(|known| *known != node) => {}
            News::From(node, report) => self.hear_report(id, node, report).await?,
        }
        self.live.get(id).inspect(|live| live.show_whereabouts());
        Ok(())
    }

    /// News of a task that a shutdown has let go of must come again, to the next supervisor.
    fn check_stored(&self, id: &TaskId) -> Result<()> {
        match (&self.stage, self.live.get(id).and_then(|live| live.feed.now().unstored)) {
            (_, Some(error)) => Err(error),
            (Stage::Closing(_), None) => Err(Error::shut_down()),
            (Stage::Open, None) => Ok(()),
        }
    }

    async fn hear_report(&mut self, id: &TaskId, node: String, report: Report) -> Result<()> {
        let live = &self.live[id];
        let own = Task { node: Some(node), ..live.record.task.clone() };
        match report {
            Report::Taken {} => self.note(own).await,
            Report::Seen(theirs) => self.note(own.running_as(*theirs)).await,
            Report::Dropped { status, reason } => {
                self.note(own).await?;
                self.end_away(id, status, reason).await
            }
            Report::Ended(outcome) => self.conclude(own, *outcome).await,
            Report::Event(mut event) => match event.task.take() {
                Some(task) if event.kind == EventKind::TaskFinished => {
                    let outcome = Outcome::new(task, event.output.unwrap_or_default(), event.output_cut);
                    self.conclude(own, Outcome { untold: event.untold, ..outcome }).await
                }
                Some(task) if event.seq > live.record.relay.last_event => {
                    self.retell(own.running_as(task), *event).await
                }
                _ => Ok(()),
            },
        }
    }

    /// Stores what has changed, unless that is only the size of its logs.
    async fn note(&mut self, task: Task) -> Result<()> {
        let Some(live) = self.live.get_mut(&task.id) else { return Ok(()) };
        live.feed.change(|progress| progress.grow_to(&task));
        let now = live.feed.now();
        if now.measure(task.clone()) != now.measure(live.record.task.clone()) {
            let (seq, mut record) = (live.seq, live.record.clone());
            (record.task, record.relay.sent) = (now.measure(task), true);
            live.record = self.context.store.write(move |db| db.save_pooled(seq, &record).map(|()| record)).await?;
        }
        Ok(())
    }

    /// Makes a node's event this supervisor's own, once.
    async fn retell(&mut self, task: Task, theirs: Event) -> Result<()> {
        let is_told = !self.settings(&task.session).closing;
        let Some(live) = self.live.get_mut(&task.id) else { return Ok(()) };
        live.feed.change(|progress| progress.grow_to(&task));
        let (seq, mut record) = (live.seq, live.record.clone());
        (record.task, record.relay.sent, record.relay.last_event) = (task, true, theirs.seq);
        let Event { kind, output, output_cut, untold, .. } = theirs;
        let event = Event { output, output_cut, untold, ..Event::about(kind, &record.task) };
        let notice = is_told.then_some(Notice { wake: record.config.wake, held_until: event.time });
        let stored = self.context.store.write(move |db| {
            let published = db.add_relayed(seq, &record, event, notice)?;
            Ok((published, record))
        });
        let published;
        (published, live.record) = stored.await?;
        (self.publish)(published);
        Ok(())
    }

    async fn conclude(&mut self, own: Task, theirs: Outcome) -> Result<()> {
        let id = own.id.clone();
        let Some(live) = self.live.get_mut(&id).filter(|_| theirs.task.status.is_final()) else { return Ok(()) };
        let mut task = own.merged(theirs.task);
        // The node knows only that it was asked to stop, and not why.
        if let Some(stop) = live.stop.as_ref().filter(|stop| stop.status == task.status) {
            task.reason = task.reason.map(|reason| reason.replacen(super::stop::ON_REQUEST, &stop.reason, 1));
        }
        (live.record.task.timeout_secs, live.record.task.deadline) = (task.timeout_secs, task.deadline);
        live.feed.change(|progress| progress.grow_to(&task));
        self.settle(Outcome { task, ready: None, matched: None, ..theirs }).await;
        self.check_stored(&id)
    }

    async fn end_away(&mut self, id: &TaskId, status: Status, reason: String) -> Result<()> {
        let stop = self.live.get(id).and_then(|live| live.stop.clone()).filter(|stop| stop.status == status);
        let status = if status.is_final() && status != Status::Succeeded { status } else { Status::Lost };
        self.end_without_actor(id, stop.unwrap_or_else(|| Cause::from_fleet(status, text::abridged(&reason, 500))))
            .await;
        self.check_stored(id)
    }
}
