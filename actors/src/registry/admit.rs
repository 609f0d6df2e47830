//! Accepting or refusing a start, and handing a task back to its caller.

use std::time::Duration;

use ractor::ActorRef;

use super::Message;
use super::state::{Live, Registry, Stage};
use crate::job::{Reply, answer};
use crate::log;
use crate::model::text::{self, MAX_NAME_CHARS};
use crate::model::{
    Cause, Error, ErrorCode, Overflow, Record, Request, Result, Started, Status, Stderr, StderrLog, Stream, Task,
    TaskId, Terms, Timestamp, Trace, WatchRecord, check_range,
};
use crate::task::{self, Begin, Watcher};

const DEFAULT_NAME_CHARS: usize = 60;
const DEFAULT_NOTICE_CHARS: u32 = 2000;
const NAMED_IN_REFUSAL: usize = 10;

/// The answer to a start.
pub struct Accepted {
    pub started: Started,
    /// `None` for a repeated start of a task that is final.
    pub progress: Option<Watcher>,
    /// Only for an attached start of a task that has not been handed back.
    pub attachment: Option<Attachment>,
}

/// Tells the registry when an attached caller is gone, even one that left before it was answered.
pub struct Attachment {
    registry: ActorRef<Message>,
    task: TaskId,
}

impl Drop for Attachment {
    fn drop(&mut self) {
        let _ = self.registry.send_message(Message::Detached(self.task.clone()));
    }
}

pub struct PendingStart {
    reply: Reply<Accepted>,
    attachment: Option<Attachment>,
}

impl PendingStart {
    pub fn answer(self, task: Task, progress: Option<Watcher>, hints: Vec<String>) {
        let started = Started { task, hints, output: None, output_cut: None };
        answer(self.reply, Ok(Accepted { started, progress, attachment: self.attachment }));
    }
}

impl Live {
    /// Whether nobody knows of it, so that it is on its way to `cancelled`.
    fn is_abandoned(&self) -> bool {
        !self.record.handed_back && self.attached_callers == 0
    }

    pub fn answer_starts(&mut self, task: &Task, hints: &[String]) {
        for start in std::mem::take(&mut self.pending_starts) {
            start.answer(task.clone(), Some(self.feed.watcher(self.record.terms.notice_chars)), hints.to_vec());
        }
    }
}

impl Registry {
    pub async fn start(&mut self, request: Request, attached: bool, reply: Reply<Accepted>) {
        let accepted = match self.first_with_key(&request).await {
            Ok(Some(first)) => match self.live.get_mut(&first.id).filter(|live| live.is_abandoned()) {
                // If it turns out never to have run, its key is freed and the retry starts it.
                Some(live) => return live.retries.push(Message::Start { request: Box::new(request), attached, reply }),
                None if attached => Ok(first),
                None => self.hand_back(&first.id).await.map(|()| first),
            },
            Ok(None) => self.accept(request, attached).await,
            Err(refusal) => Err(refusal),
        };
        let task = match accepted {
            Ok(task) => task,
            Err(refusal) => return answer(reply, Err(refusal)),
        };
        let Some(live) = self.live.get_mut(&task.id) else {
            return PendingStart { reply, attachment: None }.answer(task, None, vec![]);
        };
        let attachment =
            (!live.record.handed_back).then(|| Attachment { registry: self.myself.clone(), task: task.id });
        live.attached_callers += u32::from(attachment.is_some());
        live.pending_starts.push(PendingStart { reply, attachment });
        if live.is_queued() || live.launched {
            live.answer_starts(&live.snapshot(), &[]);
        }
    }

    async fn first_with_key(&mut self, request: &Request) -> Result<Option<Task>> {
        if matches!(self.stage, Stage::Closing(_)) {
            return Err(Error::shut_down());
        }
        let Some(key) = request.idempotency_key.clone() else { return Ok(None) };
        let session = request.session_name().to_owned();
        self.context.store.read(move |db| db.task_by_key(&session, &key)).await
    }

