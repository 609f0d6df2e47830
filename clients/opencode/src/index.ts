/** Taskward as a plugin of OpenCode. It imports only types from OpenCode's packages, so nothing has to be installed. */

import type { Hooks, Plugin, ToolDefinition } from "@opencode-ai/plugin";
import type { Event } from "@opencode-ai/sdk";
import { permitted } from "../../adapter/src/permission.ts";
import { callTool, listTools, type Tool } from "../../adapter/src/tools.ts";
import { Conversation } from "./conversation.ts";
import { askAsBash, showAskedCommand } from "./permission.ts";

export function adapter(program: string): Plugin {
  /** Each project's conversations. They outlast the plugin, which OpenCode loads again when its settings change. */
  const projects = new Map<string, Map<string, Conversation>>();

  return async ({ client, directory }) => {
    const { tools, instructions } = await listTools(program);
    const conversations = projects.get(directory) ?? new Map<string, Conversation>();
    projects.set(directory, conversations);
    for (const conversation of conversations.values()) {
      conversation.host = client;
      conversation.becameIdle().catch(() => {});
    }

    const conversationOf = (session: string) => {
      const conversation = conversations.get(session) ?? new Conversation(program, session, client);
      conversations.set(session, conversation);
      return conversation;
    };

    const define = ({ name, description }: Tool): ToolDefinition => ({
      description: name === "bg_run" ? `${description}\n\n${instructions}` : description,
      // With no zod schemas here, OpenCode passes arguments on unchecked. `tool.definition` describes them.
      args: { unchecked: {} as never },
      async execute(given, context) {
        await context.ask({ permission: name, patterns: ["*"], always: ["*"], metadata: {} });
        const conversation = conversationOf(context.sessionID);
        const { tasks } = conversation;
        const check = (command: string, cwd: string) =>
          askAsBash(command, cwd, command === given.command, context).then(() => command);
        const args = await permitted(name, given, { tasks, cwd: context.directory, check });
        const canWake = await conversation.canWake();
        const caller = { session: tasks.session, cwd: context.directory, canWake, signal: context.abort };
        const { text, isError, notices } = await callTool(program, name, args, caller);
        // Notices come first, as OpenCode cuts the end off a result of many lines.
        const output = notices ? `${notices}\n${text}` : text;
        if (isError) throw new Error(output);
        return { title: String(args.command ?? args.task ?? ""), output };
      },
    });

    return {
      tool: Object.fromEntries(tools.map((tool) => [tool.name, define(tool)])),
      async "tool.definition"({ toolID }, definition) {
        const tool = tools.find(({ name }) => name === toolID);
        if (tool) Object.assign(definition, { jsonSchema: tool.inputSchema });
      },
      async "shell.env"({ sessionID }, { env }) {
        if (sessionID) env.TASKWARD_SESSION = sessionID;
      },
      "chat.message": ({ sessionID }, { message, parts }) =>
        conversationOf(sessionID).addNoticesToPrompt(message, parts),
      async "chat.params"({ sessionID, agent, message }) {
        // The agents that write titles and summaries get the message too.
        if (agent === message.agent) await conversations.get(sessionID)?.turnBegan(message.id);
      },
      async "tool.execute.after"({ sessionID }, result) {
        // The result of an MCP server's tool has another shape.
        if (typeof result?.output === "string")
          result.output = await conversationOf(sessionID).withNotices(result.output);
      },
      async event({ event }) {
        // A conversation may be deleted while it is looked up.
        await Promise.allSettled([follow(event, conversations), showAskedCommand(event, client)]);
      },
      async dispose() {
        for (const conversation of conversations.values()) conversation.becameBusy();
      },
    } satisfies Hooks;
  };
}

async function follow(event: Event, conversations: Map<string, Conversation>): Promise<void> {
  if (event.type === "session.status") {
    const conversation = conversations.get(event.properties.sessionID);
    if (event.properties.status.type === "idle") await conversation?.becameIdle();
    else conversation?.becameBusy();
  } else if (event.type === "message.part.updated") {
    const { part } = event.properties;
    if (part.type === "tool" && part.state.status === "completed") {
      await conversations.get(part.sessionID)?.toolResultStored(part.state.output);
    }
  } else if (event.type === "session.deleted") {
    conversations.get(event.properties.info.id)?.becameBusy();
    conversations.delete(event.properties.info.id);
  }
}
