import type { ErrorCode } from "./types.ts";

/** Any failure of a call. A task that fails is a result, not an error. */
export class TaskwardError extends Error {
  /** The daemon's code, or one of the client's two. A newer daemon may have more. */
  readonly code: ErrorCode | "no_daemon" | "connection_lost";

  constructor(code: TaskwardError["code"], message: string, options?: ErrorOptions) {
    super(message, options);
    this.name = new.target.name;
    this.code = code;
  }
}

/** An option is wrong, or the request is too large. */
export class InvalidRequestError extends TaskwardError {}

/** No task has that id, prefix or name. */
export class UnknownTaskError extends TaskwardError {}

/** The call does not fit the task's state, as in sending input to one that has ended. */
export class ConflictError extends TaskwardError {}

/** There is no slot, place in the queue or log budget for another task. */
export class NoRoomError extends TaskwardError {}

/** No daemon answers, and none can or may be started. */
export class DaemonError extends TaskwardError {
  constructor(message: string, options?: ErrorOptions) {
    super("no_daemon", message, options);
  }
}

/** The daemon went away during a call, which may or may not have taken effect. */
export class ConnectionLostError extends TaskwardError {
  constructor(options?: ErrorOptions) {
    super("connection_lost", "the daemon went away before it had replied; check whether the call took effect", options);
  }
}

const CLASSES: Partial<Record<ErrorCode, typeof TaskwardError>> = {
  invalid_request: InvalidRequestError,
  too_large: InvalidRequestError,
  unknown_task: UnknownTaskError,
  conflict: ConflictError,
  slots_full: NoRoomError,
  queue_full: NoRoomError,
  budget_exhausted: NoRoomError,
};

export function refusal(code: ErrorCode, message: string): TaskwardError {
  return new (CLASSES[code] ?? TaskwardError)(code, message);
}

export function hasCode(error: unknown, code: TaskwardError["code"]): boolean {
  return error instanceof TaskwardError && error.code === code;
}