    async fn accept(&mut self, request: Request, attached: bool) -> Result<Task> {
        let session = request.session_name().to_owned();
        if !self.admission {
            return Err(ErrorCode::Closed.with("admission is off, so no task can start; switch it on again"));
        }
        self.refuse_if_closing(&session)?;
        let mut record = self.new_record(&request, attached)?;
        if self.has_free_slot(&session, request.queue)? {
            super::supervise::mark_running(&mut record);
        }
        // Last, as eviction is the one check that has an effect.
        if let Err(full) = self.make_room(&session).await {
            let advice = "and none can be evicted; clean up final tasks, or raise the limit";
            return Err(ErrorCode::BudgetExhausted.with(format!("{}, {advice}", full.describe())));
        }

        let (seq, request) = self.record_new(&record, request).await?;
        let task = record.task.clone();
        self.enter(Live::new(seq, record, None));
        if task.status == Status::Running {
            self.context.metrics.started.increment(1);
            self.spawn_actor(&task.id, Begin::Launch(Some(Box::new(request)))).await;
        }
        Ok(task)
    }

    /// The record comes before the log, so that a crash between the two leaves no file that nothing names.
    async fn record_new(&mut self, record: &Record, request: Request) -> Result<(u64, Request)> {
        let session = &record.task.session;
        let settings = self.renewed(self.settings(session));
        let changed = self.sessions.get(session).is_none_or(|known| known.settings != settings).then_some(settings);
        let (stored, stored_settings) = (record.clone(), changed.clone());
        let (seq, request) = self
            .context
            .store
            .write(move |db| {
                stored_settings.map(|settings| db.save_session(&stored.task.session, &settings)).transpose()?;
                Ok((db.insert_task(&stored, &request)?, request))
            })
            .await?;
        crate::crash::point("recorded");
        if let Some(settings) = changed {
            self.apply_settings(session, settings);
        }
        if let Err(error) = log::create(&record.task) {
            let _ = crate::folder::remove_file(&record.task.log_path);
            let id = record.task.id.clone();
            let _ = self.context.store.write(move |db| db.forget_task(&id)).await;
            self.forget_if_unused(session).await;
            return Err(Error::storage(format_args!("create the log {}", record.task.log_path.display()), error));
        }
        Ok((seq, request))
    }

    fn new_record(&self, request: &Request, attached: bool) -> Result<Record> {
        let (context, limits) = (&self.context, &self.context.limits);
        let (launcher_name, launcher) = context.launchers.choose(request)?;
        let can_survive = launcher.outlives_supervisor() && context.lasting;
        if request.survive == Some(true) && !can_survive {
            return Err(Error::invalid(if launcher.outlives_supervisor() {
                "survive: needs a folder that outlives the supervisor; give the builder one".into()
            } else {
                format!(
                    "survive: the {launcher_name} launcher's tasks end with the supervisor; use the keeper launcher"
                )
            }));
        }
        let settings = self.settings(request.session_name());
        let session_bytes = settings.session_bytes(limits).0;
        request.task_bytes.map(|size| check_range("task_bytes", size.0, 1, session_bytes)).transpose()?;
        let terms = Terms {
            overflow: request.overflow_policy(),
            stderr: request.stderr.unwrap_or_default(),
            idle_timeout: request.idle_timeout_secs.map(Duration::from_secs),
            grace: request.grace_secs.map_or(limits.grace, Duration::from_secs),
            task_bytes: request.task_bytes.unwrap_or_else(|| settings.task_bytes(limits)),
            leftovers: request.leftovers.unwrap_or_default(),
            survive: request.survive.unwrap_or(can_survive),
            notify: request.notify.unwrap_or(true),
            wake: request.wake.unwrap_or(true),
            notice_chars: request.notice_chars.unwrap_or(DEFAULT_NOTICE_CHARS),
        };
        if terms.overflow == Overflow::KeepTail {
            log::check_keep_tail(&context.folder, terms.task_bytes)?;
        }
        let timeout = if request.service { limits.max_timeout } else { limits.timeout.min(limits.max_timeout) };
        let (id, command) = (TaskId::random(), request.command_line());
        let cleaned = |given: &Option<String>| {
            let plain = log::clean_text(given.as_deref()?.replace('\r', " ").as_bytes());
            Some(text::one_line(&plain, MAX_NAME_CHARS)).filter(|line| !line.is_empty())
        };
        let task = Task {
            log_path: context.folder.log(&id),
            stderr: (terms.stderr == Stderr::Separate)
                .then(|| StderrLog { log_path: context.folder.log_of(&id, Stream::Stderr), ..StderrLog::default() }),
            id,
            session: request.session_name().to_owned(),
            name: cleaned(&request.name).unwrap_or_else(|| text::one_line(&command, DEFAULT_NAME_CHARS)),
            description: cleaned(&request.description),
            command,
            cwd: request.folder(),
            status: Status::Queued,
            stopping: false,
            exit_code: None,
            signal: None,
            reason: None,
            pid: None,
            created_at: Timestamp::now(),
            started_at: None,
            ended_at: None,
            deadline: None,
            timeout_secs: request.timeout_secs.unwrap_or(timeout.as_secs()),
            bytes: 0,
            first_offset: 0,
            overflow: terms.overflow,
            pty: request.pty.is_some(),
            capture_complete: true,
            log_evicted: false,
            leftover_processes: 0,
            leftover_programs: vec![],
            usage: None,
            labels: request.labels.clone(),
            launcher: launcher_name.to_owned(),
        };
        let watch = (!request.watch.is_empty())
            .then(|| WatchRecord { patterns: request.watch.clone(), ..WatchRecord::default() });
        Ok(Record { task, terms, handed_back: !attached, boot_id: None, trace: Trace::default(), watch })
    }

