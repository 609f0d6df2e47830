// What the page says of one task.

import { el, icon } from "./dom.js";
import { duration, sentence } from "./format.js";
import { now, state } from "./state.js";

/** @import { Task } from "./state.js" */

/** @type {Record<string, string>} */
const TONES = {
  queued: "queued",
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

/** @param {Task} task */
export function isProblem(task) {
  return ["bad", "warn"].includes(tone(task));
}

/**
 * The name of its colour and its icon.
 * @param {Task} task
 */
export function tone(task) {
  if (task.unreachable && isLive(task)) return "warn";
  return TONES[task.status] ?? "quiet";
}

/** @param {Task} task */
export function statusText(task) {
  if (!isLive(task)) return sentence(task.status);
  if (task.unreachable) return "Unreachable";
  if (task.stopping) return "Stopping";
  if (task.restart_at) return "Restarting";
  return task.waiting_for.length > 0 ? "Waiting" : sentence(task.status);
}

/** @param {Task} task */
export function badge(task) {
  return el("span", `badge ${tone(task)}`, icon(tone(task)), statusText(task));
}

/** @param {Task} task */
export function ranFor(task) {
  if (task.started === null) return "";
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
function nameOf(id) {
  return state.tasks.get(id)?.name ?? id;
}
