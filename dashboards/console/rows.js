// Which tasks the filters let through, and their order: those that need input, the live ones by session, the finished.

import { count } from "./format.js";
import { derived, state } from "./state.js";
import { isLive, isProblem, isRunning, needsInput, statusText } from "./task.js";

/** @import { Task } from "./state.js" */
/**
 * A task, or a line about the tasks near it.
 * @typedef {{key: string, kind: "task", task: Task, position: number, isNested: boolean}} TaskRow
 * @typedef {{key: string, kind: "heading" | "more", title: string, note: string, session: string}} TextRow
 * @typedef {TaskRow | TextRow} Row
 */

/** Among several sessions, so that one long queue does not push the others out of sight. */
const QUEUED_SHOWN = 5;

/** @param {Task} task */
function searchedText(task) {
  const labels = Object.entries(task.labels).map((label) => label.join("="));
  const { id, name, session, command, description, pool, node, status, cause, locks } = task;
  const texts = [id, name, session, command, description, pool, node, status, statusText(task), cause];
  return [...texts, ...locks, ...labels].join("\n").toLowerCase();
}

export const matching = derived(() => {
  const words = state.search.toLowerCase().split(/\s+/).filter(Boolean);
  /** @param {string} text */
  const hasWords = (text) => words.every((word) => text.includes(word));
  return [...state.tasks.values()].filter(
    (task) =>
      (!state.session || task.session === state.session) &&
      (state.filter !== "live" || isLive(task)) &&
      (state.filter !== "problems" || isProblem(task)) &&
      (words.length === 0 || hasWords(searchedText(task))),
  );
});

/**
 * Moves each child under its parent, where both are among `tasks`.
 * @param {Task[]} tasks
 * @returns {[task: Task, isNested: boolean][]}
 */
function nested(tasks) {
  const ids = new Set(tasks.map((task) => task.id));
  const under = Map.groupBy(tasks, ({ parent }) => (parent && ids.has(parent) ? parent : ""));
  /** @type {(task: Task, isNested: boolean) => [Task, boolean][]} */
  const family = (task, isNested) => [
    [task, isNested],
    ...(under.get(task.id) ?? []).sort((a, b) => a.created - b.created).flatMap((child) => family(child, true)),
  ];
  return (under.get("") ?? []).flatMap((task) => family(task, false));
}

export const layout = derived(() => {
  /** @type {Row[]} */
  const rows = [];
  /** @type {Task[]} */
  const tasks = [];
  /** @param {Task[]} section */
  const add = (section) => {
    for (const [task, isNested] of nested(section)) {
      rows.push({ key: `task-${task.id}`, kind: "task", task, position: tasks.push(task), isNested });
    }
  };

  const live = matching().filter(isLive);
  live.sort((a, b) => a.created - b.created);
  const asking = live.filter(needsInput);
  if (asking.length > 0) {
    rows.push({ key: "asking", kind: "heading", title: "Needs input", note: count(asking.length), session: "" });
  }
  add(asking);

  const others = live.filter((task) => !needsInput(task));
  const sessions = [...Map.groupBy(others, (task) => task.session)].sort(([a], [b]) => a.localeCompare(b));
  for (const [session, all] of sessions) {
    const running = all.filter(isRunning);
    const queued = all.filter((task) => task.status === "queued");
    const restarting = all.filter((task) => task.status === "running" && !isRunning(task));
    const note = Object.entries({ running, restarting, queued }).map(
      ([word, alike]) => alike.length && `${count(alike.length)} ${word}`,
    );
    rows.push({
      key: `in-${session}`,
      kind: "heading",
      title: session,
      note: note.filter(Boolean).join(", "),
      session,
    });
    const shown = state.session || state.search ? queued : queued.slice(0, QUEUED_SHOWN);
    add([...running, ...restarting, ...shown]);
    if (shown.length < queued.length) {
      const title = `${count(queued.length - shown.length)} more queued`;
      rows.push({ key: `more-${session}`, kind: "more", title, note: "Choose the session to see them", session });
    }
  }

  const finished = matching().filter((task) => !isLive(task));
  finished.sort((a, b) => (b.ended ?? 0) - (a.ended ?? 0));
  if (finished.length > 0) {
    rows.push({ key: "finished", kind: "heading", title: "Finished", note: count(finished.length), session: "" });
  }
  add(finished);
  return { rows, tasks };
});
