/** What a host's permission check has to see before a tool is called. */

import { resolve } from "node:path";
import type { Client } from "../../node/src/index.ts";
import { findUnfinished } from "./tasks.ts";
import type { Arguments } from "./tools.ts";

/** Throws if the host refuses the command. Returns it as it is to run, as a check may rewrite it. */
export type Check = (command: string, cwd: string) => Promise<string>;

/** Puts whatever the call would run to the check, and returns the arguments to call the tool with. */
export async function permitted(
  tool: string,
  args: Arguments,
  { tasks, cwd, check }: { tasks: Client; cwd: string; check: Check },
): Promise<Arguments> {
  // An argument that is not text runs nothing: the tool refuses it, and says why.
  const text = (name: string) => (typeof args[name] === "string" && args[name].trim() ? args[name] : undefined);
  const [command, stdin, typed] = ["command", "stdin", "text"].map(text);

  // Input is checked as a command too, since the program that reads it may be a shell.
  if (tool === "bg_run" && command) {
    const folder = resolve(cwd, text("cwd") ?? ".");
    const allowed = await check(command, folder);
    if (stdin) await check(stdin, folder);
    return { ...args, command: allowed };
  }
  if (tool === "bg_input" && typed) await check(typed, cwd);
  if (tool === "bg_restart" && typeof args.task === "string") {
    const task = await findUnfinished(tasks, args.task);
    await check(task.command, task.cwd);
    // By the time the user has answered, a name may mean another task.
    return { ...args, task: task.id };
  }
  return args;
}
