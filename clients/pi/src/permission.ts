/**
 * Pi has no permission rules of its own. Extensions guard commands with `tool_call` handlers that look for the `bash`
 * tool, and the only way to consult them is to call that tool. So each command is put to them as a nested `bash` call
 * in which the shell itself runs nothing.
 */

import type { ExtensionAPI, ExtensionToolContext } from "@earendil-works/pi-coding-agent";

const DO_NOTHING = ":";

export class BashCheck {
  readonly #pi: ExtensionAPI;
  /** What the handlers see of each check that is under way, by the id of the tool call that it is for. */
  readonly #inputs = new Map<string, { command: string }>();

  constructor(pi: ExtensionAPI) {
    this.#pi = pi;
    pi.on("tool_call", (event) => {
      const seen = event.toolName === "bash" && this.#inputs.get(event.parentToolCallId ?? "");
      if (!seen) return;
      // Pi runs the object that it put into the event. Later handlers get a copy, which keeps the command.
      const executed = event.input;
      event.input = Object.assign(seen, executed);
      executed.command = DO_NOTHING;
    });
  }

  /** Throws if the command is refused. Returns it as the handlers have left it. */
  async check(command: string, callId: string, ctx: ExtensionToolContext): Promise<string> {
    const bash = this.#pi.getAllTools().find(({ name }) => name === "bash");
    if (!bash || !ctx.tools.some(({ name }) => name === "bash")) {
      throw new Error("Nothing was run: the bash tool is switched off, and so are commands in the background.");
    }
    const input = { command };
    this.#inputs.set(callId, input);
    const { isError, result } = await ctx.executeTool("bash", { command }).finally(() => this.#inputs.delete(callId));
    if (isError) {
      throw new Error(
        `Nothing was run: ${result.content.map((block) => ("text" in block ? block.text : "")).join("")}`,
      );
    }
    if (bash.sourceInfo.source !== "builtin") await confirmOutside(input.command, bash.sourceInfo.path, ctx);
    return input.command;
  }
}

/** An extension's own `bash` may be a sandbox or another machine, and a task would not run there. */
async function confirmOutside(command: string, extension: string, ctx: ExtensionToolContext): Promise<void> {
  const why = `${extension} replaces the bash tool, and a background task runs on this machine without it.`;
  const isConfirmed =
    ctx.hasUI && (await ctx.ui.confirm("Run in the background?", `${command}\n\n${why}`, { signal: ctx.signal }));
  if (!isConfirmed) throw new Error(`Nothing was run: ${why} The user has not allowed that, so use bash.`);
}
