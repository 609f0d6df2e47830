import { randomUUID } from "node:crypto";
import { type Abortable, type Connection, countdown, pause, taskPath } from "./connection.ts";
import { ConnectionLostError, refusal } from "./errors.ts";
import { readPieces } from "./http.ts";
import type { LogsOptions, Output, Result, Started, Stream, TaskInfo, WaitOptions } from "./types.ts";

/** After this many replies in a row with none of the bytes that are due, the fault is the log's and not a crash. */
const MAX_EMPTY_REPLIES = 6;

export interface StreamOptions extends Abortable {
  /** The byte of the log to begin at. Default: 0. */
  offset?: number;
  /** Which log, of a task whose stderr is separate. */
  stream?: Stream;
}

const isFinal = ({ status }: TaskInfo) => status !== "queued" && status !== "running";

/** A handle on one task. Dropping it changes nothing for the task. */
export class Task<Info extends TaskInfo = TaskInfo> {
  readonly id: string;
  /** The task as it was when this handle was made. {@link status} gives it as it is now. */
  readonly info: Info;
  readonly #connection: Connection;
  readonly #session: string;
  readonly #path: string;

  /** Handles come from a client's `run` and `task`. */
  constructor(connection: Connection, session: string, info: Info) {
    this.id = info.id;
    this.info = info;
    this.#connection = connection;
    this.#session = session;
    this.#path = taskPath(info.id);
  }

  status({ signal }: Abortable = {}): Promise<TaskInfo> {
    return this.#connection.json("GET", this.#path, { signal });
  }

  /**
   * Returns once the task has ended or is ready, or else as it is after `timeoutSecs`.
   * Returning its result takes its notice out of the inbox, unless `consume` is false.
   */
  wait({ signal, timeoutSecs, ...until }: WaitOptions & Abortable = {}): Promise<Result> {
    const left = timeoutSecs == null ? undefined : countdown(timeoutSecs);
    const body = () => ({ ...until, timeoutSecs: left?.() });
    const query = { session: this.#session };
    return this.#connection.json("POST", `${this.#path}/wait`, { query, body, signal, repeatable: true });
  }

  /** Stops all its processes, and returns once it has ended. No notice follows for this session. */
  stop({ signal }: Abortable = {}): Promise<TaskInfo> {
    const body = { consumeFor: this.#session };
    return this.#connection.json("POST", `${this.#path}/stop`, { body, signal, repeatable: true });
  }

  /** Stops it and starts it again, as a new task. */
  async restart(): Promise<Task<Started>> {
    // All who restart one running task use the same key, and so get the same new task.
    const body = { idempotencyKey: isFinal(await this.status()) ? randomUUID() : `restart/${this.id}` };
    const call = { query: { session: this.#session }, body, repeatable: true, isStart: true };
    const started = await this.#connection.json<Started>("POST", `${this.#path}/restart`, call);
    return new Task(this.#connection, this.#session, started);
  }

  /** Writes to its input, adding no newline. It is never sent twice: a lost reply is a `ConnectionLostError`. */
  send(text: string | Uint8Array, { close = false }: { close?: boolean } = {}): Promise<TaskInfo> {
    return this.#connection.json("POST", `${this.#path}/input`, { body: { text, close } });
  }

  /** Sends a signal, such as `INT`. Like {@link send}, it is never sent twice. */
  signal(name: string): Promise<TaskInfo> {
    return this.#connection.json("POST", `${this.#path}/signal`, { body: { signal: name } });
  }

  /** A bounded view of its log, as clean text: by default the tail. */
  logs({ signal, ...query }: LogsOptions & Abortable = {}): Promise<Output> {
    return this.#connection.json("GET", `${this.#path}/output`, { query, signal });
  }

  /** Its output as it is written, until it ends. Pieces are not lines, and never split a character. */
  async *stream(options: StreamOptions = {}): AsyncGenerator<string, void> {
    const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
    for await (const piece of this.streamBytes(options)) {
      const text = decoder.decode(piece, { stream: true });
      if (text) yield text;
    }
    const rest = decoder.decode();
    if (rest) yield rest;
  }

  /** Like {@link stream}, byte for byte. It has no repeat, and no gap but for what `keep_tail` has dropped. */
  async *streamBytes({ offset = 0, stream, signal }: StreamOptions = {}): AsyncGenerator<Uint8Array, void> {
    for (let emptyReplies = 0; ; ) {
      const from = offset;
      const query = { follow: true, contiguous: true, offset, stream };
      const reply = await this.#connection.exchange("GET", `${this.#path}/log`, { query, signal }, async (r) => r);
      offset = Number(reply.headers["taskward-offset"] ?? from);
      try {
        for await (const piece of readPieces(reply, signal)) {
          offset += piece.length;
          yield piece;
        }
      } catch (error) {
        if (!(error instanceof ConnectionLostError)) throw error;
      }
      // A reply also ends at a crash or a gap, so only the task can say whether that was all.
      const task = await this.status({ signal });
      const { bytes, logPath } = (stream === "stderr" && task.stderr) || task;
      if (isFinal(task) && offset >= bytes) return;
      emptyReplies = offset === from && bytes > from ? emptyReplies + 1 : 0;
      if (emptyReplies >= MAX_EMPTY_REPLIES) {
        throw refusal("storage", `the log breaks off after ${offset} of its ${bytes} bytes; check ${logPath}`);
      }
      if (offset === from) await pause(5 + emptyReplies, signal);
    }
  }
}
