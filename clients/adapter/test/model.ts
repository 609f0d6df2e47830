/** A scripted model on loopback, with OpenAI's chat completions interface. A test answers each request itself. */

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { eventually } from "./wait.ts";

interface Body {
  model: string;
  messages: { role: string; content: string | { text?: string }[] | null }[];
  tools?: { function: { name: string; description: string; parameters: { required?: string[] } } }[];
}

let calls = 0;

export class ModelRequest {
  readonly body: Body;
  readonly #response: ServerResponse;

  constructor(body: Body, response: ServerResponse) {
    this.body = body;
    this.#response = response;
  }

  /** The whole conversation, without the system prompt. */
  get transcript(): string {
    return textOf(this.body.messages.filter(({ role }) => role !== "system"));
  }

  /** What has come since the model's last answer. */
  get news(): string {
    const { messages } = this.body;
    const since = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
    return textOf(since.filter(({ role }) => role !== "system"));
  }

  say(content: string): void {
    this.#stream({ content }, "stop");
  }

  call(name: string, args: object): void {
    const call = { name, arguments: JSON.stringify(args) };
    this.#stream({ tool_calls: [{ index: 0, id: `call_${++calls}`, type: "function", function: call }] }, "tool_calls");
  }

  #stream(delta: object, finish_reason: string): void {
    const chunk = (choice: object) =>
      `data: ${JSON.stringify({ id: "reply", object: "chat.completion.chunk", choices: [{ index: 0, ...choice }] })}\n\n`;
    this.#response.writeHead(200, { "content-type": "text/event-stream" });
    this.#response.write(chunk({ delta: { role: "assistant", ...delta } }));
    this.#response.end(`${chunk({ delta: {}, finish_reason })}data: [DONE]\n\n`);
  }
}

function textOf(messages: Body["messages"]): string {
  const parts = messages.flatMap(({ content }) =>
    typeof content === "string" ? [{ text: content }] : (content ?? []),
  );
  return parts.map(({ text }) => text).join("\n");
}

export class Model {
  /** The requests that no test has taken yet. */
  readonly waiting: ModelRequest[] = [];
  readonly #server = createServer((request, response) => void this.#receive(request, response));

  static async start(): Promise<Model> {
    const model = new Model();
    await once(model.#server.listen(0, "127.0.0.1"), "listening");
    return model;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/v1`;
  }

  next(): Promise<ModelRequest> {
    return eventually("the host asks the model", () => this.waiting.shift());
  }

  /** Answers with a tool call, and returns the request that has its result. */
  use(request: ModelRequest, tool: string, args: object): Promise<ModelRequest> {
    request.call(tool, args);
    return this.next();
  }

  close(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  async #receive(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (request.url !== "/v1/chat/completions") return void response.writeHead(404).end();
    const received = new ModelRequest((await json(request)) as Body, response);
    // With no tools, the host wants a title for the conversation.
    if (received.body.tools) this.waiting.push(received);
    else received.say("A title");
  }
}
