// Reading a session's inbox.

import { type Abortable, type Connection, countdown, sessionPath } from "./connection.ts";
import { InvalidRequestError } from "./errors.ts";
import type { ClaimOptions, Event, Inbox } from "./types.ts";

const DEFAULT_LEASE_SECS = 30;
const LONG_WAIT_SECS = 3600;
const NOT_FROM_A_LOOP =
  "this notice did not come from this client's notices(); acknowledge the whole result of claim()";

export interface NoticesOptions extends Abortable {
  /** Ends the loop once no notice has come for this long. With 0 it takes only what is there. Default: never. */
  waitSecs?: number;
  /** How long a notice that was taken and not handled stays hidden from other loops. Default: 30. */
  leaseSecs?: number;
}

export class InboxReader {
  readonly #connection: Connection;
  readonly #path: string;
  /** The claims of the notices that a loop has given out. */
  readonly #claims = new WeakMap<Event, string>();

  constructor(connection: Connection, session: string) {
    this.#connection = connection;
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

  async acknowledgeNotice(notice: Event): Promise<void> {
    const claim = this.#claims.get(notice);
    if (!claim) throw new InvalidRequestError("invalid_request", NOT_FROM_A_LOOP);
    await this.acknowledgeClaim(claim);
  }

  async *notices({ signal, waitSecs, leaseSecs = DEFAULT_LEASE_SECS }: NoticesOptions): AsyncGenerator<Event, void> {
    const one = { oldestOnly: true, leaseSecs, signal };
    for (;;) {
      // Only a claim that does not wait takes the notices of tasks with `wake: false`.
      let inbox = await this.claim(one);
      if (!inbox.claim && waitSecs !== 0) inbox = await this.claim({ ...one, waitSecs: waitSecs ?? LONG_WAIT_SECS });
      const [notice] = inbox.notices;
      if (inbox.claim && notice) {
        this.#claims.set(notice, inbox.claim);
        yield notice;
        await this.acknowledgeNotice(notice);
      } else if (waitSecs !== undefined) return;
    }
  }
}
