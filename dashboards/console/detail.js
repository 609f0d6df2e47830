// The panel of one task.

import { byId, byIdAs, choice, el, fill, icon } from "./dom.js";
import { duration, moment, sentence, size } from "./format.js";
import { list } from "./list.js";
import { log, showLog } from "./log.js";
import { change, derived, drawNow, now, onChange, state } from "./state.js";
import { badge, isLive, loggedBytes, ranFor, statusText, tone } from "./task.js";

/** @import { Task } from "./state.js" */
/** @typedef {[term: string, value: string | Node[] | null | false | undefined, isWide?: boolean]} Fact */

const panel = byId("detail");
let stream = "stdout";
const showStream = choice("stream", (chosen) => {
  stream = chosen;
  change();
});

const childrenOf = derived(() => Map.groupBy(state.tasks.values(), (task) => task.parent));

/** @param {string} id */
function link(id) {
  const task = state.tasks.get(id);
  if (!task) return el("code", "", id);
  const href = `#${new URLSearchParams({ session: state.session, task: id })}`;
  const label = { href, title: statusText(task) };
  return Object.assign(el("a", `badge ${tone(task)}`, icon(tone(task)), el("span", "name", task.name)), label);
}

/**
 * @param {Task} task
 * @returns {Fact[]}
 */
function facts(task) {
  const { started, deadline, usage, previous_attempt: previous } = task;
  const left = task.status === "running" && deadline !== null && Date.parse(deadline) - now();
  const labels = Object.entries(task.labels).map((label) => el("span", "tag", label.join("=")));
  const children = childrenOf().get(task.id);
  return [
    ["Id", [el("code", "", task.id)]],
    ["Session", task.session],
    ["Pool", task.pool],
    ["Node", task.node],
    started === null ? ["Accepted", moment(task.created)] : ["Started", moment(started)],
    ["Duration", ranFor(task)],
    ["Time left", left !== false && duration(Math.max(1000, left))],
    ["Attempt", task.restart && task.attempt > 0 && `${task.attempt} of ${task.restart.max + 1}`],
    ["Next attempt", isLive(task) && task.restart_at && moment(Date.parse(task.restart_at))],
    ["Process", isLive(task) && task.pid?.toString()],
    ["Exit", task.signal ? `SIG${task.signal}` : task.exit_code?.toString()],
    ["Output", started !== null && size(loggedBytes(task))],
    ["CPU time", usage && duration(1000 * usage.cpu_secs)],
    ["Peak memory", usage && size(usage.peak_memory_bytes)],
    ["Previous attempt", previous && [sentence(previous.status), previous.reason].filter(Boolean).join(": "), true],
    ["After", task.after.length > 0 && task.after.map(link), true],
    ["Progress", task.progress, true],
    ["Part of", task.parent && [link(task.parent)], true],
    ["Parts", children?.toSorted((a, b) => a.created - b.created).map((child) => link(child.id)), true],
    ["Folder", task.cwd && [el("code", "", task.cwd)], true],
    ["Description", task.description, true],
    ["Labels", labels.length > 0 && labels, true],
  ];
}

/** @param {Fact} fact */
function entry([term, value, isWide]) {
  if (!value) return [];
  return [
    el("div", isWide ? "wide" : "", el("dt", "", term), el("dd", "", ...(Array.isArray(value) ? value : [value]))),
  ];
}

/** @param {Task} task */
function draw(task) {
  fill(byId("name"), task.name);
  fill(byId("status"), badge(task));
  fill(byId("command"), task.command);
  fill(Object.assign(byId("reason"), { hidden: !task.reason, className: tone(task) }), task.reason ?? "");
  fill(byId("facts"), ...facts(task).flatMap(entry));
  Object.assign(byId("stop"), { hidden: !isLive(task), disabled: state.link !== "live" });
  byIdAs("rerun", HTMLButtonElement).disabled = state.link !== "live";
  byId("stream").hidden = !task.stderr;
  if (!task.stderr) stream = "stdout";
  showStream(stream);
}

export function open() {
  change({ isOpen: true });
  drawNow();
  log.focus();
}

export function close() {
  change({ isOpen: false });
  drawNow();
  list.focus();
}

onChange(() => {
  const task = state.isOpen ? state.tasks.get(state.selected) : undefined;
  const hadFocus = panel.contains(document.activeElement);
  panel.hidden = !task;
  if (task) draw(task);
  // What had the focus may be gone.
  if (hadFocus && !document.activeElement?.matches("#detail :not([hidden])")) log.focus();
  if (hadFocus && !task) list.focus();
  showLog(task?.id ?? "", stream);
});
byId("close").addEventListener("click", close);
