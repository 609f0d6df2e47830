// Written by clients/generate_types.py from the daemon's /openapi.json. Do not edit.

export const VERSION = "0.1.0";

export type BlockedKind = "slot" | "session_slot" | "lock" | "task" | "backoff" | "node" | "unknown";
export type CauseKind = "exit" | "signal" | "launch_failed" | "log_failed" | "coordinator_failed" |
  "internal_error" | "timeout" | "idle_timeout" | "output_limit" | "memory_limit" | "process_limit" |
  "dependency" | "stop" | "parent" | "caller_gone" | "session_closed" | "lease_expired" | "admission_off" |
  "shutdown" | "orphaned" | "supervisor_lost" | "keeper_lost" | "node_lost" | "reboot" | "unknown";
export type Containment = "subreaper" | "group";
export type Overflow = "stop" | "keep_tail";
export type Status = "queued" | "running" | "succeeded" | "failed" | "timed_out" | "cancelled" | "output_limit"
  | "skipped" | "lost";
export type RestartOn = "failure" | "always";
export type Stream = "stdout" | "stderr";
export type EventKind = "task.started" | "task.matched" | "task.needs_input" | "task.heartbeat" |
  "task.progressed" | "task.restarting" | "task.finished" | "reused_task.finished" | "turn.finished" |
  "delivery.test" | "unknown";
export type ErrorCode = "invalid_request" | "unauthorized" | "unknown_task" | "conflict" | "too_large" |
  "slots_full" | "queue_full" | "budget_exhausted" | "closed" | "overloaded" | "unreachable" | "storage";

/** What keeps a task from running now. It displays as a phrase, such as `a slot in session "ci", held by 1f0c…`. */
export interface BlockedBy {
  /** What it waits for. */
  kind: BlockedKind;
  /** The session whose slots are taken, the lock, or the pool whose nodes are busy. */
  name: string | null;
  /** The tasks in its way: the first 10 that hold a slot or the lock, or that it must run after. */
  tasks: string[];
}

/** The files that a task keeps beside its log. They count against the same budgets, and go when the log does. */
export interface TaskFolder {
  /** Their size. */
  bytes: number;
  /** Where they are. */
  path: string;
}

/** Shown while a task seems to wait for input. */
export interface NeedsInput {
  /** False if it has neither a terminal nor an open stdin, so that no input can be sent to it. */
  canAnswer: boolean;
  /** What it last showed, such as `Password:`. It may be empty. */
  prompt: string;
}

/** How an attempt ended. */
export interface Attempt {
  /** Why it ended, for programs. */
  cause?: CauseKind | null;
  /** When it ended. */
  endedAt: string;
  /** The command's exit code, if it is known to have exited. */
  exitCode: number | null;
  /** Why it did not succeed. */
  reason: string | null;
  /** The signal that ended the command. */
  signal: string | null;
  /** What the task's status would have been with no restart. */
  status: Status;
}

/** When to run a task's command again. It stays one task, with one log and one result. */
export interface Restart {
  /**
   * The pause before the first restart, up to a day. Each one after it is twice as long, up to 64 times this.
   * Default: 1.
   */
  backoffSecs: number;
  /** The most restarts, so one less than the most attempts. Default: 5. */
  max: number;
  /** Which endings lead to a restart. Default: `failure`. */
  on: RestartOn;
}

/** The second log of a task whose stderr is separate. */
export interface StderrLog {
  /** How much has been logged to it. */
  bytes: number;
  /** How much of that has been dropped from its front. */
  firstOffset: number;
  /** Its file. */
  logPath: string;
}

/** What a task's processes used. */
export interface Usage {
  /** User and system time, summed over all of them. */
  cpuSecs: number;
  /** While it runs: the memory of all of them together. A page that they share counts once. */
  memoryBytes?: number | null;
  /** The peak resident memory of the largest one. */
  peakMemoryBytes: number;
  /** While it runs: how many there are. */
  processes?: number | null;
}

