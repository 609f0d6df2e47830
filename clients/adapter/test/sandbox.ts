/** A home folder of its own for a host, with a scripted model, a daemon and the installed adapter. */

import assert from "node:assert/strict";
import { type ChildProcessWithoutNullStreams, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after } from "node:test";
import { promisify } from "node:util";
import { Client } from "../../node/src/index.ts";
import { Model } from "./model.ts";
import { eventually } from "./wait.ts";

/** Where `.ci/install-agent-hosts` puts them. */
export const HOSTS = join(import.meta.dirname, "../../../target/ci-tools/agent-hosts");
const PROGRAM = process.env.TASKWARD_BIN ?? "taskward";

export class Sandbox {
  readonly home = realpathSync(mkdtempSync(join(tmpdir(), "taskward-host-")));
  readonly project = join(this.home, "project");
  readonly env = {
    PATH: `${dirname(PROGRAM)}:${process.env.PATH}`,
    HOME: this.home,
    TMPDIR: join(this.home, "tmp"),
    TASKWARD_HOME: join(this.home, "taskward"),
  };
  readonly model: Model;
  readonly #hosts: ChildProcessWithoutNullStreams[] = [];
  readonly #daemon: ChildProcessWithoutNullStreams;
  #gates = 0;

  private constructor(model: Model) {
    this.model = model;
    mkdirSync(this.project);
    mkdirSync(this.env.TMPDIR);
    this.#daemon = spawn(PROGRAM, ["serve"], { env: this.env });
    this.#daemon.stderr.resume();
  }

  /** It is closed after the file's tests. */
  static async create(host: "pi" | "opencode"): Promise<Sandbox> {
    const sandbox = new Sandbox(await Model.start());
    process.once("exit", () => sandbox.#killProcesses());
    after(() => sandbox.#close());
    await eventually("the daemon listens", () => existsSync(join(sandbox.env.TASKWARD_HOME, "api.sock")));
    await sandbox.taskward("hook", "install", "--host", host);
    return sandbox;
  }

  /** Runs the program, and returns what it printed. */
  async taskward(...args: string[]): Promise<string> {
    return (await promisify(execFile)(PROGRAM, args, { env: this.env, cwd: this.project })).stdout;
  }

  /** Kills the first daemon, which this sandbox started. */
  async crashDaemon(): Promise<void> {
    assert.ok(this.#daemon.kill("SIGKILL"));
    await once(this.#daemon, "exit");
  }

  tasks(session: string): Client {
    return new Client({ session, program: PROGRAM, home: this.env.TASKWARD_HOME });
  }

  /** Waits until the session has exactly this many unacknowledged notices. */
  async inboxHas(session: string, count: number): Promise<void> {
    const tasks = this.tasks(session);
    await eventually(`the inbox has ${count} notices`, async () => (await tasks.peek()).notices.length === count);
  }

  /** Writes a file within the home folder. */
  write(path: string, content: string | object): string {
    const file = join(this.home, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, typeof content === "string" ? content : JSON.stringify(content));
    return file;
  }

  /** A shell line that waits until the test opens it. */
  gate(): { wait: string; open(): void } {
    const name = `gate-${++this.#gates}`;
    const wait = `until [ -e ${this.home}/${name} ] || [ ! -d ${this.home} ]; do sleep 0.05; done`;
    return { wait, open: () => void this.write(name, "") };
  }

  start(program: string, args: string[], env: object): ChildProcessWithoutNullStreams {
    const child = spawn(program, args, { cwd: this.project, env: { ...this.env, ...env } });
    child.stderr.pipe(process.stderr, { end: false });
    this.#hosts.push(child);
    return child;
  }

  #killProcesses(): void {
    for (const child of [...this.#hosts, this.#daemon]) child.kill("SIGKILL");
  }

  async #close(): Promise<void> {
    await Promise.all(this.#hosts.map((host) => host.kill("SIGKILL") && once(host, "exit")));
    this.model.close();
    await this.taskward("shutdown", "--stop-tasks");
    rmSync(this.home, { recursive: true, maxRetries: 10 });
  }
}

export function countNotices(text: string): number {
  return text.split("<task-id>").length - 1;
}
