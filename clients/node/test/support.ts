// A daemon of one test's own, and ways to disturb it.

import { type ChildProcess, execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, request, type Server } from "node:http";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Client, type ClientOptions } from "taskward";

export const REPOSITORY = fileURLToPath(new URL("../../..", import.meta.url));
const PROGRAM = resolve(process.env.TASKWARD_BIN ?? join(REPOSITORY, "target/debug/taskward"));

/** Tests by their line in clients/behaviours.txt. */
export type Behaviours = Record<string, (tasks: Client, home: Home) => Promise<void>>;

export async function eventually(holds: () => Promise<unknown>): Promise<void> {
  const giveUp = AbortSignal.timeout(60_000);
  while (!(await holds())) await sleep(20, undefined, { signal: giveUp });
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

/** A scratch folder, with the daemon's home inside. */
export class Home {
  readonly folder = realpathSync(mkdtempSync(join(tmpdir(), "taskward-test-")));
  root = join(this.folder, "home");
  #server: ChildProcess | undefined;
  #proxy: Server | undefined;

  get #env() {
    return { PATH: process.env.PATH, TASKWARD_HOME: this.root, TASKWARD_BIN: PROGRAM };
  }

  connect(options: ClientOptions = {}): Client {
    return new Client({ home: this.root, program: PROGRAM, session: "default", ...options });
  }

  async cli(args: string[], program = PROGRAM): Promise<void> {
    await promisify(execFile)(program, args, { env: this.#env });
  }

  /** Like `cli`, and the event loop stands still meanwhile. */
  blockingCli(args: string[]): void {
    execFileSync(PROGRAM, args, { env: this.#env, stdio: "ignore" });
  }

  /** What a program prints, run in the scratch folder after the shell line `prepare`. */
  async node(source: string, prepare = ":"): Promise<string> {
    const script = join(this.folder, "script.mjs");
    writeFileSync(script, source.replace('"taskward"', JSON.stringify(join(REPOSITORY, "clients/node/dist/index.js"))));
    const args = ["-c", `${prepare}; exec "$@"`, "bash", process.execPath, script];
    return (await promisify(execFile)("bash", args, { env: this.#env, cwd: this.folder })).stdout;
  }

  configure(settings: string): void {
    mkdirSync(this.root, { mode: 0o700 });
    writeFileSync(join(this.root, "config.toml"), settings);
  }

  /** A shell line that goes on once the gate is opened, or the test is over. */
  get gate(): string {
    return `until [ -e ${this.folder}/gate ] || [ ! -d ${this.folder} ]; do sleep 0.02; done`;
  }

  openGate(): void {
    writeFileSync(join(this.folder, "gate"), "");
  }

  async isListening(): Promise<boolean> {
    const socket = connect(join(this.root, "api.sock"));
    const isConnected = await once(socket, "connect").then(Boolean, () => false);
    socket.destroy();
    return isConnected;
  }

  async serve(program = PROGRAM): Promise<ChildProcess> {
    this.#server = spawn(program, ["serve"], { env: this.#env, stdio: "ignore" });
    await eventually(() => this.isListening());
    return this.#server;
  }

  /** Kills the daemon that `serve` started. */
  async crash(): Promise<void> {
    if (!this.#server?.kill("SIGKILL")) throw new Error("there is no daemon to crash");
    await once(this.#server, "exit");
  }

  /** A client whose replies pass through `change`, which returns the body to pass on, or null to hang up. */
  async throughProxy(change: (path: string, body: string) => string | null): Promise<Client> {
    await this.serve();
    this.#proxy = createServer(async (call, answer) => {
      const { method, url: path = "", headers } = call;
      const passOn = async (reply: IncomingMessage) => {
        const body = change(path, await text(reply));
        if (body === null) call.socket.destroy();
        else answer.writeHead(reply.statusCode ?? 500).end(body);
      };
      const body = await text(call);
      request({ socketPath: join(this.root, "api.sock"), method, path, headers, agent: false }, passOn).end(body);
    });
    await once(this.#proxy.listen(join(this.root, "proxy.sock")), "listening");
    const program = join(this.folder, "through-proxy");
    writeFileSync(program, `#!/bin/sh\n"${PROGRAM}" "$@" | sed s/api.sock/proxy.sock/\n`, { mode: 0o700 });
    return this.connect({ program });
  }

  async close(): Promise<void> {
    this.#proxy?.close();
    await this.cli(["shutdown", "--stop-tasks"]);
    rmSync(this.folder, { recursive: true, maxRetries: 10 });
  }
}
