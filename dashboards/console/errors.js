// The passages of a failed task's log that best explain why. Each leads to its place in the log.

import { explain, readOutput } from "./api.js";
import { byId, el } from "./dom.js";
import { count } from "./format.js";
import { goTo } from "./output.js";
import { isLive, isProblem } from "./task.js";

/** @import { Task } from "./state.js" */

const MOST_BYTES = 2000;

const box = byId("errors");
let shownId = "";
let visit = new AbortController();

/**
 * @param {string} id
 * @param {string} stream
 */
async function buttons(id, stream) {
  const { errors = [] } = await readOutput(id, { view: "errors", stream, max_bytes: MOST_BYTES }, visit);
  return errors.map(({ line, text }) => {
    const where = `${stream === "stderr" ? "stderr line" : "Line"} ${count(line)}`;
    const button = el("button", "", el("span", "note", where), el("code", "", text.trimEnd()));
    return Object.assign(button, { onclick: () => goTo({ stream, line, find: "" }) });
  });
}

/** @param {Task | undefined} task */
export async function showErrors(task) {
  const id = task && !isLive(task) && isProblem(task) && !task.log_evicted ? task.id : "";
  if (id === shownId) return;
  shownId = id;
  visit.abort();
  visit = new AbortController();
  box.replaceChildren();
  if (!id) return;
  const [streams, { signal }] = [task?.stderr ? ["stdout", "stderr"] : ["stdout"], visit];
  try {
    box.replaceChildren(...(await Promise.all(streams.map((stream) => buttons(id, stream)))).flat());
  } catch (error) {
    if (!signal.aborted) box.replaceChildren(el("p", "note", `Cannot look for its errors: ${explain(error)}.`));
  }
}