    /// True if the task can start now, false if it is to queue, and else the refusal.
    fn has_free_slot(&self, session: &str, may_queue: bool) -> Result<bool> {
        let limits = &self.context.limits;
        let ((running, queued), session_slots) = (self.slots.of(session), self.settings(session).slots(limits));
        let session_full = running >= session_slots || queued > 0;
        if !session_full && self.slots.running < limits.slots {
            return Ok(true);
        }
        if may_queue && self.slots.queued < limits.queue {
            return Ok(false);
        }
        if may_queue {
            let message = format!("the queue is full, at {} tasks; wait for some to end, or stop some", limits.queue);
            return Err(ErrorCode::QueueFull.with(message));
        }
        let holders = self.ids(|live| !live.is_queued() && (!session_full || live.record.task.session == session));
        let name = |id: &TaskId| format!("{id} ({})", text::abridged(&self.live[id].record.task.name, 40));
        let mut names: Vec<String> = holders.iter().take(NAMED_IN_REFUSAL).map(name).collect();
        names.extend(
            (holders.len() > NAMED_IN_REFUSAL).then(|| format!("and {} more", holders.len() - NAMED_IN_REFUSAL)),
        );
        let house = if session_full {
            format!("session {session:?} ({session_slots})")
        } else {
            format!("the supervisor ({})", limits.slots)
        };
        let advice = "Wait for one or stop one, or ask to queue";
        Err(ErrorCode::SlotsFull.with(format!("every slot of {house} is taken, by {}. {advice}", names.join(", "))))
    }

    /// Records that the task may go on without its caller, and has its keeper told.
    pub async fn hand_back(&mut self, id: &TaskId) -> Result<()> {
        if self.live.get(id).is_some_and(|live| !live.record.handed_back) {
            self.update(id, |record| record.handed_back = true).await?;
            crate::crash::point("handed-back");
            self.live[id].send(task::Message::HandBack(Box::new(|| ())));
        }
        Ok(())
    }

    pub async fn hand_back_and_reply(&mut self, id: TaskId, reply: Reply<Task>) {
        let task = match self.hand_back(&id).await {
            Ok(()) => self.find(id.to_string(), None).await.map(|found| found.task),
            Err(error) => Err(error),
        };
        match self.live.get(&id).filter(|live| live.actor.is_some() && task.is_ok()) {
            // Through the actor, so that the keeper knows before the caller does.
            Some(live) => live.send(task::Message::HandBack(Box::new(move || answer(reply, task)))),
            None => answer(reply, task),
        }
    }

    pub async fn caller_left(&mut self, id: &TaskId) {
        let Some(live) = self.live.get_mut(id) else { return };
        live.attached_callers = live.attached_callers.saturating_sub(1);
        if live.is_abandoned() {
            self.stop(vec![id.clone()], Cause::cancelled("its caller went away while attached")).await;
        }
    }
}
