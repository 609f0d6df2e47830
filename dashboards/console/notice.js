// Saying so when the chosen session or task is not there.

import { byId, fill } from "./dom.js";
import { change, onChange, state } from "./state.js";

/** The open task when it was last seen. */
let seen = { id: "", name: "" };

function leaveClosedSession() {
  if (!state.session || state.figures?.sessions.some((session) => session.name === state.session)) return;
  change({ session: "", notice: `The session “${state.session}” is closed or unknown, so all sessions are shown.` });
}

/** The address keeps the task, as one that has only just started may yet appear. */
function missingTask() {
  if (!state.isOpen || !state.figures) return "";
  const task = state.tasks.get(state.selected);
  if (task) {
    seen = task;
    return "";
  }
  if (seen.id === state.selected) return `The task “${seen.name}” has been removed, or is now too old to be listed.`;
  return `No task with the id “${state.selected}” is listed. It may have been removed, or be too old.`;
}

onChange(() => {
  if (state.link === "live") leaveClosedSession();
  const text = [state.notice, missingTask()].filter(Boolean).join(" ");
  byId("notice").hidden = !text;
  fill(byId("notice-text"), text);
});
byId("dismiss").addEventListener("click", () => {
  change({ notice: "", isOpen: state.isOpen && !missingTask() });
});
