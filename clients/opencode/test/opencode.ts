/** The real OpenCode, offline, driven through its server's interface. */

import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import type { ReadableStream } from "node:stream/web";
import { HOSTS, type Sandbox } from "../../adapter/test/sandbox.ts";
import type { Conversation } from "../../adapter/test/shared-behaviours.ts";
import { eventually } from "../../adapter/test/wait.ts";

const SWITCHED_OFF = [
  "AUTOUPDATE",
  "MODELS_FETCH",
  "DEFAULT_PLUGINS",
  "LSP_DOWNLOAD",
  "CLAUDE_CODE",
  "EXTERNAL_SKILLS",
];

interface Event {
  type: string;
  properties: { id: string; sessionID: string; permission: string; patterns: string[]; message: string };
}

export function startOpenCode(sandbox: Sandbox, args: string[], settings: object): ChildProcessWithoutNullStreams {
  const options = { baseURL: sandbox.model.url, apiKey: "none" };
  sandbox.write(".config/opencode/opencode.json", {
    provider: { scripted: { npm: "@ai-sdk/openai-compatible", options, models: { model: {}, other: {} } } },
    enabled_providers: ["scripted"],
    model: "scripted/model",
    share: "disabled",
    snapshot: false,
    ...settings,
  });
  return sandbox.start(join(HOSTS, "opencode"), args, {
    ...Object.fromEntries(SWITCHED_OFF.map((feature) => [`OPENCODE_DISABLE_${feature}`, "true"])),
    // OpenCode waits for the install of its plugin package. That fails at once, and the adapter must work without it.
    npm_config_offline: "true",
    npm_config_registry: sandbox.model.url,
  });
}

export class OpenCode {
  readonly #sandbox: Sandbox;
  readonly #url: string;
  readonly #events: Event[] = [];

  private constructor(sandbox: Sandbox, url: string) {
    this.#sandbox = sandbox;
    this.#url = url;
  }

  static async serve(sandbox: Sandbox, settings: object): Promise<OpenCode> {
    const server = startOpenCode(sandbox, ["serve", "--hostname=127.0.0.1", "--port=0"], settings);
    let printed = "";
    server.stdout.on("data", (text) => {
      printed += text;
    });
    const [url] = await eventually("OpenCode listens", () => printed.match(/http:\/\/127\.0\.0\.1:\d+(?=\s)/));
    const openCode = new OpenCode(sandbox, url);
    const { body } = await fetch(`${url}/global/event`);
    const lines = createInterface({ input: Readable.fromWeb(body as ReadableStream) });
    // The stream breaks when the server is killed.
    lines.on("error", () => {});
    lines.on("line", (line) => line.startsWith("data:") && openCode.#events.push(JSON.parse(line.slice(5)).payload));
    return openCode;
  }

  async call<T>(method: string, path: string, body?: object): Promise<T> {
    const headers = { "content-type": "application/json" };
    const reply = await fetch(this.#url + path, { method, headers, body: JSON.stringify(body) });
    const text = await reply.text();
    if (!reply.ok) throw new Error(`${method} ${path}: ${reply.status} ${text}`);
    return text ? JSON.parse(text) : (undefined as T);
  }

  /** Waits for the session's first event of this type, and removes it. */
  async take(type: string, session?: string): Promise<Event["properties"]> {
    const fits = (event: Event) => event.type === type && event.properties.sessionID === session;
    const found = await eventually(`OpenCode reports ${type}`, () => this.#events.find(fits));
    this.#events.splice(this.#events.indexOf(found), 1);
    return found.properties;
  }

  /** `choices` go with each of the user's messages. */
  async newConversation(choices: object = {}): Promise<Conversation> {
    const { id: session } = await this.call<{ id: string }>("POST", "/session", {});
    return {
      session,
      prompt: async (text) => {
        await this.call("POST", `/session/${session}/prompt_async`, { ...choices, parts: [{ type: "text", text }] });
        return this.#sandbox.model.next();
      },
      interrupt: () => this.call("POST", `/session/${session}/abort`),
      finish: async (request) => {
        request.say("Done.");
        await this.take("session.idle", session);
      },
    };
  }
}