/** A task as it was at the moment of a call. */
export interface TaskInfo {
  /** The tasks that must succeed before it starts. */
  after: string[];
  /** How many attempts have begun: 0 while it is queued, and more than 1 only with `restart`. */
  attempt: number;
  /** What keeps it from running now, if it is queued or between two attempts. */
  blockedBy?: BlockedBy | null;
  /** How much it has logged. A separate stderr has its own count. */
  bytes: number;
  /** False if some of its output is not in the log. */
  captureComplete: boolean;
  /** Why it ended, for programs. Null until then, and for a task that a release without this field finished. */
  cause?: CauseKind | null;
  /** Its shell line, or its arguments quoted as one. */
  command: string;
  /** How its processes are found. Null until its command has begun, and for a launcher of the host's own. */
  containment?: Containment | null;
  /** When it was accepted. */
  createdAt: string;
  /** The folder it runs in. */
  cwd: string;
  /** When it will be stopped. */
  deadline: string | null;
  /** What it is for. */
  description: string | null;
  /** When it ended. */
  endedAt: string | null;
  /** The command's exit code, if it is known to have exited. */
  exitCode: number | null;
  /** How much of that `keep_tail` has dropped from the log's front. */
  firstOffset: number;
  /** Its private folder, if a coordinator runs it. */
  folder: TaskFolder | null;
  /** Its id. */
  id: string;
  /** The request's labels. */
  labels: Record<string, string>;
  /** The launcher that runs it. */
  launcher: string;
  /** How many processes outlived the command and were stopped. */
  leftoverProcesses: number;
  /** The names of those processes' programs, at most 10. */
  leftoverPrograms: string[];
  /** The locks that it holds while it runs. */
  locks?: string[];
  /** True once the log has been removed to make room, or with its session. */
  logEvicted: boolean;
  /** The file with its raw output. */
  logPath: string;
  /** `command` with its secrets masked, if it has any. Events and MCP results show this in its place. */
  maskedCommand?: string | null;
  /** The name it was given, or the start of its command. */
  name: string;
  /** Set while it seems to wait for input. */
  needsInput?: NeedsInput | null;
  /** The node of that pool that has claimed it. Its `pid`, `cwd` and `logPath` are that node's. */
  node: string | null;
  /** If it was looked up by its name: the newest older task of that name that has not ended. */
  olderTask?: string | null;
  /** What happens when its log is full. */
  overflow: Overflow;
  /** The task whose coordinator started it, and with which it ends. */
  parent: string | null;
  /** The command's process id. */
  pid: number | null;
  /** The exit codes of the shell line's last pipeline, if one of them is a failure that `exitCode` hides. */
  pipeStatus?: number[] | null;
  /** The pool that it was submitted to. */
  pool: string | null;
  /** The TCP ports on which its processes listen now. Only a status, a list and a wait look for them. */
  ports?: number[];
  /** How the attempt ended that led to the latest backoff. */
  previousAttempt: Attempt | null;
  /** How far its coordinator has come, in one line. */
  progress: string | null;
  /** Whether it runs on a terminal. */
  pty: boolean;
  /** Why it did not succeed, in at most 500 characters. */
  reason: string | null;
  /** When its command is run again. */
  restart: Restart | null;
  /** When the next attempt begins. It is set only during a backoff. */
  restartAt: string | null;
  /** The sessions that have been given it by `reuse`. Each is told when it ends. */
  reusedBy?: string[];
  /** The session that owns it. */
  session: string;
  /** The signal that ended the command. */
  signal: string | null;
  /** When it got its slot. */
  startedAt: string | null;
  /** Where it is in its life. */
  status: Status;
  /** Its second log, if its stderr is separate. */
  stderr: StderrLog | null;
  /** True while a running task is on its way out. */
  stopping: boolean;
  /** The time it may run, from the start of each attempt. */
  timeoutSecs: number;
  /** True while nothing can be heard of it, as its node or NATS is silent. */
  unreachable: boolean;
  /**
   * What its processes used, in all attempts that have ended, which only the keeper measures. A status, a list
   * and a wait add what the running attempt has used.
   */
  usage: Usage | null;
  /** Those of them that it still waits for. */
  waitingFor: string[];
}

/** Lines of a task's log that are likely to say why it failed. */
export interface ErrorExcerpt {
  /** The number of its first line in the log, counted from 1. */
  line: number;
  /** Set if it is from the second log of a task whose stderr is separate. */
  stream?: Stream | null;
  /** Its lines, cleaned. */
  text: string;
}

/** What a start returns. */
export interface Started extends TaskInfo {
  /** If it did not succeed: the passages from before `output` that best explain why, in the log's order. */
  errors?: ErrorExcerpt[];
  /** Sentences about the request that its author should read. */
  hints: string[];
  /** The end of the output, after an attached start. */
  output?: string | null;
  /** The bytes of log before `output`, if there are any. */
  outputCut?: number | null;
  /** True if `reuse` found this task, so that nothing was started. */
  reused?: boolean;
}

