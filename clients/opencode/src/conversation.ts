/** One of OpenCode's sessions, and how notices get into it. */

import type { PluginInput } from "@opencode-ai/plugin";
import type { Part, UserMessage } from "@opencode-ai/sdk";
import { headline, Notices } from "../../adapter/src/notices.ts";
import { Client, type Inbox } from "../../node/src/index.ts";

/** `opencode run` exits at the end of the turn. */
const IS_SCRIPTED = process.argv.slice(2).includes("run");

export class Conversation {
  readonly tasks: Client;
  readonly #notices: Notices;
  /** Replaced when OpenCode loads the plugin again. */
  host: PluginInput["client"];
  #isBusy = false;
  /** The user's latest message, or the latest wake-up. */
  #prompt: { message: UserMessage; parts: Part[] } | undefined;

  constructor(program: string, session: string, host: PluginInput["client"]) {
    this.tasks = new Client({ program, session });
    this.#notices = new Notices(this.tasks);
    this.host = host;
  }

  /** A subagent's answer has gone to its parent, so nobody would read another turn of its own. */
  async canWake(): Promise<boolean> {
    return !IS_SCRIPTED && !(await this.#session()).parentID;
  }

  async addNoticesToPrompt(message: UserMessage, parts: Part[]): Promise<void> {
    this.#prompt = { message, parts };
    const last = parts.at(-1);
    // A message that is queued behind a long turn would outlast the claim.
    const text = last && !this.#isBusy && (await this.#notices.claim());
    // Parts are in the order of their ids.
    if (text) parts.push({ ...ownerOf(last), id: `${last.id}t`, type: "text", text, synthetic: true });
  }

  async withNotices(output: string): Promise<string> {
    const text = await this.#notices.claim();
    return text ? `${output}\n\n${text}` : output;
  }

  /** The model is being asked to answer this message. */
  async turnBegan(messageId: string): Promise<void> {
    const parts = this.#prompt?.message.id === messageId ? this.#prompt.parts : [];
    await this.#notices.acknowledge((text) => parts.some((part) => part.type === "text" && part.text === text));
  }

  async toolResultStored(output: string): Promise<void> {
    await this.#notices.acknowledge((text) => output.includes(text));
  }

  becameBusy(): void {
    this.#isBusy = true;
    this.#notices.stopWatching();
  }

  async becameIdle(): Promise<void> {
    this.#isBusy = false;
    // A server may hold many conversations, so only one that has something to wait for keeps a connection.
    const hasTasks = this.tasks.list({ untold: true, limit: 1 }).then(({ total }) => total > 0);
    const shouldWatch = (await hasTasks.catch(() => true)) && (await this.canWake());
    if (shouldWatch && !this.#isBusy) this.#notices.watch((inbox) => this.#wake(inbox));
  }

  async #wake(inbox: Inbox): Promise<void> {
    // A new message would make the user's undo final.
    if (!this.#prompt || (await this.#session()).revert) return;
    const { agent, model, system } = this.#prompt.message;
    const { variant, ...chosen } = model as typeof model & { variant?: string };
    const parts = [
      { type: "text" as const, text: headline(inbox), ignored: true },
      { type: "text" as const, text: inbox.text, synthetic: true },
    ];
    const body = { agent, model: chosen, variant, system, parts };
    await this.host.session.promptAsync({ path: { id: this.tasks.session }, body, throwOnError: true });
  }

  async #session() {
    return (await this.host.session.get({ path: { id: this.tasks.session }, throwOnError: true })).data;
  }
}

function ownerOf({ sessionID, messageID }: Part) {
  return { sessionID, messageID };
}
