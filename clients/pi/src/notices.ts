/** Puts notices into the conversation: with a prompt, after a turn's tools, or by waking the idle agent. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Notices } from "../../adapter/src/notices.ts";
import type { Client } from "../../node/src/index.ts";

const CUSTOM_TYPE = "taskward";

export function noticeMessage(content: string) {
  return { customType: CUSTOM_TYPE, content, display: true };
}

export function deliverNotices(pi: ExtensionAPI, tasksOf: (ctx: ExtensionContext) => Client): void {
  let notices: Notices | undefined;

  const watch = (ctx: ExtensionContext) => {
    if (!ctx.hasUI) return;
    notices?.watch(({ text }) => {
      // A run must not begin during a compaction. The notice is offered again later.
      if (ctx.isIdle()) pi.sendMessage(noticeMessage(text), { triggerTurn: true });
    });
  };
  const acknowledge = (ctx: ExtensionContext) =>
    notices?.acknowledge((text) =>
      ctx.sessionManager.getBranch().some((entry) => entry.type === "custom_message" && entry.content === text),
    );

  pi.on("session_start", (_, ctx) => {
    notices = new Notices(tasksOf(ctx));
    watch(ctx);
  });

  pi.on("before_agent_start", async () => {
    notices?.stopWatching();
    const text = await notices?.claim();
    return text ? { message: noticeMessage(text) } : undefined;
  });

  // Without tool results the agent is about to settle, and only a notice that may wake it should go on with the run.
  pi.on("turn_end", async ({ outcome, toolResults, entries }) => {
    const text = outcome === "completed" && toolResults.length > 0 && (await notices?.claim());
    return text ? { entries: [...entries, { type: "custom_message", ...noticeMessage(text) }] } : undefined;
  });

  // Pi fires this before each request to the model.
  pi.on("context", async (_, ctx) => {
    await acknowledge(ctx);
  });

  pi.on("agent_settled", async (_, ctx) => {
    await acknowledge(ctx);
    watch(ctx);
  });

  pi.on("session_shutdown", async (_, ctx) => {
    notices?.stopWatching();
    await acknowledge(ctx);
    notices = undefined;
  });
}
