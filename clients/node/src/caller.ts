// What a task inherits from the process that starts it.

import { existsSync, readFileSync, realpathSync } from "node:fs";
import { InvalidRequestError } from "./errors.ts";
import type { RunOptions } from "./types.ts";

const SESSION_VARIABLES = ["TASKWARD_SESSION", "TASKWARD_TASK_SESSION", "CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID"];
/** A pager is meant for a person at a terminal, and a task is told its own session. */
const NOT_INHERITED = ["PAGER", "GIT_PAGER", "TASKWARD_SESSION"];
const FIRST_ENVIRONMENT = "/proc/self/environ";

export function defaultSession(): string {
  return SESSION_VARIABLES.map((name) => process.env[name]).find(Boolean) ?? "default";
}

/** Adds this process's folder, environment and umask. A task for a pool runs elsewhere, and gets no environment. */
export function inherit(options: RunOptions): RunOptions {
  const inherited = options.pool ? {} : environment();
  if (options.cwd) delete inherited.PWD;
  return {
    ...options,
    cwd: absolute(options.cwd),
    env: { ...inherited, ...options.env },
    umask: options.umask ?? process.umask(),
  };
}

function environment(): NonNullable<RunOptions["env"]> {
  const variables = Object.entries(process.env).filter(([name]) => /^[^=\uFFFD]+$/.test(name));
  const passed = variables.filter(([name]) => !NOT_INHERITED.includes(name));
  return Object.fromEntries(passed.map(([name, value]) => [name, value && exactValue(name, value)]));
}

/** Node replaces bytes that are not UTF-8. Linux still has them, unless the variable has been changed since. */
function exactValue(name: string, value: string): string | Uint8Array {
  if (!value.includes("\uFFFD") || !existsSync(FIRST_ENVIRONMENT)) return value;
  const entries = readFileSync(FIRST_ENVIRONMENT, "latin1").split("\0");
  const exact = entries.map((entry) => Buffer.from(entry, "latin1")).find((entry) => `${entry}` === `${name}=${value}`);
  return exact?.subarray(Buffer.byteLength(name) + 1) ?? value;
}

function absolute(folder: string | Uint8Array | undefined): string | Uint8Array {
  if (folder && Buffer.from(folder).toString().startsWith("/")) return folder;
  let current: Buffer;
  try {
    // Unlike process.cwd(), this keeps bytes that are not UTF-8.
    current = realpathSync.native(".", "buffer");
  } catch (cause) {
    throw new InvalidRequestError("invalid_request", "cannot find the current folder; give an absolute cwd", { cause });
  }
  return folder ? Buffer.concat([current, Buffer.from("/"), Buffer.from(folder)]) : current;
}
