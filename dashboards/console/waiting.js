// What a task waits for, in words.

import { duration } from "./format.js";
import { now, state } from "./state.js";
import { isLive } from "./task.js";

/** @import { Task } from "./state.js" */

/**
 * The thing that it waits for, and the tasks in its way. Empty if it does not wait.
 * @template Name
 * @param {Task} task
 * @param {(id: string) => Name} named
 * @returns {(string | Name)[]}
 */
export function awaited(task, named) {
  if (!isLive(task) || !task.blocked_by) return [];
  const { kind, name, tasks } = task.blocked_by;
  /** @type {(lead: string, ids: string[]) => (string | Name)[]} */
  const listed = (lead, ids) => ids.flatMap((id, index) => [index === 0 ? lead : ", ", named(id)]);
  switch (kind) {
    case "slot":
      return ["one of the daemon's slots", ...listed(", held by ", tasks)];
    case "session_slot":
      return ["a slot of its session", ...listed(", held by ", tasks)];
    case "lock": {
      const ahead = tasks.filter((id) => state.tasks.get(id)?.blocked_by?.kind === "lock");
      const holders = tasks.filter((id) => !ahead.includes(id));
      return [`the lock ${name}`, ...listed(", held by ", holders), ...listed(", behind ", ahead)];
    }
    case "task":
      return listed("the end of ", task.waiting_for);
    case "backoff": {
      const left = Date.parse(task.restart_at ?? "") - now();
      return [`attempt ${task.attempt + 1}${left >= 1000 ? `, in ${duration(left)}` : ""}`];
    }
    case "node":
      return [`a node of the pool ${name}`];
    default:
      return [];
  }
}
