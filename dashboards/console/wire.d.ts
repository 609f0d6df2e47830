// What the daemon sends, as far as the page reads it. Times are RFC 3339.

export interface WireTask {
  id: string;
  session: string;
  name: string;
  description: string | null;
  command: string;
  cwd: string;
  status: string;
  stopping: boolean;
  exit_code: number | null;
  signal: string | null;
  cause: string | null;
  reason: string | null;
  pid: number | null;
  created_at: string;
  started_at: string | null;
  ended_at: string | null;
  deadline: string | null;
  bytes: number;
  first_offset: number;
  stderr: { bytes: number; first_offset: number } | null;
  log_evicted: boolean;
  usage: Usage | null;
  labels: Record<string, string>;
  after: string[];
  waiting_for: string[];
  locks: string[];
  blocked_by: { kind: string; name: string | null; tasks: string[] } | null;
  needs_input: { prompt: string; can_answer: boolean } | null;
  restart: { max: number } | null;
  attempt: number;
  restart_at: string | null;
  previous_attempt: { status: string; reason: string | null } | null;
  parent: string | null;
  progress: string | null;
  pool: string | null;
  node: string | null;
  unreachable: boolean;
}

export interface Usage {
  cpu_secs: number;
  peak_memory_bytes: number;
  memory_bytes?: number;
  processes?: number;
}

/** An item of `api/usage`. */
export interface Measurement {
  id: string;
  usage: Usage | null;
  ports: number[];
  memory_limit: number | null;
}

/** The reply of `api/tasks/{id}/output`. */
export interface Output {
  text: string;
  truncated: boolean;
  first_offset: number;
  next_line?: number;
  matches?: number;
  matches_left_out?: number;
  errors?: { line: number; text: string }[];
}

export interface Session {
  name: string;
  slots: number;
  running: number;
  queued: number;
  log_bytes: number;
  session_bytes: number;
}

export interface Delivery {
  name: string;
  state: string;
  backlog: number;
  delivered: number;
  given_up: number;
  last_error: string | null;
}

export interface Figures {
  total: number;
  sessions: Session[];
  deliveries: Delivery[];
  admission: boolean;
  slots: number;
  queue: number;
  total_bytes: number;
}

/** A line of `api/overview`. The first of a connection has every task. */
export interface OverviewUpdate extends Figures {
  now: string;
  changed: WireTask[];
  gone: string[];
}

/** A number is one of the sixteen named colours. */
export type Colour = number | [red: number, green: number, blue: number];

export interface Span {
  text: string;
  fg?: Colour;
  bg?: Colour;
  effects?: string[];
}

/** A line of `api/tasks/{id}/log`. */
export type LogFrame = { type: "lines"; gap: boolean; lines: Span[][]; open: Span[]; end: number } | { type: "end" };
