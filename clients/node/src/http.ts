// One request on a connection of its own, with no time limit.

import { closeSync, openSync } from "node:fs";
import { type IncomingMessage, request } from "node:http";
import { basename, dirname } from "node:path";
import { ConnectionLostError, DaemonError, refusal } from "./errors.ts";
import { type ErrorCode, VERSION } from "./types.ts";
import { decode } from "./wire.ts";

const LONGEST_ADDRESS = process.platform === "linux" ? 107 : 103;
const MAX_BODY_BYTES = 1024 * 1024;
/** Bun has a name of its own for a refused connection. */
const NOBODY_LISTENS = new Set(["ENOENT", "ECONNREFUSED", "EAGAIN", "FailedToOpenSocket"]);

/** Nothing was sent, so any call may be made again. */
export class NotListening extends DaemonError {
  override name = "DaemonError";
}

export interface HttpRequest {
  method: string;
  path: string;
  body?: Buffer;
  signal?: AbortSignal;
}

/** Returns a successful reply whose body is still to be read, or throws the daemon's refusal. */
export async function send(socket: string, call: HttpRequest): Promise<IncomingMessage> {
  // The daemon would hang up before it had the whole body, which looks like a crash.
  if (call.body && call.body.length > MAX_BODY_BYTES) throw refusal("too_large", "a request may have at most 1 MiB");
  const reply = await connect(socket, call);
  if ((reply.statusCode ?? 0) < 400) return reply;
  const body = await readText(reply, call.signal);
  if (!body.startsWith("{")) throw refusal("invalid_request", `the daemon refused the request: ${reply.statusMessage}`);
  const { error } = decode<{ error: { code: ErrorCode; message: string } }>(body);
  throw refusal(error.code, error.message);
}

export async function* readPieces(reply: IncomingMessage, signal?: AbortSignal): AsyncGenerator<Buffer> {
  try {
    yield* reply;
  } catch (cause) {
    signal?.throwIfAborted();
    throw new ConnectionLostError({ cause });
  }
  signal?.throwIfAborted();
}

export async function readText(reply: IncomingMessage, signal?: AbortSignal): Promise<string> {
  const pieces = [];
  for await (const piece of readPieces(reply, signal)) pieces.push(piece);
  return Buffer.concat(pieces).toString();
}

async function connect(socket: string, { method, path, body, signal }: HttpRequest): Promise<IncomingMessage> {
  const isTooLong = Buffer.byteLength(socket) > LONGEST_ADDRESS;
  if (isTooLong && process.platform !== "linux") {
    throw new DaemonError(`${socket} is too long for a socket's address; choose a shorter TASKWARD_HOME`);
  }
  const headers = {
    "user-agent": `taskward/${VERSION} node`,
    connection: "close",
    "content-length": body?.length ?? 0,
  };
  let folder: number | undefined;
  try {
    // A socket whose path is too long is named through a descriptor of its folder.
    folder = isTooLong ? openSync(dirname(socket), "r") : undefined;
    const socketPath = isTooLong ? `/proc/self/fd/${folder}/${basename(socket)}` : socket;
    return await new Promise((resolve, reject) => {
      request({ socketPath, method, path, headers, signal, agent: false }, resolve).on("error", reject).end(body);
    });
  } catch (cause) {
    signal?.throwIfAborted();
    const { code = "", syscall } = cause as NodeJS.ErrnoException;
    const message = `cannot connect to ${socket} (${code})`;
    // The daemon closed its socket while this connection waited to be accepted.
    const wasTurnedAway = syscall === "connect" && code === "ECONNRESET";
    if (NOBODY_LISTENS.has(code) || wasTurnedAway) throw new NotListening(message, { cause });
    throw syscall === "connect" ? new DaemonError(message, { cause }) : new ConnectionLostError({ cause });
  } finally {
    if (folder !== undefined) closeSync(folder);
  }
}
