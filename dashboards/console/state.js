// All that the page knows. Whoever changes it has the page drawn again, once for each frame at most.

/** @import { Figures, OverviewUpdate, WireTask } from "./wire.js" */
/** @typedef {WireTask & {created: number, started: number | null, ended: number | null}} Task */

export const state = {
  /** @type {"connecting" | "live" | "lost" | "signed-out"} */
  link: "connecting",
  /** @type {Figures | null} */
  figures: null,
  /** @type {Map<string, Task>} */
  tasks: new Map(),
  /** Goes up whenever `tasks` changes. */
  version: 0,
  /** The daemon's clock less this browser's. */
  skew: 0,
  /** When the daemon was lost. */
  lostAt: 0,

  /** Empty for all of them. */
  session: "",
  filter: "all",
  search: "",
  /** The timeline's, in seconds. 0 lets it choose. */
  span: 0,
  /** The id of the task under the cursor, or empty. */
  selected: "",
  /** Whether that task's detail is shown. */
  isOpen: false,
  stream: "stdout",
  /** What its log is searched for. */
  find: "",
  /** The line of its log that is shown, or 0. */
  line: 0,
  /** Why the page has changed the view by itself. */
  notice: "",
};

/** @type {(() => void)[]} */
const drawers = [];
let isDue = false;

/** @param {() => void} draw */
export function onChange(draw) {
  drawers.push(draw);
}

/** @param {Partial<typeof state>} changes */
export function change(changes = {}) {
  Object.assign(state, changes);
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(drawNow);
}

/** For a caller that is about to focus something that its change reveals. */
export function drawNow() {
  isDue = false;
  for (const draw of drawers) draw();
}

/** The daemon's time. It stands still while the daemon is lost, as nothing is known of what has run since. */
export function now() {
  return state.link === "lost" ? state.lostAt : Date.now() + state.skew;
}

/**
 * @param {OverviewUpdate} update
 * @param {boolean} isFirst
 */
export function learn({ now, changed, gone, ...figures }, isFirst) {
  if (isFirst) state.tasks.clear();
  for (const id of gone) state.tasks.delete(id);
  changed.forEach(remember);
  const version = state.version + Number(isFirst || gone.length > 0);
  change({ link: "live", figures, version, skew: Date.parse(now) - Date.now() });
}

/** @param {WireTask} task */
export function remember(task) {
  /** @param {string | null} time */
  const parsed = (time) => (time === null ? null : Date.parse(time));
  const times = {
    created: Date.parse(task.created_at),
    started: parsed(task.started_at),
    ended: parsed(task.ended_at),
  };
  state.tasks.set(task.id, Object.assign(task, times));
  state.version += 1;
}

/**
 * Works a value out again only when the tasks or the filters have changed.
 * @template T
 * @param {() => T} derive
 * @returns {() => T}
 */
export function derived(derive) {
  /** @type {{inputs: string, value: T} | undefined} */
  let last;
  return () => {
    const inputs = JSON.stringify([state.version, state.session, state.filter, state.search]);
    if (last?.inputs !== inputs) last = { inputs, value: derive() };
    return last.value;
  };
}