/** A task with the end of its output: what a wait returns. */
export interface Result extends TaskInfo {
  /** If it did not succeed: the passages from before `output` that best explain why, in the log's order. */
  errors?: ErrorExcerpt[];
  /** Lines that matched a `watch` pattern, and that no `task.matched` event shows. */
  heldBack?: number;
  /** Sentences about how it ended that its author should read. */
  hints?: string[];
  /** After a wait for a port: who listens on it, if that is not this task. */
  listener?: string | null;
  /** The first line that matched the wait's pattern, cut to 500 characters around the match. */
  matched?: string | null;
  /** The last `noticeChars` characters of its output, cleaned. */
  output: string;
  /** The bytes of log before `output`, if there are any. */
  outputCut?: number | null;
  /** After a wait for a port: the one that was ready. */
  port?: number | null;
  /** Only after a wait for a pattern or a port: whether all that it waited for came about. */
  ready?: boolean | null;
  /** Output that the `watch` may have missed, as it was dropped, or the task ended, before its turn came. */
  unsearchedBytes?: number;
}

/** A view of a task's log. */
export interface Output {
  /** All that the task has logged. */
  bytes: number;
  /** False if some of the task's output is not in the log. */
  captureComplete: boolean;
  /** For the errors view: the passages that `text` shows. */
  errors?: ErrorExcerpt[];
  /** The offset of the first byte that is still on disk. */
  firstOffset: number;
  /** For a search: how many lines match. */
  matches?: number | null;
  /** For a search: how many of those are not in `text`. */
  matchesLeftOut?: number | null;
  /** The line to read or search on from, if there is more. */
  nextLine?: number | null;
  /** The offset to read on from. */
  nextOffset: number;
  /** True if secrets were looked for and masked. */
  redacted?: boolean;
  /** The task's status when the view was taken. */
  status: Status;
  /** Valid UTF-8, with escape sequences and control characters removed and redraws reduced to their last state. */
  text: string;
  /**
   * True if the view is cut, which a line in square brackets then says. For an offset view: if more can be read
   * already.
   */
  truncated: boolean;
}

/** A page of tasks. */
export interface TaskList {
  /** How many of those are not on this page. */
  omitted: number;
  /** How many tasks are running, in the session if the query names one. */
  running: number;
  /** The tasks, newest first. */
  tasks: TaskInfo[];
  /** How many match the query, on every page. */
  total: number;
}

/** An agent's turn that has ended. */
export interface Turn {
  /** How long it took. */
  durationSecs: number;
  /** Whether it ended in an error. */
  failed: boolean;
  /** How often it called a model, if the host knows. A successful turn with none is not told. */
  modelCalls: number | null;
  /** The agent's session. Default: `default`. */
  session?: string | null;
  /** What the turn did. It is cut at 2,000 characters. */
  summary: string;
}

/** Something that happened, as deliveries and the inbox tell it. */
export interface Event {
  /** If it did not succeed: the passages from before `output` that best explain why, in the log's order. */
  errors?: ErrorExcerpt[];
  /** Lines that matched a `watch` pattern, and that no `task.matched` event shows. */
  heldBack?: number;
  /** Sentences about how it ended that its author should read. */
  hints?: string[];
  /** Unique, and the same each time the event is sent. Receivers drop repeats by it. */
  id: string;
  /**
   * The end of the task's output, cleaned and with secrets masked. In a `task.matched` event, the matching
   * lines.
   */
  output?: string | null;
  /** The bytes of log before `output`, if there are any. */
  outputCut?: number | null;
  /** Its place among this supervisor's events. It only grows. */
  seq: number;
  /** The session it belongs to. */
  session: string;
  /** The task, in a `task.*` event. */
  task?: TaskInfo | null;
  /** When it was recorded. */
  time: string;
  /** The turn, in a `turn.finished` event. */
  turn?: Turn | null;
  /** What happened. */
  type: EventKind;
  /** Output that the `watch` may have missed, as it was dropped, or the task ended, before its turn came. */
  unsearchedBytes?: number;
}

