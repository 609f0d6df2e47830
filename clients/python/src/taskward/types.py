"""Written by clients/generate_types.py from the daemon's /openapi.json. Do not edit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from os import PathLike
from typing import Literal, TypedDict

VERSION = "0.1.0"

BlockedKind = Literal[
    "slot", "session_slot", "lock", "task", "backoff", "node", "unknown"
]
CauseKind = Literal[
    "exit", "signal", "launch_failed", "log_failed", "coordinator_failed", "internal_error", "timeout",
    "idle_timeout", "output_limit", "memory_limit", "process_limit", "dependency", "stop", "parent",
    "caller_gone", "session_closed", "lease_expired", "admission_off", "shutdown", "orphaned",
    "supervisor_lost", "keeper_lost", "node_lost", "reboot", "unknown"
]
Containment = Literal[
    "subreaper", "group"
]
Overflow = Literal[
    "stop", "keep_tail"
]
Status = Literal[
    "queued", "running", "succeeded", "failed", "timed_out", "cancelled", "output_limit", "skipped", "lost"
]
RestartOn = Literal[
    "failure", "always"
]
Stream = Literal[
    "stdout", "stderr"
]
EventKind = Literal[
    "task.started", "task.matched", "task.needs_input", "task.heartbeat", "task.progressed", "task.restarting",
    "task.finished", "reused_task.finished", "turn.finished", "delivery.test", "unknown"
]
ErrorCode = Literal[
    "invalid_request", "unauthorized", "unknown_task", "conflict", "too_large", "slots_full", "queue_full",
    "budget_exhausted", "closed", "overloaded", "unreachable", "storage"
]


@dataclass(frozen=True, kw_only=True)
class BlockedBy:
    """What keeps a task from running now. It displays as a phrase, such as `a slot in session "ci", held by
    1f0c…`."""

    kind: BlockedKind
    """What it waits for."""
    name: str | None
    """The session whose slots are taken, the lock, or the pool whose nodes are busy."""
    tasks: list[str]
    """The tasks in its way: the first 10 that hold a slot or the lock, or that it must run after."""


@dataclass(frozen=True, kw_only=True)
class TaskFolder:
    """The files that a task keeps beside its log. They count against the same budgets, and go when the log
    does."""

    bytes: int
    """Their size."""
    path: str
    """Where they are."""


@dataclass(frozen=True, kw_only=True)
class NeedsInput:
    """Shown while a task seems to wait for input."""

    can_answer: bool
    """False if it has neither a terminal nor an open stdin, so that no input can be sent to it."""
    prompt: str
    """What it last showed, such as `Password:`. It may be empty."""


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """How an attempt ended."""

    cause: CauseKind | None = None
    """Why it ended, for programs."""
    ended_at: datetime
    """When it ended."""
    exit_code: int | None
    """The command's exit code, if it is known to have exited."""
    reason: str | None
    """Why it did not succeed."""
    signal: str | None
    """The signal that ended the command."""
    status: Status
    """What the task's status would have been with no restart."""


@dataclass(frozen=True, kw_only=True)
class Restart:
    """When to run a task's command again. It stays one task, with one log and one result."""

    backoff_secs: float
    """The pause before the first restart, up to a day. Each one after it is twice as long, up to 64 times this.
    Default: 1."""
    max: int
    """The most restarts, so one less than the most attempts. Default: 5."""
    on: RestartOn
    """Which endings lead to a restart. Default: `failure`."""


@dataclass(frozen=True, kw_only=True)
class StderrLog:
    """The second log of a task whose stderr is separate."""

    bytes: int
    """How much has been logged to it."""
    first_offset: int
    """How much of that has been dropped from its front."""
    log_path: str
    """Its file."""


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What a task's processes used."""

    cpu_secs: float
    """User and system time, summed over all of them."""
    memory_bytes: int | None = None
    """While it runs: the memory of all of them together. A page that they share counts once."""
    peak_memory_bytes: int
    """The peak resident memory of the largest one."""
    processes: int | None = None
    """While it runs: how many there are."""


