// The panel of one task.

import { addressOf, navigate, opening } from "./address.js";
import { byId, byIdAs, el, fill, icon } from "./dom.js";
import { showErrors } from "./errors.js";
import { count, duration, moment, sentence, size } from "./format.js";
import { list } from "./list.js";
import { focusOutput, goTo, showOutput } from "./output.js";
import { change, derived, drawNow, now, onChange, state } from "./state.js";
import { badge, isLive, isRunning, loggedBytes, needsInput, ranFor, statusText, tone } from "./task.js";
import { measured, memory, portLinks } from "./usage.js";
import { awaited } from "./waiting.js";

/** @import { Task } from "./state.js" */
/** @typedef {[term: string, value: string | (Node | string)[] | null | false | undefined, isWide?: boolean]} Fact */

const [panel, overview] = [byId("detail"), byId("overview")];
/** Where the style sheet lays the panel over the rest. */
const narrow = matchMedia("(width < 1180px)");

const childrenOf = derived(() => Map.groupBy(state.tasks.values(), (task) => task.parent));

/** @param {string} id */
function link(id) {
  const task = state.tasks.get(id);
  if (!task) return el("code", "", id);
  const label = { href: addressOf(opening(id)), title: statusText(task) };
  return Object.assign(el("a", `badge ${tone(task)}`, icon(tone(task)), el("span", "name", task.name)), label);
}

/**
 * @param {Task} task
 * @returns {Fact[]}
 */
function facts(task) {
  const { started, deadline, previous_attempt: previous } = task;
  const usage = measured(task)?.usage ?? task.usage;
  const left = isRunning(task) && deadline !== null && Date.parse(deadline) - now();
  const labels = Object.entries(task.labels).map((label) => el("span", "tag", label.join("=")));
  const children = childrenOf().get(task.id);
  return [
    ["Id", [el("code", "", task.id)]],
    ["Session", task.session],
    ["Pool", task.pool],
    ["Node", task.node],
    started === null ? ["Accepted", moment(task.created)] : ["Started", moment(started)],
    ["Duration", ranFor(task)],
    ["Queued for", task.status === "queued" && duration(Math.max(1000, now() - task.created))],
    ["Time left", left !== false && duration(Math.max(1000, left))],
    ["Attempt", task.restart && task.attempt > 0 && `${task.attempt} of ${task.restart.max + 1}`],
    ["Next attempt", isLive(task) && task.restart_at && moment(Date.parse(task.restart_at))],
    ["Process id", isRunning(task) && task.pid?.toString()],
    ["Exit", task.signal ? `SIG${task.signal}` : task.exit_code?.toString()],
    ["Output", started !== null && size(loggedBytes(task))],
    ["CPU time", usage && duration(1000 * usage.cpu_secs)],
    ["Memory", memory(task)],
    ["Processes", usage?.processes !== undefined && count(usage.processes)],
    ["Ports", portLinks(task)],
    ["Locks", task.locks.map((lock) => el("span", "tag", lock))],
    ["Peak memory", !isLive(task) && usage && size(usage.peak_memory_bytes)],
    ["Previous attempt", previous && [sentence(previous.status), previous.reason].filter(Boolean).join(": "), true],
    ["After", task.after.map(link), true],
    ["Progress", task.progress, true],
    ["Part of", task.parent && [link(task.parent)], true],
    ["Parts", children?.toSorted((a, b) => a.created - b.created).map((child) => link(child.id)), true],
    ["Folder", task.cwd && [el("code", "", task.cwd)], true],
    ["Description", task.description, true],
    ["Labels", labels, true],
  ];
}

/** @param {Fact} fact */
function entry([term, value, isWide]) {
  if (!value || value.length === 0) return [];
  return [
    el("div", isWide ? "wide" : "", el("dt", "", term), el("dd", "", ...(Array.isArray(value) ? value : [value]))),
  ];
}

/**
 * Explains its status: its prompt and how to answer it, what it waits for, or why it ended.
 * @param {Task} task
 * @returns {(Node | string)[]}
 */
function reason(task) {
  if (task.needs_input && needsInput(task)) {
    const { prompt, can_answer } = task.needs_input;
    const advice = can_answer
      ? ["Answer in a terminal with ", el("code", "", `taskward send ${task.id} TEXT`)]
      : ["It was started with no way to get any. Stop it, and run it again with ", el("code", "", "--pty")];
    return [...(prompt ? [el("pre", "prompt", prompt)] : []), "It seems to wait for input. ", ...advice];
  }
  const wait = awaited(task, link);
  if (wait.length > 0) return ["Waits for ", ...wait];
  return task.reason ? [task.reason] : [];
}

/** @param {Task} task */
function draw(task) {
  fill(byId("name"), task.name);
  fill(byId("status"), badge(task));
  fill(byId("command"), task.command);
  fill(Object.assign(byId("reason"), { className: tone(task) }), ...reason(task));
  fill(byId("facts"), ...facts(task).flatMap(entry));
  const disabled = state.link !== "live";
  for (const id of ["stop", "restart"]) Object.assign(byId(id), { hidden: !isLive(task), disabled });
  byIdAs("rerun", HTMLButtonElement).disabled = disabled;
}

/** Whether the panel lies over the list, which can then be neither clicked nor focused. */
export function isCovering() {
  return overview.inert;
}

export function open() {
  goTo(opening(state.selected));
}

export function close() {
  navigate({ isOpen: false });
  drawNow();
  list.focus();
}

onChange(() => {
  const task = state.isOpen ? state.tasks.get(state.selected) : undefined;
  const covers = task !== undefined && narrow.matches;
  const needsFocus = panel.contains(document.activeElement) || (covers && !overview.inert);
  panel.hidden = !task;
  overview.inert = covers;
  if (task) draw(task);
  showErrors(task);
  showOutput(task);
  // What had the focus may be gone.
  if (needsFocus && !task) list.focus();
  else if (needsFocus && !document.activeElement?.matches("#detail :not([hidden], .covered)")) focusOutput();
});
narrow.addEventListener("change", () => change());
byId("close").addEventListener("click", close);
// A click on something inert goes to what is behind it.
byId("app").addEventListener(
  "click",
  ({ target, currentTarget }) => target === currentTarget && isCovering() && close(),
);