/** A session's notices, as one block. */
export interface Inbox {
  /** What to acknowledge once the text is written out. Only a claim that took notices has one. */
  claim: string | null;
  /** How many older ones the text only counts. Their results stay readable. */
  folded: number;
  /** The newest 32 at most, oldest first. One task's matches are folded into one, and so are its heartbeats. */
  notices: Event[];
  /** All of them as text, fit to put before a model's next user message. Empty if there are none. */
  text: string;
  /** Only in a peek: the `seq` of each of `notices` that would wake a waiting reader now. */
  waking?: number[];
}

/** A terminal, by its size. */
export interface PtyOptions {
  /** Its width, from 1 to 10,000. Default: 80. */
  cols?: number;
  /** Its height, from 1 to 10,000. Default: 24. */
  rows?: number;
}

/** Runs the command again when it ends. Each attempt has the whole timeout. Default: never. */
export interface RestartOptions {
  /**
   * The pause before the first restart, up to a day. Each one after it is twice as long, up to 64 times this.
   * Default: 1.
   */
  backoffSecs?: number;
  /** The most restarts, so one less than the most attempts. Default: 5. */
  max?: number;
  /** Which endings lead to a restart. Default: `failure`. */
  on?: RestartOn;
}

/** Its input. Default: none, or with `pty` an open one. */
export interface StdinOptions {
  /** Whether more can be sent later. If not, the input ends after `text`. */
  keepOpen?: boolean;
  /** What it reads first, up to 1 MiB. */
  text?: string | Uint8Array;
}

/** The options of `POST /v1/tasks`. */
export interface RunOptions {
  /**
   * Up to 1,000 tasks that must succeed first, each by id, prefix or name in the session. If one ends
   * otherwise, this one is `skipped`. It implies `queue`.
   */
  after?: readonly string[];
  /** The folder to run in. Default: the caller's. */
  cwd?: string | Uint8Array;
  /** What it is for. */
  description?: string;
  /** Variables to set on top of the caller's. One with no value is left out. */
  env?: Record<string, string | Uint8Array | undefined>;
  /** The time between SIGTERM and SIGKILL, up to an hour. Default: the supervisor's `grace`. */
  graceSecs?: number;
  /** Raises `task.heartbeat`, with its new output, this often while it runs: at least 60. Default: never. */
  heartbeatSecs?: number;
  /** A start that repeats a key in its session returns the first task, and starts nothing. */
  idempotencyKey?: string;
  /** How long it may go without output before it is stopped, as `timed_out`. Default: no limit. */
  idleTimeoutSecs?: number;
  /** Up to 64 labels of the caller's own, of 1 KiB each. */
  labels?: Record<string, string>;
  /** `direct`, `keeper`, `tmux` or a host's own. Default: `keeper` where there is one. */
  launcher?: string;
  /** What to do with processes that outlive the command. Default: `stop`. */
  leftovers?: "stop" | "wait" | "leave";
  /** Up to 16 names, shared by all sessions. Tasks that name the same one take turns. It implies `queue`. */
  locks?: readonly string[];
  /** The most processes that it may have at once. Default: the supervisor's `task_processes`. */
  maxProcesses?: number;
  /** The most memory that all its processes may use together. Default: the supervisor's `task_memory`. */
  memoryBytes?: number;
  /** A name to find it by. Default: the start of the command. */
  name?: string;
  /** The command's nice value, from -20 to 19. Default: the caller's on the Unix socket, else the supervisor's. */
  nice?: number;
  /** How many characters of output its notice carries, up to 50,000. Default: 2,000. */
  noticeChars?: number;
  /** False keeps the task out of the inbox and the push deliveries. Default: true. */
  notify?: boolean;
  /** What to do when its log is full. Default: `stop`. */
  overflow?: Overflow;
  /** Runs it on a worker of this pool of the daemon's fleet. It then always queues, and `cwd` is the worker's. */
  pool?: string;
  /** Runs it on a terminal. In JSON: true, or the terminal's size. */
  pty?: boolean | PtyOptions;
  /** With no free slot: wait for one if true, else be refused. */
  queue?: boolean;
  /** Runs the command again when it ends. Each attempt has the whole timeout. Default: never. */
  restart?: RestartOptions;
  /** Returns the unfinished task with the same command and folder, of any session, if there is one. */
  reuse?: boolean;
  /**
   * For a server or a watcher: the defaults become the longest timeout, `keep_tail`, and a stdin that stays
   * open.
   */
  service?: boolean;
  /** The soft limits of each of its processes, where null is no limit. Default: as for `nice`. */
  softLimits?: Record<string, number | null>;
  /** Where its stderr goes. Default: `merged`. */
  stderr?: "merged" | "separate";
  /** Its input. Default: none, or with `pty` an open one. */
  stdin?: StdinOptions;
  /** The signal that a stop sends first. Default: `TERM`. */
  stopSignal?: string;
  /** Whether it outlives the supervisor. Default: true wherever that is possible. */
  survive?: boolean;
  /** The limit of its log, up to the session's `session_bytes`. Default: the session's `taskBytes`. */
  taskBytes?: number;
  /** How long it may run, from its start. Default: the supervisor's `timeout`. */
  timeoutSecs?: number;
  /** The command's file mode mask. Default: the caller's. */
  umask?: number;
  /** False keeps its notice for the next turn, so that it wakes no waiting reader. Default: true. */
  wake?: boolean;
  /** Up to 16 regular expressions. Lines of output that match one raise `task.matched`, at most once in 10 s. */
  watch?: readonly string[];
}

