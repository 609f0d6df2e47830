/** Taskward as an extension of pi. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { permitted } from "../../adapter/src/permission.ts";
import { type Arguments, callTool, listTools } from "../../adapter/src/tools.ts";
import { Client } from "../../node/src/index.ts";
import { registerCommands } from "./commands.ts";
import { deliverNotices, noticeMessage } from "./notices.ts";
import { BashCheck } from "./permission.ts";
import { Widget } from "./widget.ts";

/** Pi runs the extension afresh for each conversation and at each reload. All that must last is in the daemon. */
export function adapter(program: string): (pi: ExtensionAPI) => Promise<void> {
  return async (pi) => {
    const offered = await listTools(program).catch((error: Error) => {
      // An extension that fails to load keeps pi from starting.
      pi.on("session_start", (_, ctx) => ctx.ui.notify(`Taskward: ${error.message}`, "error"));
    });
    if (!offered) return;

    let client: Client | undefined;
    const tasksOf = (ctx: ExtensionContext) => {
      client ??= new Client({ program, session: ctx.sessionManager.getSessionId() });
      return client;
    };
    const bashCheck = new BashCheck(pi);
    const widget = new Widget(pi, tasksOf);
    deliverNotices(pi, tasksOf);
    registerCommands(pi, tasksOf, widget);

    // So that `taskward` in a shell acts for this conversation.
    const nameSession = (ctx: ExtensionContext) => {
      process.env.TASKWARD_SESSION = tasksOf(ctx).session;
    };
    pi.on("tool_call", (_, ctx) => nameSession(ctx));
    pi.on("user_bash", (_, ctx) => nameSession(ctx));

    for (const { name, title, description, inputSchema, annotations } of offered.tools) {
      pi.registerTool({
        name,
        label: title,
        description,
        promptSnippet: title,
        promptGuidelines: name === "bg_run" ? [offered.instructions] : [],
        parameters: inputSchema,
        annotations,
        async execute(callId, given, signal, _onUpdate, ctx) {
          const [tasks, cwd] = [tasksOf(ctx), ctx.cwd];
          const check = (command: string) => bashCheck.check(command, callId, ctx);
          const args = await permitted(name, given as Arguments, { tasks, cwd, check });
          // With no user interface, pi exits at the end of the turn.
          const caller = { session: tasks.session, cwd, canWake: ctx.hasUI, signal };
          const { text, isError, notices } = await callTool(program, name, args, caller);
          // As a message, since the result may go to a script that never shows it to the model.
          if (notices) pi.sendMessage(noticeMessage(notices), { triggerTurn: false });
          return { content: [{ type: "text", text }], details: undefined, isError };
        },
      });
    }
  };
}
