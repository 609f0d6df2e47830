/** The real pi, offline, driven through its RPC mode. */

import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { ModelRequest } from "../../adapter/test/model.ts";
import { HOSTS, type Sandbox } from "../../adapter/test/sandbox.ts";
import { eventually } from "../../adapter/test/wait.ts";

const CLI = join(HOSTS, "node_modules/.bin/pi");

interface Message {
  type: string;
  id?: string;
  method?: string;
  message?: string;
  widgetLines?: string[];
  success?: boolean;
  data?: { sessionId: string; sessionFile: string };
}

export function startPi(sandbox: Sandbox, args: string[]): ChildProcessWithoutNullStreams {
  const scripted = { baseUrl: sandbox.model.url, api: "openai-completions", apiKey: "none", models: [{ id: "model" }] };
  sandbox.write(".pi/agent/models.json", { providers: { scripted } });
  sandbox.write(".pi/agent/settings.json", { enableAnalytics: false, cacheWarming: "off" });
  const flags = ["--offline", "--provider", "scripted", "--model", "model"];
  return sandbox.start(process.execPath, [CLI, ...flags, ...args], { PI_SKIP_VERSION_CHECK: "1" });
}

export class Pi {
  /** The widget as it is shown now. */
  widget = "";
  readonly errors: Message[] = [];
  readonly #sandbox: Sandbox;
  readonly #process: ChildProcessWithoutNullStreams;
  readonly #messages: Message[] = [];
  #requests = 0;

  constructor(sandbox: Sandbox) {
    this.#sandbox = sandbox;
    this.#process = startPi(sandbox, ["--mode", "rpc"]);
    createInterface({ input: this.#process.stdout }).on("line", (line) => {
      const message: Message = JSON.parse(line);
      if (message.type === "extension_error") this.errors.push(message);
      if (message.method === "setWidget") this.widget = message.widgetLines?.join("\n") ?? "";
      this.#messages.push(message);
    });
  }

  async request(type: string, fields: object = {}) {
    const id = String(++this.#requests);
    this.send({ id, type, ...fields });
    const response = await this.take(`answers ${type}`, (message) => message.type === "response" && message.id === id);
    if (!response.success) throw new Error(JSON.stringify(response));
    return response.data as NonNullable<Message["data"]>;
  }

  send(message: object): void {
    this.#process.stdin.write(`${JSON.stringify(message)}\n`);
  }

  /** Waits for the first message that fits, and removes it. */
  async take(what: string, fits: (message: Message) => boolean): Promise<Message> {
    const found = await eventually(`pi ${what}`, () => this.#messages.find(fits));
    this.#messages.splice(this.#messages.indexOf(found), 1);
    return found;
  }

  /** Begins a conversation, and returns its session. */
  async newSession(): Promise<string> {
    await this.request("new_session");
    return (await this.request("get_state")).sessionId;
  }

  async prompt(message: string): Promise<ModelRequest> {
    await this.request("prompt", { message });
    return this.#sandbox.model.next();
  }

  /** Ends the turn, and waits until the agent is idle. */
  async finish(request: ModelRequest): Promise<void> {
    request.say("Done.");
    await this.take("settles", ({ type }) => type === "agent_settled");
  }

  async interrupt(): Promise<void> {
    await this.request("abort");
    await this.take("settles", ({ type }) => type === "agent_settled");
  }

  /** Runs a slash command, and returns what it shows. */
  async command(message: string): Promise<string> {
    await this.request("prompt", { message });
    return (await this.take(`shows the result of ${message}`, ({ method }) => method === "notify")).message ?? "";
  }

  /** Needs the test's own extension, as RPC mode has no `/reload`. */
  async reload(): Promise<void> {
    await this.request("prompt", { message: "/reload-extensions" });
  }
}
