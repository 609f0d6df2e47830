// What the page says of one task.

import { el, icon } from "./dom.js";
import { duration, sentence } from "./format.js";
import { now, state } from "./state.js";

/** @import { Task } from "./state.js" */

/** @type {Record<string, string>} */
const TONES = {
  running: "running",
  succeeded: "good",
  failed: "bad",
  lost: "bad",
  timed_out: "warn",
  output_limit: "warn",
};

/** @param {Task} task */
export function isLive(task) {
  return task.status === "running" || task.status === "queued";
}

/**
 * Whether it is queued, or between two attempts.
 * @param {Task} task
 */
export function isWaiting(task) {
  return task.status === "queued" || (task.status === "running" && task.restart_at !== null);
}

/** @param {Task} task */
export function isRunning(task) {
  return isLive(task) && !isWaiting(task);
}

/** @param {Task} task */
export function needsInput(task) {
  return isRunning(task) && !task.stopping && task.needs_input !== null;
}

/** @param {Task} task */
export function isProblem(task) {
  const retriesAfterFailure = isWaiting(task) && (task.previous_attempt?.status ?? "succeeded") !== "succeeded";
  return retriesAfterFailure || ["bad", "warn", "asking"].includes(tone(task));
}

/**
 * The name of its colour and its icon.
 * @param {Task} task
 */
export function tone(task) {
  if (task.unreachable && isLive(task)) return "warn";
  if (needsInput(task)) return "asking";
  if (isWaiting(task)) return "queued";
  return TONES[task.status] ?? "quiet";
}

/** @param {Task} task */
export function statusText(task) {
  if (!isLive(task)) return sentence(task.status);
  if (task.unreachable) return "Unreachable";
  if (task.stopping) return "Stopping";
  if (needsInput(task)) return "Needs input";
  if (task.restart_at) return "Restarting";
  return task.waiting_for.length > 0 ? "Waiting" : sentence(task.status);
}

/** @param {Task} task */
export function badge(task) {
  return el("span", `badge ${tone(task)}`, icon(tone(task)), statusText(task));
}

/** @param {Task} task */
export function ranFor(task) {
  if (task.started === null || isWaiting(task)) return "";
  return duration(task.ended === null ? Math.max(1000, now() - task.started) : task.ended - task.started);
}

/** @param {Task} task */
export function loggedBytes(task) {
  return task.bytes + (task.stderr?.bytes ?? 0);
}

/**
 * The few words beside its name.
 * @param {Task} task
 * @returns {string[]}
 */
export function tags(task) {
  const failure = task.signal ? `SIG${task.signal}` : task.exit_code ? `exit ${task.exit_code}` : "";
  const awaited = isLive(task) ? task.waiting_for : [];
  const names = awaited.length > 2 ? `${awaited.length} tasks` : awaited.map(nameOf).join(", ");
  return [
    task.status === "failed" ? failure : "",
    task.node ? `on ${task.node}` : task.pool ? `pool ${task.pool}` : "",
    names && `after ${names}`,
    task.attempt > 1 ? `attempt ${task.attempt}` : "",
  ].filter(Boolean);
}

/** @param {string} id */
export function nameOf(id) {
  return state.tasks.get(id)?.name ?? id;
}
