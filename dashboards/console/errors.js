// The passages of a failed task's log that best explain why. Each leads to its place in the log.

import { explain, readOutput } from "./api.js";
import { byId, el } from "./dom.js";
import { count } from "./format.js";
import { goTo } from "./output.js";
import { state } from "./state.js";
import { isLive, isProblem } from "./task.js";

/** @import { Task } from "./state.js" */

const MOST_BYTES = 2000;

const box = byId("errors");
let shownId = "";
/** If the last call failed, the state of the connection when it was made. It is repeated once that changes. */
let failedOnLink = "";
let visit = new AbortController();

/**
 * Errors that follow each other come as one passage, often with a blank line between them.
 * @param {{line: number, text: string}} passage
 */
function paragraphs({ line, text }) {
  return [...text.matchAll(/[^\n]+(\n[^\n]+)*/g)].map(({ 0: paragraph, index }) => ({
    line: line + text.slice(0, index).split("\n").length - 1,
    text: paragraph,
  }));
}

/**
 * @param {string} id
 * @param {string} stream
 */
async function buttons(id, stream) {
  const { errors = [] } = await readOutput(id, { view: "errors", stream, max_bytes: MOST_BYTES }, visit);
  return errors.flatMap(paragraphs).map(({ line, text }) => {
    const where = `${stream === "stderr" ? "stderr line" : "Line"} ${count(line)}`;
    const button = el("button", "", el("span", "note", where), el("code", "", text.trimEnd()));
    return Object.assign(button, { onclick: () => goTo({ stream, line, find: "" }) });
  });
}

/** @param {Task | undefined} task */
export async function showErrors(task) {
  const id = task && !isLive(task) && isProblem(task) && !task.log_evicted ? task.id : "";
  const { link } = state;
  const shouldRetry = failedOnLink !== "" && failedOnLink !== link;
  if (id === shownId && !shouldRetry) return;
  [shownId, failedOnLink] = [id, ""];
  visit.abort();
  visit = new AbortController();
  box.replaceChildren();
  if (!id) return;
  const [streams, { signal }] = [task?.stderr ? ["stdout", "stderr"] : ["stdout"], visit];
  try {
    box.replaceChildren(...(await Promise.all(streams.map((stream) => buttons(id, stream)))).flat());
  } catch (error) {
    if (signal.aborted) return;
    failedOnLink = link;
    box.replaceChildren(el("p", "note", `Cannot look for its errors: ${explain(error)}.`));
  }
}
