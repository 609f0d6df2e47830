// Calls to the daemon, carried on across its crashes, restarts and upgrades.

import type { IncomingMessage } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { Daemon, DaemonInfo } from "./daemon.ts";
import { ConnectionLostError, DaemonError, hasCode } from "./errors.ts";
import { NotListening, readText, send } from "./http.ts";
import { decode, encodeBody, encodeQuery } from "./wire.ts";

/** How long a call goes on while it meets nothing but failures. */
const PATIENCE_MS = 30_000;
/** A connection that lasted this long shows that the daemon had recovered. */
const STABLE_MS = 1000;

export interface Abortable {
  /** Breaks the call off, which then throws the signal's reason. The task goes on. */
  signal?: AbortSignal;
}

export interface RequestOptions extends Abortable {
  query?: object;
  /** A function is called afresh for each attempt. */
  body?: object | (() => object);
  /** Whether it is safe to send again when its reply is lost. Default: only for a GET. */
  repeatable?: boolean;
}

interface Call extends RequestOptions {
  /** Whether it starts a task. Like a new command, that starts the daemon even after a shutdown. */
  isStart?: boolean;
}

export class Connection {
  readonly daemon: Daemon;

  constructor(daemon: Daemon) {
    this.daemon = daemon;
  }

  json<T>(method: string, path: string, call: Call = {}): Promise<T> {
    return this.exchange(method, path, call, async (reply) => decode<T>(await readText(reply, call.signal)));
  }

  async exchange<T>(
    method: string,
    path: string,
    call: Call,
    read: (reply: IncomingMessage) => Promise<T>,
  ): Promise<T> {
    const { signal, repeatable = method === "GET" } = call;
    const target = path + encodeQuery(call.query ?? {});
    signal?.throwIfAborted();
    let daemon = this.daemon.info ?? (await this.daemon.ensure("start", signal));
    let [failures, failingSince, mayReplace] = [0, performance.now(), true];
    for (;;) {
      const began = performance.now();
      try {
        const body = call.body && encodeBody(typeof call.body === "function" ? call.body() : call.body);
        return await read(await send(daemon.socket, { method, path: target, body, signal }));
      } catch (error) {
        signal?.throwIfAborted();
        if (hasCode(error, "invalid_request") && mayReplace && (await this.#wasOutdated(daemon, signal))) {
          [daemon, mayReplace] = [await this.#replace(error as Error, signal), false];
          continue;
        }
        const isGone = error instanceof NotListening;
        if (!isGone && !(repeatable && (await this.#isInterruption(error, call)))) throw error;
        const mode = call.isStart && failures === 0 && isGone ? "start" : "reconnect";
        if (performance.now() - began >= STABLE_MS) [failures, failingSince] = [0, performance.now()];
        if (performance.now() - failingSince > PATIENCE_MS) throw error;
        await pause(failures++, signal);
        if (isGone) daemon = await this.daemon.ensure(mode, signal);
      }
    }
  }

  /** An older program may have started another daemon since this client last asked. */
  async #wasOutdated(known: DaemonInfo, signal?: AbortSignal): Promise<boolean> {
    return known.outdated || (await this.daemon.ensure("reconnect", signal)).outdated;
  }

  async #replace(refused: Error, signal?: AbortSignal): Promise<DaemonInfo> {
    try {
      return await this.daemon.ensure("replace", signal);
    } catch (error) {
      if (!(error instanceof DaemonError)) throw error;
      throw new DaemonError(`${error.message} (it refused the call: ${refused.message})`, { cause: refused });
    }
  }

  async #isInterruption(error: unknown, call: Call): Promise<boolean> {
    if (!hasCode(error, "closed")) return error instanceof ConnectionLostError;
    // A daemon that is not shutting down refuses a start in the same way, while admission is off.
    return !call.isStart || (await this.json<{ open: boolean }>("GET", "/v1/admission")).open;
  }
}

/** Sleeps longer the more failures there have been. */
export function pause(failures: number, signal?: AbortSignal): Promise<void> {
  return sleep(Math.min(2 * 2 ** failures, 250)).then(() => signal?.throwIfAborted());
}

/** Counts down from `secs`, so that a wait ends at the same time however often it reconnects. */
export function countdown(secs: number): () => number {
  const began = performance.now();
  // A negative time is passed on, for the daemon to refuse.
  return () => Math.max(secs - (performance.now() - began) / 1000, Math.min(secs, 0));
}

export const taskPath = (reference: string) => `/v1/tasks/${encodeURIComponent(reference)}`;
export const sessionPath = (name: string) => `/v1/sessions/${encodeURIComponent(name)}`;