@dataclass(frozen=True, kw_only=True)
class TaskInfo:
    """A task as it was at the moment of a call."""

    after: list[str]
    """The tasks that must succeed before it starts."""
    attempt: int
    """How many attempts have begun: 0 while it is queued, and more than 1 only with `restart`."""
    blocked_by: BlockedBy | None = None
    """What keeps it from running now, if it is queued or between two attempts."""
    bytes: int
    """How much it has logged. A separate stderr has its own count."""
    capture_complete: bool
    """False if some of its output is not in the log."""
    cause: CauseKind | None = None
    """Why it ended, for programs. `None` until then, and for a task that a release without this field
    finished."""
    command: str
    """Its shell line, or its arguments quoted as one."""
    containment: Containment | None = None
    """How its processes are found. `None` until its command has begun, and for a launcher of the host's own."""
    created_at: datetime
    """When it was accepted."""
    cwd: str
    """The folder it runs in."""
    deadline: datetime | None
    """When it will be stopped."""
    description: str | None
    """What it is for."""
    ended_at: datetime | None
    """When it ended."""
    exit_code: int | None
    """The command's exit code, if it is known to have exited."""
    first_offset: int
    """How much of that `keep_tail` has dropped from the log's front."""
    folder: TaskFolder | None
    """Its private folder, if a coordinator runs it."""
    id: str
    """Its id."""
    labels: dict[str, str]
    """The request's labels."""
    launcher: str
    """The launcher that runs it."""
    leftover_processes: int
    """How many processes outlived the command and were stopped."""
    leftover_programs: list[str]
    """The names of those processes' programs, at most 10."""
    locks: list[str] = field(default_factory=list)
    """The locks that it holds while it runs."""
    log_evicted: bool
    """True once the log has been removed to make room, or with its session."""
    log_path: str
    """The file with its raw output."""
    masked_command: str | None = None
    """`command` with its secrets masked, if it has any. Events and MCP results show this in its place."""
    name: str
    """The name it was given, or the start of its command."""
    needs_input: NeedsInput | None = None
    """Set while it seems to wait for input."""
    node: str | None
    """The node of that pool that has claimed it. Its `pid`, `cwd` and `log_path` are that node's."""
    older_task: str | None = None
    """If it was looked up by its name: the newest older task of that name that has not ended."""
    overflow: Overflow
    """What happens when its log is full."""
    parent: str | None
    """The task whose coordinator started it, and with which it ends."""
    pid: int | None
    """The command's process id."""
    pipe_status: list[int] | None = None
    """The exit codes of the shell line's last pipeline, if one of them is a failure that `exit_code` hides."""
    pool: str | None
    """The pool that it was submitted to."""
    ports: list[int] = field(default_factory=list)
    """The TCP ports on which its processes listen now. Only a status, a list and a wait look for them."""
    previous_attempt: Attempt | None
    """How the attempt ended that led to the latest backoff."""
    progress: str | None
    """How far its coordinator has come, in one line."""
    pty: bool
    """Whether it runs on a terminal."""
    reason: str | None
    """Why it did not succeed, in at most 500 characters."""
    restart: Restart | None
    """When its command is run again."""
    restart_at: datetime | None
    """When the next attempt begins. It is set only during a backoff."""
    reused_by: list[str] = field(default_factory=list)
    """The sessions that have been given it by `reuse`. Each is told when it ends."""
    session: str
    """The session that owns it."""
    signal: str | None
    """The signal that ended the command."""
    started_at: datetime | None
    """When it got its slot."""
    status: Status
    """Where it is in its life."""
    stderr: StderrLog | None
    """Its second log, if its stderr is separate."""
    stopping: bool
    """True while a running task is on its way out."""
    timeout_secs: int
    """The time it may run, from the start of each attempt."""
    unreachable: bool
    """True while nothing can be heard of it, as its node or NATS is silent."""
    usage: Usage | None
    """What its processes used, in all attempts that have ended, which only the keeper measures. A status, a
    list and a wait add what the running attempt has used."""
    waiting_for: list[str]
    """Those of them that it still waits for."""


@dataclass(frozen=True, kw_only=True)
class ErrorExcerpt:
    """Lines of a task's log that are likely to say why it failed."""

    line: int
    """The number of its first line in the log, counted from 1."""
    stream: Stream | None = None
    """Set if it is from the second log of a task whose stderr is separate."""
    text: str
    """Its lines, cleaned."""


@dataclass(frozen=True, kw_only=True)
class Started(TaskInfo):
    """What a start returns."""

    errors: list[ErrorExcerpt] = field(default_factory=list)
    """If it did not succeed: the passages from before `output` that best explain why, in the log's order."""
    hints: list[str]
    """Sentences about the request that its author should read."""
    output: str | None = None
    """The end of the output, after an attached start."""
    output_cut: int | None = None
    """The bytes of log before `output`, if there are any."""
    reused: bool = False
    """True if `reuse` found this task, so that nothing was started."""


