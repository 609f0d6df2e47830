/// <reference lib="esnext.disposable" preserve="true" />

import { randomUUID } from "node:crypto";
import { defaultSession, inherit } from "./caller.ts";
import { type Abortable, Connection, type RequestOptions, sessionPath, taskPath } from "./connection.ts";
import { Daemon, type DaemonInfo } from "./daemon.ts";
import { InboxReader, type NoticesOptions } from "./notices.ts";
import { Task } from "./task.ts";
import type { ClaimOptions, Event, Inbox, ListOptions, RunOptions, Started, TaskInfo, TaskList } from "./types.ts";

export interface ClientOptions {
  /** The session that owns its tasks and gets their notices. Default: the one that the environment names, or `default`. */
  session?: string;
  /** The daemon's folder. Default: `TASKWARD_HOME`, or the usual one. */
  home?: string;
  /** The `taskward` program. Default: `TASKWARD_BIN`, the one installed with this package, or the one on `PATH`. */
  program?: string;
}

/** Runs tasks for one session. Its first call starts the daemon if need be. It holds nothing open between calls. */
export class Client {
  readonly session: string;
  readonly #options: ClientOptions;
  readonly #connection: Connection;
  readonly #inbox: InboxReader;

  constructor(options: ClientOptions = {}) {
    this.session = options.session ?? defaultSession();
    this.#options = options;
    this.#connection = new Connection(new Daemon(options.program, options.home));
    this.#inbox = new InboxReader(this.#connection, this.session);
  }

  /** Starts the daemon if none is running, even after a shutdown. */
  connect(): Promise<DaemonInfo> {
    return this.#connection.daemon.ensure("start");
  }

  /** Starts a shell line, or a program with its arguments, in this process's folder and environment. */
  async run(command: string | readonly (string | Uint8Array)[], options: RunOptions = {}): Promise<Task<Started>> {
    const body = {
      ...inherit(options),
      [Array.isArray(command) ? "argv" : "command"]: command,
      session: this.session,
      idempotencyKey: options.idempotencyKey ?? randomUUID(),
    };
    const call = { body, repeatable: true, isStart: true };
    return new Task(this.#connection, this.session, await this.#connection.json<Started>("POST", "/v1/tasks", call));
  }

  /** The task with this id or prefix, or the session's newest of this name. */
  async task(reference: string, { signal }: Abortable = {}): Promise<Task> {
    const call = { query: { session: this.session }, signal };
    const info = await this.#connection.json<TaskInfo>("GET", taskPath(reference), call);
    return new Task(this.#connection, this.session, info);
  }

  /** The session's tasks, newest first. */
  list({ allSessions, signal, ...query }: ListOptions & Abortable & { allSessions?: boolean } = {}): Promise<TaskList> {
    const session = allSessions ? undefined : this.session;
    return this.#connection.json("GET", "/v1/tasks", { query: { ...query, session }, signal });
  }

  /**
   * The session's notices, as they come. Each is acknowledged when the loop goes on to the next.
   * One that the loop leaves by `break`, an exception or a crash is offered again after `leaseSecs`.
   */
  notices(options: NoticesOptions = {}): AsyncGenerator<Event, void> {
    return this.#inbox.notices(options);
  }

  /** Takes all the session's notices for a lease, with a `text` for a model. They come back unless acknowledged. */
  claim(options: ClaimOptions & Abortable = {}): Promise<Inbox> {
    return this.#inbox.claim(options);
  }

  /** Removes the notices of a claim, or one that {@link notices} gave, as before leaving its loop. */
  async acknowledge(handled: Event | Pick<Inbox, "claim">): Promise<void> {
    if (!("claim" in handled)) await this.#inbox.acknowledgeNotice(handled);
    else if (handled.claim) await this.#inbox.acknowledgeClaim(handled.claim);
  }

  /** The session's notices, claimed or not. It changes nothing. */
  peek(options: Abortable = {}): Promise<Inbox> {
    return this.#inbox.peek(options);
  }

  /** Stops the session's tasks with no notices, and removes its logs. */
  async closeSession(): Promise<void> {
    await this.#connection.json("DELETE", sessionPath(this.session), { repeatable: true });
  }

  /** A client for `await using`, which closes its session at the end. The session is a new one, unless it is named. */
  scope(session = `scope-${randomUUID()}`): Scope {
    return new Scope({ ...this.#options, session });
  }

  /** Like {@link scope}, where there is no `await using`. */
  async withScope<T>(use: (tasks: Client) => Promise<T>, session?: string): Promise<T> {
    const scope = this.scope(session);
    try {
      return await use(scope);
    } finally {
      await scope.closeSession();
    }
  }

  /** Calls any route of the HTTP interface. Names in the query, the body and the reply are in camel case. */
  request<T = unknown>(method: string, path: string, options: RequestOptions = {}): Promise<T> {
    return this.#connection.json(method, path, options);
  }
}

/** A client whose session is closed when it is disposed of. */
export class Scope extends Client implements AsyncDisposable {
  [Symbol.asyncDispose](): Promise<void> {
    return this.closeSession();
  }
}
