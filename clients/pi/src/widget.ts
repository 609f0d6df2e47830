/** The conversation's unfinished tasks, above the editor. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isFinal } from "../../adapter/src/tasks.ts";
import type { Client } from "../../node/src/index.ts";
import { taskLine } from "./task-line.ts";

const KEY = "taskward";
const MAX_LINES = 5;
/** Only while there is a task to show. */
const REFRESH_MS = 2000;

export class Widget {
  readonly #tasksOf: (ctx: ExtensionContext) => Client;
  #latest = new AbortController();
  #timer: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(pi: ExtensionAPI, tasksOf: (ctx: ExtensionContext) => Client) {
    this.#tasksOf = tasksOf;
    pi.on("session_start", (_, ctx) => this.refresh(ctx));
    pi.on("turn_start", (_, ctx) => this.refresh(ctx));
    pi.on("session_shutdown", (_, ctx) => {
      this.#isClosed = true;
      this.#cancel();
      ctx.ui.setWidget(KEY, undefined);
    });
  }

  refresh(ctx: ExtensionContext): void {
    if (this.#isClosed || !ctx.hasUI) return;
    this.#cancel();
    this.#latest = new AbortController();
    void this.#draw(ctx, this.#latest.signal);
  }

  #cancel(): void {
    this.#latest.abort();
    clearTimeout(this.#timer);
  }

  async #draw(ctx: ExtensionContext, signal: AbortSignal): Promise<void> {
    const listed = this.#tasksOf(ctx).list({ untold: true, limit: 1000, signal });
    // With no daemon there is nothing true to show. Tools and commands say what is wrong.
    const { tasks } = await listed.catch(() => ({ tasks: [] }));
    if (signal.aborted) return;
    const unfinished = tasks.filter((task) => !isFinal(task));
    const lines = unfinished.slice(0, MAX_LINES).map(taskLine);
    if (unfinished.length > MAX_LINES) lines.push(`and ${unfinished.length - MAX_LINES} more: /bg-list`);
    ctx.ui.setWidget(KEY, lines.length > 0 ? lines : undefined);
    if (lines.length > 0) this.#timer = setTimeout(() => this.refresh(ctx), REFRESH_MS).unref();
  }
}
