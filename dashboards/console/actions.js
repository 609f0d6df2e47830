// Stop and rerun. Each asks first, as a single key leads here.

import { post, Refusal } from "./api.js";
import { byId, byIdAs, fill } from "./dom.js";
import { change, remember, state } from "./state.js";
import { isLive } from "./task.js";

/** @import { Task } from "./state.js" */
/** @import { WireTask } from "./wire.js" */

const TOAST_MS = 8000;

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
 * @param {"stop" | "rerun"} action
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

function chosen() {
  return state.link === "live" ? state.tasks.get(state.selected) : undefined;
}

export async function stop() {
  const task = chosen();
  if (!task || !isLive(task)) return;
  if (await confirmed(task, "Stop", "This ends the task, and every process that it started.")) await send(task, "stop");
}

export async function rerun() {
  const task = chosen();
  if (!task) return;
  if (!(await confirmed(task, "Rerun", "This starts a new task with the same folder, environment and limits."))) return;
  const again = await send(task, "rerun");
  if (!again) return;
  // The stream may have been quicker, and then knows better.
  if (!state.tasks.has(again.id)) remember(again);
  change({ selected: again.id });
}

byId("stop").addEventListener("click", stop);
byId("rerun").addEventListener("click", rerun);