@dataclass(frozen=True, kw_only=True)
class Result(TaskInfo):
    """A task with the end of its output: what a wait returns."""

    errors: list[ErrorExcerpt] = field(default_factory=list)
    """If it did not succeed: the passages from before `output` that best explain why, in the log's order."""
    held_back: int | None = None
    """Lines that matched a `watch` pattern, and that no `task.matched` event shows."""
    hints: list[str] = field(default_factory=list)
    """Sentences about how it ended that its author should read."""
    listener: str | None = None
    """After a wait for a port: who listens on it, if that is not this task."""
    matched: str | None = None
    """The first line that matched the wait's pattern, cut to 500 characters around the match."""
    output: str
    """The last `notice_chars` characters of its output, cleaned."""
    output_cut: int | None = None
    """The bytes of log before `output`, if there are any."""
    port: int | None = None
    """After a wait for a port: the one that was ready."""
    ready: bool | None = None
    """Only after a wait for a pattern or a port: whether all that it waited for came about."""
    unsearched_bytes: int | None = None
    """Output that the `watch` may have missed, as it was dropped, or the task ended, before its turn came."""


@dataclass(frozen=True, kw_only=True)
class Output:
    """A view of a task's log."""

    bytes: int
    """All that the task has logged."""
    capture_complete: bool
    """False if some of the task's output is not in the log."""
    errors: list[ErrorExcerpt] = field(default_factory=list)
    """For the errors view: the passages that `text` shows."""
    first_offset: int
    """The offset of the first byte that is still on disk."""
    matches: int | None = None
    """For a search: how many lines match."""
    matches_left_out: int | None = None
    """For a search: how many of those are not in `text`."""
    next_line: int | None = None
    """The line to read or search on from, if there is more."""
    next_offset: int
    """The offset to read on from."""
    redacted: bool = False
    """True if secrets were looked for and masked."""
    status: Status
    """The task's status when the view was taken."""
    text: str
    """Valid UTF-8, with escape sequences and control characters removed and redraws reduced to their last
    state."""
    truncated: bool
    """True if the view is cut, which a line in square brackets then says. For an offset view: if more can be
    read already."""


@dataclass(frozen=True, kw_only=True)
class TaskList:
    """A page of tasks."""

    omitted: int
    """How many of those are not on this page."""
    running: int
    """How many tasks are running, in the session if the query names one."""
    tasks: list[TaskInfo]
    """The tasks, newest first."""
    total: int
    """How many match the query, on every page."""


@dataclass(frozen=True, kw_only=True)
class Turn:
    """An agent's turn that has ended."""

    duration_secs: float
    """How long it took."""
    failed: bool
    """Whether it ended in an error."""
    model_calls: int | None
    """How often it called a model, if the host knows. A successful turn with none is not told."""
    session: str | None = None
    """The agent's session. Default: `default`."""
    summary: str
    """What the turn did. It is cut at 2,000 characters."""


@dataclass(frozen=True, kw_only=True)
class Event:
    """Something that happened, as deliveries and the inbox tell it."""

    errors: list[ErrorExcerpt] = field(default_factory=list)
    """If it did not succeed: the passages from before `output` that best explain why, in the log's order."""
    held_back: int | None = None
    """Lines that matched a `watch` pattern, and that no `task.matched` event shows."""
    hints: list[str] = field(default_factory=list)
    """Sentences about how it ended that its author should read."""
    id: str
    """Unique, and the same each time the event is sent. Receivers drop repeats by it."""
    output: str | None = None
    """The end of the task's output, cleaned and with secrets masked. In a `task.matched` event, the matching
    lines."""
    output_cut: int | None = None
    """The bytes of log before `output`, if there are any."""
    seq: int
    """Its place among this supervisor's events. It only grows."""
    session: str
    """The session it belongs to."""
    task: TaskInfo | None = None
    """The task, in a `task.*` event."""
    time: datetime
    """When it was recorded."""
    turn: Turn | None = None
    """The turn, in a `turn.finished` event."""
    type: EventKind
    """What happened."""
    unsearched_bytes: int | None = None
    """Output that the `watch` may have missed, as it was dropped, or the task ended, before its turn came."""


