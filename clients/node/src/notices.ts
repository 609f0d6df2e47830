// Reading a session's inbox. The daemon deals in whole claims, and a loop handles one notice at a time.

import { type Abortable, type Connection, countdown, sessionPath, taskPath } from "./connection.ts";
import { UnknownTaskError } from "./errors.ts";
import type { ClaimOptions, Event, Inbox } from "./types.ts";

const DEFAULT_LEASE_SECS = 30;
const LONG_WAIT_SECS = 3600;

export interface NoticesOptions extends Abortable {
  /** Ends the loop once no notice has come for this long. With 0 it takes only what is there. Default: never. */
  waitSecs?: number;
  /** How long notices that were taken and not handled stay hidden from other loops. Default: 30. */
  leaseSecs?: number;
}

export class InboxReader {
  readonly #connection: Connection;
  readonly #session: string;
  readonly #path: string;
  /** The claim that is done with once this notice, its last, has been handled. */
  readonly #claimEndingAt = new WeakMap<Event, string>();

  constructor(connection: Connection, session: string) {
    this.#connection = connection;
    this.#session = session;
    this.#path = `${sessionPath(session)}/inbox`;
  }

  peek({ signal }: Abortable = {}): Promise<Inbox> {
    return this.#connection.json("GET", this.#path, { signal });
  }

  claim({ signal, waitSecs, ...options }: ClaimOptions & Abortable): Promise<Inbox> {
    const left = countdown(waitSecs ?? 0);
    // Never down to zero, which would also take the notices that should not wake a reader.
    const body = () => ({ ...options, waitSecs: waitSecs && waitSecs > 0 ? Math.max(Math.ceil(left()), 1) : waitSecs });
    return this.#connection.json("POST", `${this.#path}/claim`, { body, signal, repeatable: true });
  }

  async acknowledgeClaim(claim: string): Promise<void> {
    await this.#connection.json("POST", `${this.#path}/ack`, { body: { claim }, repeatable: true });
  }

  /** A result can be taken out of the inbox by itself, as a wait does. Other notices go with their whole claim. */
  async acknowledgeNotice(notice: Event): Promise<void> {
    if (notice.type === "task.finished" && notice.task) {
      const call = { query: { session: this.#session }, body: { timeoutSecs: 0 }, repeatable: true };
      await this.#connection.json("POST", `${taskPath(notice.task.id)}/wait`, call).catch((error) => {
        if (!(error instanceof UnknownTaskError)) throw error;
      });
    }
    const claim = this.#claimEndingAt.get(notice);
    if (claim) await this.acknowledgeClaim(claim);
  }

  async *notices({ signal, waitSecs, leaseSecs = DEFAULT_LEASE_SECS }: NoticesOptions): AsyncGenerator<Event, void> {
    // Notices of running tasks that were handled, and come back if their claim's lease runs out.
    const handled = new Set<string>();
    for (;;) {
      // Only a claim that does not wait takes the notices of tasks with `wake: false`.
      let inbox = await this.claim({ leaseSecs, signal });
      if (!inbox.claim && waitSecs !== 0) {
        inbox = await this.claim({ leaseSecs, signal, waitSecs: waitSecs ?? LONG_WAIT_SECS });
      }
      if (inbox.claim) yield* this.#eachNotice(inbox, inbox.claim, countdown(leaseSecs), handled, signal);
      else if (waitSecs !== undefined) return;
    }
  }

  async *#eachNotice(inbox: Inbox, claim: string, leaseLeft: () => number, handled: Set<string>, signal?: AbortSignal) {
    for (;;) {
      const fresh = inbox.notices.filter((event) => !handled.has(event.id));
      if (fresh.length === 0) await this.acknowledgeClaim(claim);
      for (const event of fresh) {
        signal?.throwIfAborted();
        const isLast = event === fresh.at(-1) && inbox.folded === 0;
        if (isLast) this.#claimEndingAt.set(event, claim);
        yield event;
        await this.acknowledgeNotice(event);
        handled.add(event.id);
        // Another reader may have the rest by now.
        if (!isLast && leaseLeft() === 0) return;
      }
      if (fresh.length === 0 || inbox.folded === 0) return handled.clear();
      // A claim holds every notice and shows 32. Those are gone now, which brings the others into view.
      inbox = await this.peek({ signal });
    }
  }
}
