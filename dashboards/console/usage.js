// The memory and the ports of running tasks. Nothing announces a change of these, so a visible page asks for them.

import { get } from "./api.js";
import { el } from "./dom.js";
import { size } from "./format.js";
import { meter } from "./meters.js";
import { change, derived, onChange, state } from "./state.js";
import { isRunning } from "./task.js";

/** @import { Task } from "./state.js" */
/** @import { Measurement } from "./wire.js" */

const PAUSE_MS = 2000;

/** @type {Map<string, Measurement>} */
let latest = new Map();
let isBusy = false;

const hasLocalTasks = derived(() => [...state.tasks.values()].some((task) => isRunning(task) && !task.pool));

async function measure() {
  if (isBusy || document.hidden || state.link !== "live" || !hasLocalTasks()) return;
  isBusy = true;
  /** @type {Measurement[]} */
  const found = await get("usage").catch(() => []);
  latest = new Map(found.map((measurement) => [measurement.id, measurement]));
  change();
  setTimeout(() => {
    isBusy = false;
    measure();
  }, PAUSE_MS);
}

/** @param {Task} task */
export function measured(task) {
  return isRunning(task) ? latest.get(task.id) : undefined;
}

/**
 * Its memory as text, with a meter if it has a limit.
 * @param {Task} task
 * @returns {(Node | string)[]}
 */
export function memory(task) {
  const { usage, memory_limit: limit } = measured(task) ?? {};
  const used = usage?.memory_bytes;
  if (used === undefined) return [];
  return limit ? [el("span", "use", `${size(used)} of ${size(limit)}`, meter("Memory", used, limit))] : [size(used)];
}

/** @param {Task} task */
export function portLinks(task) {
  // A server may listen on only one of the two loopback addresses, and this name covers both.
  const host = location.hostname === "127.0.0.1" ? "localhost" : location.hostname;
  return (measured(task)?.ports ?? []).map((port) =>
    Object.assign(el("a", "port", `:${port}`), {
      href: `http://${host}:${port}/`,
      target: "_blank",
      rel: "noreferrer",
    }),
  );
}

onChange(measure);