/** The options of `POST /v1/tasks/{id}/wait`. */
export interface WaitOptions {
  /** Whether returning the result takes the task's notice out of the inbox. Default: true. */
  consume?: boolean;
  /** The port must also answer a GET of this path with 2xx or 3xx. With no `port`, it implies `any`. */
  http?: string;
  /** The byte of the log at which the search for `pattern` begins. Default: 0. */
  offset?: number;
  /** Return as soon as a line of the task's output, past or future, matches this regular expression. */
  pattern?: string;
  /**
   * Return as soon as this TCP port accepts a connection on loopback, or with `any` the first that the task
   * opens. A listener that is another task's, or was there before the task, does not count. With a `pattern`,
   * both must hold.
   */
  port?: number | "any";
  /** The same for a separate stderr. Default: 0. */
  stderrOffset?: number;
  /** When this runs out, the task is returned as it is. 0 returns it now. Default: no limit. */
  timeoutSecs?: number;
  /** Also return as soon as the task waits for input, at a prompt that no earlier wait has consumed. */
  untilInput?: boolean;
}

/** The options of `GET /v1/tasks/{id}/output`. */
export interface LogsOptions {
  /** How many lines to show before and after each match, up to 100. */
  context?: number;
  /** Reads or searches onward from this line, counted from 1. Go on from the reply's `nextLine`. */
  fromLine?: number;
  /** How many lines to read from `fromLine`, or else how many the tail has. */
  lines?: number;
  /** The view's size, up to 1 MiB. */
  maxBytes?: number;
  /** Reads onward from this byte. Go on from the reply's `nextOffset`. */
  offset?: number;
  /** The regular expression that `view=grep` searches each line for. */
  pattern?: string;
  /** Whether to mask secrets. `auto` does unless the configuration has `redact = false`. Default: `false`. */
  redact?: boolean | "auto";
  /** Which log, of a task whose stderr is separate. */
  stream?: Stream;
  /** Default: `tail`, unless `offset`, `fromLine` or `pattern` is given. */
  view?: "tail" | "ends" | "errors" | "grep" | "screen";
}

/** The options of `GET /v1/tasks`. */
export interface ListOptions {
  /** Only tasks older than the one with this id: the last of the page before. */
  before?: string;
  /** Only tasks with this label: `KEY=VALUE`, or `KEY` for any value. */
  label?: string;
  /** At most this many, up to 1,000. */
  limit?: number;
  /** Where a task is in its life. All but `Queued` and `Running` are final, and never change. */
  status?: Status;
  /**
   * Only tasks that have not ended, or whose notice is still in the inbox. A parent's notice covers its
   * children.
   */
  untold?: boolean;
}

/** The options of `POST /v1/sessions/{name}/inbox/claim`. */
export interface ClaimOptions {
  /** How long the reader has to acknowledge, up to an hour, before the notices are offered again. Default: 30. */
  leaseSecs?: number;
  /** The same limit, in bytes of UTF-8. */
  maxBytes?: number;
  /** The most characters in `text`, at least 200. Output is shortened before any notice is folded. */
  maxChars?: number;
  /** Take only the oldest notice, for a reader that handles them one at a time. */
  oldestOnly?: boolean;
  /** How long to wait for a notice that may wake the reader. Default: 0, which takes whatever is there. */
  waitSecs?: number;
  /** Take nothing unless a notice that may wake the reader is there. A claim that waits always does so. */
  wakeOnly?: boolean;
}
