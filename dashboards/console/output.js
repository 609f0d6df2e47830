// The lower half of a task's panel: the end of its log, or an excerpt, under their controls.

import { navigate, typeSearch } from "./address.js";
import { byId, byIdAs, choice, fill } from "./dom.js";
import { excerpt, excerptState, refreshExcerpt, showExcerpt } from "./excerpt.js";
import { isFollowing, jumpToEnd, log, logState, showLog } from "./log.js";
import { drawNow, state } from "./state.js";

/** @import { Task } from "./state.js" */

export const find = byIdAs("find", HTMLInputElement);
const showStream = choice("stream", (stream) => navigate({ stream, line: 0 }));

export function focusOutput() {
  (excerpt.hidden ? log : excerpt).focus();
}

/** @param {Partial<typeof state>} place */
export function goTo(place) {
  navigate(place);
  drawNow();
  focusOutput();
}

export function searchAgain() {
  refreshExcerpt();
  goTo({ line: 0 });
}

/** @param {Task | undefined} task */
export function showOutput(task) {
  const stream = task?.stderr ? state.stream : "stdout";
  const wanted = { stream, hasStderr: Boolean(task?.stderr), find: state.find, line: state.line };
  const place = task && (state.find || state.line) ? { id: task.id, ...wanted } : undefined;
  showLog(task, stream);
  showExcerpt(place);
  // Not `hidden`, which would lose the reader's place.
  log.classList.toggle("covered", place !== undefined);
  fill(byId("log-state"), place ? excerptState : logState());
  byId("follow").hidden = !place && isFollowing;
  byId("matches").hidden = !(state.find && state.line);
  byId("stream").hidden = !task?.stderr;
  showStream(stream);
  if (find.value !== state.find) find.value = state.find;
}

find.addEventListener("input", () => typeSearch("find", find.value, { line: 0 }));
byId("matches").addEventListener("click", () => goTo({ line: 0 }));
byId("follow").addEventListener("click", () => {
  jumpToEnd();
  goTo({ find: "", line: 0 });
});
