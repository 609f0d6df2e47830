/** A conversation's notices, on their way to its agent. Each stays in the daemon until the agent's turn has it. */

import { setTimeout as sleep } from "node:timers/promises";
import type { Client, Inbox } from "../../node/src/index.ts";

/** A daemon that does not answer must not hold up a turn. */
const PATIENCE_MS = 10_000;
const LIMITS = { maxBytes: 10_000, leaseSecs: 30 };
/** Bun gives up on a reply after five minutes. */
const WAIT_SECS = 240;
const PAUSE_AFTER_FAILURE_MS = 5000;

export class Notices {
  readonly #tasks: Client;
  /** Claimed and not yet acknowledged. If a host drops one, its lease runs out and the daemon offers it again. */
  #offered: Inbox[] = [];
  #watch: AbortController | undefined;

  constructor(tasks: Client) {
    this.#tasks = tasks;
  }

  /** For a turn: the text of all pending notices, if there are any. A failure leaves them pending. */
  async claim(): Promise<string | undefined> {
    const options = { ...LIMITS, signal: AbortSignal.timeout(PATIENCE_MS) };
    const inbox = await this.#tasks.claim(options).catch(() => undefined);
    if (!inbox?.claim) return undefined;
    this.#offered.push(inbox);
    return inbox.text;
  }

  /** For an idle agent: calls `wake` whenever notices may start a turn, until `stopWatching`. */
  watch(wake: (inbox: Inbox) => void | Promise<void>): void {
    if (this.#watch) return;
    this.#watch = new AbortController();
    void this.#wakeUntil(this.#watch.signal, wake);
  }

  /** During a turn nothing is claimed ahead of time, as a tool may yet return the same result. */
  stopWatching(): void {
    this.#watch?.abort();
    this.#watch = undefined;
  }

  /** Acknowledges the notices whose text the conversation now has. A failure costs only a repeat. */
  async acknowledge(isInConversation: (text: string) => boolean): Promise<void> {
    const delivered = this.#offered.filter(({ text }) => isInConversation(text));
    if (delivered.length === 0) return;
    this.#offered = this.#offered.filter((inbox) => !delivered.includes(inbox));
    const acknowledged = Promise.allSettled(delivered.map((inbox) => this.#tasks.acknowledge(inbox)));
    await Promise.race([acknowledged, sleep(PATIENCE_MS, undefined, { ref: false })]);
  }

  async #wakeUntil(signal: AbortSignal, wake: (inbox: Inbox) => void | Promise<void>): Promise<void> {
    while (!signal.aborted) {
      try {
        const inbox = await this.#tasks.claim({ ...LIMITS, waitSecs: WAIT_SECS, signal });
        if (!inbox.claim || signal.aborted) continue;
        this.#offered = [...this.#offered.filter(({ text }) => text !== inbox.text), inbox];
        await wake(inbox);
        // The turn that begins takes any further notices. If none begins, these come back.
        await sleep(LIMITS.leaseSecs * 1000, undefined, { signal, ref: false });
      } catch {
        if (signal.aborted) return;
        // The daemon was shut down, or the host refused. The tools report the first, and both may pass.
        await sleep(PAUSE_AFTER_FAILURE_MS, undefined, { ref: false });
      }
    }
  }
}

/** One line for the user, who would otherwise see an agent begin to work for no reason. */
export function headline({ notices }: Inbox): string {
  const happenings = notices.flatMap(({ type, task }) => {
    if (!task) return [];
    if (type === "task.needs_input") return `${task.name} waits for input`;
    return type === "task.finished" ? `${task.name} ${task.status.replace("_", " ")}` : `${task.name} has new output`;
  });
  return `Background task: ${happenings.join(", ")}`;
}
