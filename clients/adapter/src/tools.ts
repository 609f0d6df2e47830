/** The bg_* tools. They are those of `taskward mcp`, so every host gets the same arguments, results and guidance. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

const PROTOCOL_VERSION = "2025-11-25";
const HANDSHAKE_ID = 1;
const REQUEST_ID = 2;

export interface Tool {
  name: string;
  title: string;
  description: string;
  inputSchema: { type: "object"; properties?: Record<string, object>; required?: string[] };
  annotations: Partial<Record<"readOnlyHint" | "destructiveHint" | "idempotentHint" | "openWorldHint", boolean>>;
}

export type Arguments = Record<string, unknown>;

/** The conversation that a call comes from. */
export interface Caller {
  session: string;
  cwd: string;
  /** Whether the agent may be promised a wake-up. If not, it is told to wait for its results. */
  canWake: boolean;
  signal?: AbortSignal | undefined;
}

export interface ToolResult {
  text: string;
  isError: boolean;
  /** Notices that came along. They have left the inbox, so the caller must show them. */
  notices: string | undefined;
}

/** The tools, and what a model should know about using them. */
export async function listTools(program: string): Promise<{ tools: Tool[]; instructions: string }> {
  const { handshake, result } = await request<{ tools: Tool[] }>(program, [], "tools/list", {}, {});
  return { tools: result.tools, instructions: handshake.instructions };
}

export async function callTool(program: string, name: string, args: Arguments, caller: Caller): Promise<ToolResult> {
  const flags = [`--session=${caller.session}`, ...(caller.canWake ? ["--channel"] : [])];
  type Reply = { content: { text: string }[]; isError?: boolean };
  const { result } = await request<Reply>(program, flags, "tools/call", { name, arguments: args }, caller);
  const [own, notices] = result.content;
  return { text: own?.text ?? "", isError: result.isError === true, notices: notices?.text };
}

/**
 * Starts a server for one request. That takes a few milliseconds, leaves no process to manage between calls,
 * and gives each task the host's present environment.
 */
async function request<Result>(
  program: string,
  flags: string[],
  method: string,
  params: object,
  { cwd, signal }: Partial<Caller>,
): Promise<{ handshake: { instructions: string }; result: Result }> {
  signal?.throwIfAborted();
  const server = spawn(program, ["mcp", ...flags], { cwd, env: { ...process.env, PWD: cwd } });
  await once(server, "spawn").catch((error: Error) => {
    throw new Error(`cannot run ${program}: ${error.message}. If it has moved, run \`taskward hook install\` again`);
  });
  const closed = new Promise((resolve) => server.once("close", resolve));
  let stderr = "";
  server.stderr.setEncoding("utf8").on("data", (text) => {
    stderr += text;
  });
  // A server that has gone is reported below, with what it said.
  server.stdin.on("error", () => {});
  const send = (message: object) => server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  // A reply that is on its way is still read, as it may hold a task's id or notices.
  const cancel = () => {
    send({ method: "notifications/cancelled", params: { requestId: REQUEST_ID } });
    server.stdin.end();
  };

  try {
    const clientInfo = { name: "taskward-adapter", version: "1" };
    send({
      id: HANDSHAKE_ID,
      method: "initialize",
      params: { protocolVersion: PROTOCOL_VERSION, capabilities: {}, clientInfo },
    });
    let handshake = { instructions: "" };
    for await (const line of createInterface({ input: server.stdout })) {
      const { id, result, error } = JSON.parse(line);
      if (error) throw new Error(error.message);
      if (id === REQUEST_ID) return { handshake, result };
      if (id !== HANDSHAKE_ID) continue;
      handshake = result;
      signal?.throwIfAborted();
      send({ method: "notifications/initialized" });
      send({ id: REQUEST_ID, method, params });
      signal?.addEventListener("abort", cancel);
    }
  } finally {
    signal?.removeEventListener("abort", cancel);
    // The server acknowledges the notices that it has sent, and then exits.
    server.stdin.end();
    server.stdout.resume();
    await closed;
  }
  signal?.throwIfAborted();
  throw new Error(`${program} ended without an answer: ${stderr.trim()}`);
}
