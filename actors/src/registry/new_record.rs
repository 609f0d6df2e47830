//! A new task's record: its request, with every default filled in from the limits and its session.

use std::time::Duration;

use super::state::Registry;
use crate::log;
use crate::model::text::{self, MAX_NAME_CHARS};
use crate::model::{
    Error, HeartbeatRecord, LogOffsets, Overflow, ProcessIdentity, Record, Request, Result, Status, Stderr, StderrLog,
    Stream, TASK_ID_VARIABLE, Task, TaskConfig, TaskFolder, TaskId, Timestamp, WatchRecord, check_range,
};

const DEFAULT_NAME_CHARS: usize = 60;
const DEFAULT_NOTICE_CHARS: u32 = 2000;

impl Registry {
    pub fn new_record(&self, request: &Request, masked_command: Option<String>, attached: bool) -> Result<Record> {
        let (context, limits) = (&self.context, &self.context.limits);
        // A pooled task's launcher is checked by its node, once that has the request.
        let chosen = request.pool.is_none().then(|| context.launchers.choose(request)).transpose()?;
        let (launcher_name, launcher) = (chosen.map_or("pool", |(name, _)| name), chosen.map(|(_, launcher)| launcher));
        let outlives_supervisor = launcher.is_none_or(|launcher| launcher.outlives_supervisor());
        let can_survive = outlives_supervisor && context.lasting;
        if request.survive == Some(true) && !can_survive {
            return Err(Error::invalid(if outlives_supervisor {
                "survive: needs a folder that outlives the supervisor; give the builder one".into()
            } else {
                format!(
                    "survive: the {launcher_name} launcher's tasks end with the supervisor; use the keeper launcher"
                )
            }));
        }
        let settings = self.settings(request.session_name());
        let session_bytes = launcher.map_or(u64::MAX, |_| settings.session_bytes(limits).0);
        request.task_bytes.map(|size| check_range("task_bytes", size.0, 1, session_bytes)).transpose()?;
        let has_processes = launcher.is_some_and(|launcher| launcher.wires_streams() && !launcher.coordinates());
        let mut config = TaskConfig {
            no_holes: false,
            service: request.service,
            stop_signal: request.stop_signal,
            memory: request.memory_bytes.or(limits.task_memory).filter(|_| has_processes),
            max_processes: request.max_processes.or(limits.task_processes).filter(|_| has_processes),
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
        if config.overflow == Overflow::KeepTail && launcher.is_some() {
            config.no_holes = !log::can_keep_tail_with_holes(&context.folder, config.task_bytes)?;
        }
        let timeout = if request.service { limits.max_timeout } else { limits.timeout.min(limits.max_timeout) };
        let (id, command) = (TaskId::random(), request.command_line());
        let default_name = text::one_line(masked_command.as_ref().unwrap_or(&command), DEFAULT_NAME_CHARS);
        let cleaned = |given: &Option<String>| {
            let plain = log::clean_text(given.as_deref()?.replace('\r', " ").as_bytes());
            Some(text::one_line(&plain, MAX_NAME_CHARS)).filter(|line| !line.is_empty())
        };
        let log_path = |stream| launcher.map(|_| context.folder.log_of(&id, stream)).unwrap_or_default();
        let task = Task {
            log_path: log_path(Stream::Stdout),
            folder: launcher
                .is_some_and(|launcher| launcher.coordinates())
                .then(|| TaskFolder { path: context.folder.files_of(&id), bytes: 0 }),
            stderr: (config.stderr == Stderr::Separate)
                .then(|| StderrLog { log_path: log_path(Stream::Stderr), ..StderrLog::default() }),
            id,
            session: request.session_name().to_owned(),
            name: cleaned(&request.name).unwrap_or(default_name),
            description: cleaned(&request.description),
            command,
            masked_command,
            needs_input: None,
            pipe_status: None,
            cwd: request.folder(),
            status: Status::Queued,
            stopping: false,
            after: vec![],
            waiting_for: vec![],
            locks: request.locks.clone(),
            ports: vec![],
            reused_by: request.reused_by.clone(),
            older_task: None,
            restart: request.restart,
            attempt: 0,
            restart_at: None,
            previous_attempt: None,
            exit_code: None,
            signal: None,
            cause: None,
            blocked_by: None,
            reason: None,
            pid: None,
            created_at: Timestamp::now(),
            started_at: None,
            ended_at: None,
            deadline: None,
            timeout_secs: request.timeout_secs.unwrap_or(timeout.as_secs()),
            bytes: 0,
            first_offset: 0,
            overflow: config.overflow,
            pty: request.pty.is_some(),
            capture_complete: true,
            log_evicted: false,
            leftover_processes: 0,
            leftover_programs: vec![],
            usage: None,
            labels: request.labels.clone(),
            launcher: launcher_name.to_owned(),
            containment: None,
            pool: request.pool.clone(),
            node: None,
            unreachable: false,
            parent: request.parent.clone(),
            progress: None,
        };
        let watch = (!request.watch.is_empty())
            .then(|| WatchRecord { patterns: request.watch.clone(), ..WatchRecord::default() });
        let heartbeat = request.heartbeat_secs.map(|every_secs| HeartbeatRecord {
            every_secs,
            told_at: None,
            told_through: LogOffsets::default(),
        });
        let caller = request.env.get(TASK_ID_VARIABLE).map(|id| TaskId::stored(id.lossy().into_owned()));
        Ok(Record {
            caller: caller.filter(|id| self.tasks.contains_key(id)),
            canonical_cwd: None,
            earlier_listeners: vec![],
            heartbeat,
            prompt: Default::default(),
            shown: Default::default(),
            task,
            config,
            handed_back: !attached,
            boot_id: None,
            identity: ProcessIdentity::default(),
            restarts: None,
            slotless: launcher.is_some_and(|launcher| !launcher.takes_slot()),
            started_without_pid: false,
            first_failure: None,
            watch,
            relay: Default::default(),
        })
    }
}