@dataclass(frozen=True, kw_only=True)
class Inbox:
    """A session's notices, as one block."""

    claim: str | None
    """What to acknowledge once the text is written out. Only a claim that took notices has one."""
    folded: int
    """How many older ones the text only counts. Their results stay readable."""
    notices: list[Event]
    """The newest 32 at most, oldest first. One task's matches are folded into one, and so are its
    heartbeats."""
    text: str
    """All of them as text, fit to put before a model's next user message. Empty if there are none."""
    waking: list[int] = field(default_factory=list)
    """Only in a peek: the `seq` of each of `notices` that would wake a waiting reader now."""


class PtyOptions(TypedDict, total=False):
    """A terminal, by its size."""

    cols: int | None
    """Its width, from 1 to 10,000. Default: 80."""
    rows: int | None
    """Its height, from 1 to 10,000. Default: 24."""


class RestartOptions(TypedDict, total=False):
    """Runs the command again when it ends. Each attempt has the whole timeout. Default: never."""

    backoff_secs: float | None
    """The pause before the first restart, up to a day. Each one after it is twice as long, up to 64 times this.
    Default: 1."""
    max: int | None
    """The most restarts, so one less than the most attempts. Default: 5."""
    on: RestartOn | None
    """Which endings lead to a restart. Default: `failure`."""


class StdinOptions(TypedDict, total=False):
    """Its input. Default: none, or with `pty` an open one."""

    keep_open: bool | None
    """Whether more can be sent later. If not, the input ends after `text`."""
    text: str | bytes | None
    """What it reads first, up to 1 MiB."""


class RunOptions(TypedDict, total=False):
    """The options of `POST /v1/tasks`."""

    after: list[str] | None
    """Up to 1,000 tasks that must succeed first, each by id, prefix or name in the session. If one ends
    otherwise, this one is `skipped`. It implies `queue`."""
    cwd: str | bytes | PathLike[str] | None
    """The folder to run in. Default: the caller's."""
    description: str | None
    """What it is for."""
    env: Mapping[str, str | bytes | None] | None
    """Variables to set on top of the caller's. One with no value is left out."""
    grace_secs: int | None
    """The time between SIGTERM and SIGKILL, up to an hour. Default: the supervisor's `grace`."""
    heartbeat_secs: int | None
    """Raises `task.heartbeat`, with its new output, this often while it runs: at least 60. Default: never."""
    idempotency_key: str | None
    """A start that repeats a key in its session returns the first task, and starts nothing."""
    idle_timeout_secs: int | None
    """How long it may go without output before it is stopped, as `timed_out`. Default: no limit."""
    labels: Mapping[str, str] | None
    """Up to 64 labels of the caller's own, of 1 KiB each."""
    launcher: str | None
    """`direct`, `keeper`, `tmux` or a host's own. Default: `keeper` where there is one."""
    leftovers: Literal["stop", "wait", "leave"] | None
    """What to do with processes that outlive the command. Default: `stop`."""
    locks: list[str] | None
    """Up to 16 names, shared by all sessions. Tasks that name the same one take turns. It implies `queue`."""
    max_processes: int | None
    """The most processes that it may have at once. Default: the supervisor's `task_processes`."""
    memory_bytes: int | None
    """The most memory that all its processes may use together. Default: the supervisor's `task_memory`."""
    name: str | None
    """A name to find it by. Default: the start of the command."""
    nice: int | None
    """The command's nice value, from -20 to 19. Default: the caller's on the Unix socket, else the
    supervisor's."""
    notice_chars: int | None
    """How many characters of output its notice carries, up to 50,000. Default: 2,000."""
    notify: bool | None
    """False keeps the task out of the inbox and the push deliveries. Default: true."""
    overflow: Overflow | None
    """What to do when its log is full. Default: `stop`."""
    pool: str | None
    """Runs it on a worker of this pool of the daemon's fleet. It then always queues, and `cwd` is the
    worker's."""
    pty: bool | PtyOptions | None
    """Runs it on a terminal. In JSON: true, or the terminal's size."""
    queue: bool | None
    """With no free slot: wait for one if true, else be refused."""
    restart: RestartOptions | None
    """Runs the command again when it ends. Each attempt has the whole timeout. Default: never."""
    reuse: bool | None
    """Returns the unfinished task with the same command and folder, of any session, if there is one."""
    service: bool | None
    """For a server or a watcher: the defaults become the longest timeout, `keep_tail`, and a stdin that stays
    open."""
    soft_limits: Mapping[str, int | None] | None
    """The soft limits of each of its processes, where null is no limit. Default: as for `nice`."""
    stderr: Literal["merged", "separate"] | None
    """Where its stderr goes. Default: `merged`."""
    stdin: StdinOptions | None
    """Its input. Default: none, or with `pty` an open one."""
    stop_signal: str | None
    """The signal that a stop sends first. Default: `TERM`."""
    survive: bool | None
    """Whether it outlives the supervisor. Default: true wherever that is possible."""
    task_bytes: int | None
    """The limit of its log, up to the session's `session_bytes`. Default: the session's `task_bytes`."""
    timeout_secs: int | None
    """How long it may run, from its start. Default: the supervisor's `timeout`."""
    umask: int | None
    """The command's file mode mask. Default: the caller's."""
    wake: bool | None
    """False keeps its notice for the next turn, so that it wakes no waiting reader. Default: true."""
    watch: list[str] | None
    """Up to 16 regular expressions. Lines of output that match one raise `task.matched`, at most once in 10
    s."""


