export { Client, type ClientOptions, Scope } from "./client.ts";
export type { Abortable, RequestOptions } from "./connection.ts";
export type { DaemonInfo } from "./daemon.ts";
export {
  ConflictError,
  ConnectionLostError,
  DaemonError,
  InvalidRequestError,
  NoRoomError,
  TaskwardError,
  UnknownTaskError,
} from "./errors.ts";
export type { NoticesOptions } from "./notices.ts";
export { type StreamOptions, Task } from "./task.ts";
export * from "./types.ts";
