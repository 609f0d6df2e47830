/** The user's commands. What they show is not for the model, so they leave its notices in the inbox. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { findUnfinished, isFinal } from "../../adapter/src/tasks.ts";
import type { Client, TaskInfo } from "../../node/src/index.ts";
import { taskLine } from "./task-line.ts";
import type { Widget } from "./widget.ts";

const MAX_LISTED = 20;
const LOG_LINES = 40;
const LOG_BYTES = 8000;

interface Command {
  description: string;
  /** Returns what to show. */
  run(argument: string, tasks: Client, ctx: ExtensionContext): Promise<string>;
  /** Which tasks to offer as its argument. */
  completes?: (task: TaskInfo) => boolean;
}

const COMMANDS: Record<string, Command> = {
  bg: {
    description: "Run a command in the background: /bg COMMAND",
    async run(command, tasks, { cwd }) {
      if (!command) throw new Error("give a command, as in /bg make test");
      const { info } = await tasks.run(command, { cwd });
      return [taskLine(info), ...(info.hints ?? [])].join("\n");
    },
  },
  "bg-list": {
    description: "List this conversation's background tasks",
    async run(_, tasks) {
      const { tasks: newest, total } = await tasks.list({ limit: 1000 });
      const lines = newest
        .toSorted((a, b) => Number(isFinal(a)) - Number(isFinal(b)))
        .slice(0, MAX_LISTED)
        .map(taskLine);
      if (total > lines.length) lines.push(`and ${total - lines.length} more`);
      return lines.join("\n") || "This conversation has no background tasks.";
    },
  },
  "bg-logs": {
    description: "Show the end of a background task's output: /bg-logs [TASK]",
    completes: () => true,
    async run(reference, tasks) {
      const chosen = reference || (await tasks.list({ limit: 1 })).tasks[0]?.id;
      if (!chosen) throw new Error("this conversation has no background tasks");
      const task = await tasks.task(chosen);
      const { text } = await task.logs({ lines: LOG_LINES, maxBytes: LOG_BYTES, redact: "auto" });
      return `${taskLine(task.info)}\n${text.trimEnd() || "(no output)"}`;
    },
  },
  "bg-stop": {
    description: "Stop a background task: /bg-stop TASK",
    completes: (task) => !isFinal(task),
    async run(reference, tasks) {
      if (!reference) throw new Error("give a task's id or name, as /bg-list shows them");
      const { id } = await findUnfinished(tasks, reference);
      // A handle's `stop` would consume the notice, and the agent may be counting on this task.
      return taskLine(await tasks.request<TaskInfo>("POST", `/v1/tasks/${id}/stop`, { repeatable: true }));
    },
  },
};

export function registerCommands(pi: ExtensionAPI, tasksOf: (ctx: ExtensionContext) => Client, widget: Widget): void {
  let current: Client | undefined;
  pi.on("session_start", (_, ctx) => {
    current = tasksOf(ctx);
  });

  for (const [name, { description, run, completes }] of Object.entries(COMMANDS)) {
    pi.registerCommand(name, {
      description,
      async getArgumentCompletions(prefix) {
        const listed = completes && (await current?.list().catch(() => undefined));
        if (!listed) return null;
        const fitting = listed.tasks.filter((task) => task.id.startsWith(prefix) || task.name.startsWith(prefix));
        return fitting.filter(completes).map((task) => ({ value: task.id, label: taskLine(task) }));
      },
      async handler(argument, ctx) {
        try {
          ctx.ui.notify(await run(argument.trim(), tasksOf(ctx), ctx), "info");
        } catch (error) {
          ctx.ui.notify(`/${name}: ${(error as Error).message}`, "error");
        }
        widget.refresh(ctx);
      },
    });
  }
}