class WaitOptions(TypedDict, total=False):
    """The options of `POST /v1/tasks/{id}/wait`."""

    consume: bool | None
    """Whether returning the result takes the task's notice out of the inbox. Default: true."""
    http: str | None
    """The port must also answer a GET of this path with 2xx or 3xx. With no `port`, it implies `any`."""
    offset: int | None
    """The byte of the log at which the search for `pattern` begins. Default: 0."""
    pattern: str | None
    """Return as soon as a line of the task's output, past or future, matches this regular expression."""
    port: int | Literal["any"] | None
    """Return as soon as this TCP port accepts a connection on loopback, or with `any` the first that the task
    opens. A listener that is another task's, or was there before the task, does not count. With a `pattern`,
    both must hold."""
    stderr_offset: int | None
    """The same for a separate stderr. Default: 0."""
    timeout_secs: float | None
    """When this runs out, the task is returned as it is. 0 returns it now. Default: no limit."""
    until_input: bool | None
    """Also return as soon as the task waits for input, at a prompt that no earlier wait has consumed."""


class LogsOptions(TypedDict, total=False):
    """The options of `GET /v1/tasks/{id}/output`."""

    context: int | None
    """How many lines to show before and after each match, up to 100."""
    from_line: int | None
    """Reads or searches onward from this line, counted from 1. Go on from the reply's `next_line`."""
    lines: int | None
    """How many lines to read from `from_line`, or else how many the tail has."""
    max_bytes: int | None
    """The view's size, up to 1 MiB."""
    offset: int | None
    """Reads onward from this byte. Go on from the reply's `next_offset`."""
    pattern: str | None
    """The regular expression that `view=grep` searches each line for."""
    redact: bool | Literal["auto"] | None
    """Whether to mask secrets. `auto` does unless the configuration has `redact = false`. Default: `false`."""
    stream: Stream | None
    """Which log, of a task whose stderr is separate."""
    view: Literal["tail", "ends", "errors", "grep", "screen"] | None
    """Default: `tail`, unless `offset`, `from_line` or `pattern` is given."""


class ListOptions(TypedDict, total=False):
    """The options of `GET /v1/tasks`."""

    before: str | None
    """Only tasks older than the one with this id: the last of the page before."""
    label: str | None
    """Only tasks with this label: `KEY=VALUE`, or `KEY` for any value."""
    limit: int | None
    """At most this many, up to 1,000."""
    status: Status | None
    """Where a task is in its life. All but `Queued` and `Running` are final, and never change."""
    untold: bool | None
    """Only tasks that have not ended, or whose notice is still in the inbox. A parent's notice covers its
    children."""


class ClaimOptions(TypedDict, total=False):
    """The options of `POST /v1/sessions/{name}/inbox/claim`."""

    lease_secs: int | None
    """How long the reader has to acknowledge, up to an hour, before the notices are offered again. Default:
    30."""
    max_bytes: int | None
    """The same limit, in bytes of UTF-8."""
    max_chars: int | None
    """The most characters in `text`, at least 200. Output is shortened before any notice is folded."""
    oldest_only: bool | None
    """Take only the oldest notice, for a reader that handles them one at a time."""
    wait_secs: int | None
    """How long to wait for a notice that may wake the reader. Default: 0, which takes whatever is there."""
    wake_only: bool | None
    """Take nothing unless a notice that may wake the reader is there. A claim that waits always does so."""
