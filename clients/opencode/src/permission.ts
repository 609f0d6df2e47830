/** Asks OpenCode what its `bash` tool would ask for a command, so that the user's rules for that tool hold. */

import { statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, relative, resolve } from "node:path";
import type { PluginInput, ToolContext } from "@opencode-ai/plugin";
import { type Command, commandsOf, unquoted } from "./shell-line.ts";

const NEEDS_TOAST = "taskwardToast";
const TOAST_MS = 30_000;
/** OpenCode asks only about where these lead. */
const CHANGE_FOLDER = new Set(["cd", "pushd", "popd"]);
/** OpenCode takes the arguments of these for paths. */
const TAKE_PATHS = new Set([...CHANGE_FOLDER, "rm", "cp", "mv", "mkdir", "touch", "chmod", "chown", "cat"]);

/** Throws if a rule or the user refuses. `isArgument` says that the command is the tool's argument of that name. */
export async function askAsBash(
  command: string,
  cwd: string,
  isArgument: boolean,
  context: ToolContext,
): Promise<void> {
  const commands = commandsOf(command);
  const paths = [cwd, ...commands.flatMap((each) => pathsOf(each, cwd))];
  const directories = [...new Set(paths.filter((path) => !isInProject(path, context)).map(folderOf))];
  if (directories.length > 0) {
    const patterns = directories.map((directory) => join(directory, "*"));
    const metadata = { command, directories, patterns };
    await context.ask({ permission: "external_directory", patterns, always: patterns, metadata });
  }

  // Also without assignments and redirections, which would hide a program from its rule.
  const running = commands.filter(({ words }) => !CHANGE_FOLDER.has(words[0] ?? ""));
  const found = new Set(running.flatMap(({ text, words }) => [text, words.join(" ")]).filter(Boolean));
  const patterns = found.size > 0 ? [...found] : [command];
  // "Always" allows these very commands. A glob in one would become a wildcard of the rule.
  const always = patterns.filter((pattern) => !/[*?]/.test(pattern));
  await context.ask({ permission: "bash", patterns, always, metadata: { command, [NEEDS_TOAST]: !isArgument } });
}

/** OpenCode's dialog shows only a tool's `command` argument, so the user would allow a restart or input unseen. */
export async function showAskedCommand(event: { type: string; properties: object }, host: PluginInput["client"]) {
  const { metadata } = event.properties as { metadata?: Record<string, unknown> };
  if (event.type !== "permission.asked" || !metadata?.[NEEDS_TOAST]) return;
  const body = { title: "A background task would run", message: String(metadata.command), duration: TOAST_MS };
  await host.tui.showToast({ body: { ...body, variant: "warning" } });
}

function pathsOf({ words: [program = "", ...args] }: Command, cwd: string): string[] {
  if (!TAKE_PATHS.has(program)) return [];
  const beforeGlobs = args.map((word) => unquoted(word).replace(/[*?[].*/s, ""));
  const literal = beforeGlobs.filter((word) => word && !/^-|[$`]/.test(word));
  return literal.map((word) => resolve(cwd, word.replace(/^~(?=\/|$)/, homedir)));
}

function isInProject(path: string, { directory, worktree }: ToolContext): boolean {
  const isUnder = (root: string) => relative(root, path).split("/")[0] !== "..";
  // Outside of a repository, the worktree is the root.
  return isUnder(directory) || (worktree !== "/" && isUnder(worktree));
}

function folderOf(path: string): string {
  try {
    return statSync(path).isDirectory() ? path : dirname(path);
  } catch {
    return dirname(path);
  }
}
