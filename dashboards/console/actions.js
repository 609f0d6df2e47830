// Stop, restart and rerun. Each asks first, as a single key leads here.

import { navigate, opening } from "./address.js";
import { post, Refusal } from "./api.js";
import { byId, byIdAs, fill } from "./dom.js";
import { counted } from "./format.js";
import { isListed, move } from "./list.js";
import { remember, state } from "./state.js";
import { isLive } from "./task.js";

/** @import { Task } from "./state.js" */
/** @import { WireTask } from "./wire.js" */

const TOAST_MS = 8000;
const SAME_AGAIN = "a new task with the same folder, environment and limits";

const dialog = byIdAs("confirm", HTMLDialogElement);
let toastTimer = 0;

/** @param {string} message */
function toast(message) {
  fill(byId("toast"), message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(byId("toast")), TOAST_MS);
}

/**
 * @param {Task} task
 * @param {string} verb
 * @param {string} consequence
 * @returns {Promise<boolean>}
 */
function confirmed(task, verb, consequence) {
  fill(byId("question"), `${verb} ${task.name}?`);
  fill(byId("subject"), task.command);
  fill(byId("consequence"), consequence);
  fill(byId("yes"), verb);
  byId("yes").className = verb === "Stop" ? "danger" : "primary";
  dialog.returnValue = "";
  dialog.showModal();
  byId("yes").focus();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}

/**
 * @param {Task} task
 * @param {"stop" | "restart" | "rerun"} action
 * @returns {Promise<WireTask | undefined>}
 */
async function send(task, action) {
  try {
    return await post(`tasks/${task.id}/${action}`);
  } catch (error) {
    const unknown = `The daemon did not answer, so the ${action} of ${task.name} may not have happened.`;
    toast(error instanceof Refusal ? `Cannot ${action} ${task.name}: ${error.message}` : unknown);
    return undefined;
  }
}

/** The task in the panel, or else the one under the cursor, which is scrolled into sight. */
function chosen() {
  if (state.link !== "live" || !(state.isOpen || isListed())) return undefined;
  if (!state.isOpen) move(0);
  return state.tasks.get(state.selected);
}

/**
 * Moves on to the task that an action has started, unless the user has gone elsewhere meanwhile.
 * @param {Task} old
 * @param {WireTask | undefined} started
 */
function showSuccessor(old, started) {
  if (!started || state.selected !== old.id) return;
  // The stream may have been quicker, and then knows better.
  if (!state.tasks.has(started.id)) remember(started);
  navigate({ ...opening(started.id), isOpen: state.isOpen });
}

/**
 * What stopping a task does to the tasks that wait for it.
 * @param {Task} task
 */
function effectOnOthers(task) {
  const others = [...state.tasks.values()].filter(isLive);
  const dependants = others.filter((other) => other.waiting_for.includes(task.id));
  /** @param {Task} other */
  const waitsForLock = ({ blocked_by: by }) => by?.kind === "lock" && by.tasks.includes(task.id);
  const skipped = dependants.length > 0 ? ` ${counted(dependants.length, "task")} after it will be skipped.` : "";
  return skipped + (others.some(waitsForLock) ? " Its lock goes to the next task in line." : "");
}

export async function stop() {
  const task = chosen();
  if (!task || !isLive(task)) return;
  const consequence = `This ends the task, and every process that it started.${effectOnOthers(task)}`;
  if (await confirmed(task, "Stop", consequence)) await send(task, "stop");
}

export async function restart() {
  const task = chosen();
  if (!task || !isLive(task)) return;
  const consequence = `This stops the task, and then starts ${SAME_AGAIN}.${effectOnOthers(task)}`;
  if (await confirmed(task, "Restart", consequence)) showSuccessor(task, await send(task, "restart"));
}

export async function rerun() {
  const task = chosen();
  if (!task) return;
  const first = isLive(task) ? " The first one goes on. To replace it, use Restart." : "";
  if (await confirmed(task, "Rerun", `This starts ${SAME_AGAIN}.${first}`))
    showSuccessor(task, await send(task, "rerun"));
}

byId("restart").addEventListener("click", restart);
byId("stop").addEventListener("click", stop);
byId("rerun").addEventListener("click", rerun);
