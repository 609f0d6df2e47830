// Finding the daemon. The program knows where it listens, and when it may be started or replaced.

import { execFile } from "node:child_process";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { DaemonError } from "./errors.ts";
import { decode } from "./wire.ts";

/** The daemon that answers. */
export interface DaemonInfo {
  socket: string;
  version: string;
  apiLevel: number;
  /** Whether it lacks something that this client's program has. */
  outdated: boolean;
}

/** `start` may always start a daemon. `reconnect` does so only after a crash. */
export type Mode = "start" | "reconnect" | "replace";

const FLAGS = { start: [], reconnect: ["--reconnect"], replace: ["--replace-older"] };

export class Daemon {
  /** As it was last found. */
  info: DaemonInfo | undefined;
  readonly #program: string;
  readonly #home: string | undefined;
  readonly #running = new Map<Mode, Promise<DaemonInfo>>();

  constructor(program: string | undefined, home: string | undefined) {
    // Resolved now, as this process may change its folder.
    const chosen = program || process.env.TASKWARD_BIN || installedProgram() || "taskward";
    this.#program = chosen.includes("/") ? resolve(chosen) : chosen;
    const folder = home || process.env.TASKWARD_HOME;
    this.#home = folder && resolve(folder);
  }

  /** Returns once a daemon answers. Calls at the same time share one run of the program. */
  ensure(mode: Mode, signal?: AbortSignal): Promise<DaemonInfo> {
    const running = this.#running.get(mode) ?? this.#run(mode).finally(() => this.#running.delete(mode));
    this.#running.set(mode, running);
    return new Promise((resolve, reject) => {
      const abort = () => reject(signal?.reason);
      signal?.addEventListener("abort", abort);
      running.then(resolve, reject).finally(() => signal?.removeEventListener("abort", abort));
    });
  }

  #run(mode: Mode): Promise<DaemonInfo> {
    const env = { ...process.env, TASKWARD_HOME: this.#home };
    return new Promise<string>((resolve, reject) => {
      execFile(this.#program, ["ensure-daemon", ...FLAGS[mode]], { env }, (cause, stdout, stderr) => {
        if (!cause) return resolve(stdout);
        const advice = "install Taskward, or name its program in TASKWARD_BIN";
        const why = stderr?.trim() || `cannot run ${this.#program} (${cause.code ?? cause.signal}); ${advice}`;
        reject(new DaemonError(why.replace(/^error: /, ""), { cause }));
      });
    }).then((line) => {
      try {
        this.info = decode<DaemonInfo>(line);
      } catch (cause) {
        throw new DaemonError(`${this.#program} is not Taskward's program; check TASKWARD_BIN`, { cause });
      }
      return this.info;
    });
  }
}

function installedProgram(): string | undefined {
  try {
    return createRequire(import.meta.url).resolve(`taskward-${process.platform}-${process.arch}/bin/taskward`);
  } catch {
    return undefined;
  }
}
