// The list of tasks. Only the rows in sight exist, so its length costs nothing.

import { LOG_END, navigate, opening, typeSearch } from "./address.js";
import { byId, byIdAs, choice, el, fill, keyed } from "./dom.js";
import { count, moment, size } from "./format.js";
import { layout, matching } from "./rows.js";
import { change, onChange, state } from "./state.js";
import { badge, isLive, loggedBytes, nameOf, needsInput, ranFor, tags } from "./task.js";
import { measured, memory, portLinks } from "./usage.js";
import { awaited } from "./waiting.js";

/** @import { Row, TaskRow } from "./rows.js" */
/** @import { Task } from "./state.js" */

const SPARE_ROWS = 6;
/** A task's panel has them all. */
const PORTS_SHOWN = 2;

export const list = byId("list");
export const search = byIdAs("search", HTMLInputElement);
const sheet = byId("rows");
const place = keyed(sheet, create);
const showFilter = choice("filter", (filter) => navigate({ filter }));

/** @type {Row[]} */
let drawn = [];
let revealed = "";
/** The style sheet sets it, as a row has two lines on a narrow screen. */
let rowHeight = 1;

/** @param {Row} row */
function create(row) {
  const element = el("div", `row ${row.kind}`);
  if (row.kind === "task") {
    const { id } = row.task;
    Object.assign(element, { id: row.key, role: "option" });
    element.onclick = ({ target }) => void (target instanceof HTMLAnchorElement || navigate(opening(id)));
  } else {
    // A list box holds only options, and each of those names its session.
    element.ariaHidden = "true";
    if (row.kind === "more") element.onclick = () => navigate({ session: row.session });
  }
  return element;
}

/**
 * What says most about it now: its prompt, what it waits for, its progress, or else its command.
 * @param {Task} task
 */
function doing(task) {
  if (needsInput(task)) return el("code", "prompt", task.needs_input?.prompt.trim().split("\n").at(-1) ?? "");
  // A tag names the tasks that it runs after.
  const wait = task.waiting_for.length > 0 ? "" : awaited(task, nameOf).join("");
  if (wait) return el("span", "note", `waits for ${wait}`);
  if (isLive(task) && task.progress) return el("span", "note", task.progress);
  return el("code", "", task.command === task.name ? "" : task.command.replaceAll("\n", " ↵ "));
}

/** @param {TaskRow} row */
function cells({ task, isNested }) {
  const notes = tags(task).map((tag) => el("span", "tag", tag));
  // The list is one stop for Tab, and the panel has the same links.
  const ports = portLinks(task).map((link) => Object.assign(link, { tabIndex: -1 }));
  return [
    badge(task),
    el("span", isNested ? "what nested" : "what", el("span", "name", task.name), ...notes, doing(task)),
    el("span", "ports", ...ports.slice(0, PORTS_SHOWN)),
    el("span", "memory", ...(measured(task)?.memory_limit ? memory(task) : [])),
    el("span", isLive(task) && !needsInput(task) ? "session implied" : "session", task.session),
    el("span", "figure began", task.started === null ? "" : moment(task.started)),
    el("span", "figure", ranFor(task)),
    el("span", "figure logged", task.started === null ? "" : size(loggedBytes(task))),
  ];
}

function columnTitles() {
  return [
    el("span", "figure began", "Started"),
    el("span", "figure", "Duration"),
    el("span", "figure logged", "Output"),
  ];
}

/**
 * Once the reader has scrolled, what they look at stays where it is while rows come and go above it.
 * @param {Row[]} rows
 * @param {number} top
 */
function anchored(rows, top) {
  if (rows === drawn || top === 0) return top;
  const first = Math.floor(top / rowHeight);
  for (const [offset, before] of drawn.slice(first, first + SPARE_ROWS).entries()) {
    if (before.kind !== "task") continue;
    const index = rows.findIndex((row) => row.kind === "task" && row.task === before.task);
    if (index >= 0) return top + (index - first - offset) * rowHeight;
  }
  return top;
}

/** @param {Row[]} rows */
function scroll(rows) {
  const before = list.scrollTop;
  let top = anchored(rows, before);
  sheet.style.height = `${rows.length * rowHeight}px`;
  const index = revealed === state.selected ? -1 : rows.findIndex((row) => row.key === `task-${state.selected}`);
  if (index >= 0) {
    top = Math.max(Math.min(top, (index - 1) * rowHeight), (index + 1) * rowHeight - list.clientHeight);
    revealed = state.selected;
  }
  if (top !== before) list.scrollTop = top;
  drawn = rows;
}

function drawRows() {
  const { rows, tasks } = layout();
  rowHeight = Number.parseFloat(getComputedStyle(list).getPropertyValue("--row-height"));
  scroll(rows);
  const first = Math.max(0, Math.floor(list.scrollTop / rowHeight) - SPARE_ROWS);
  const inSight = rows.slice(first, first + Math.ceil(list.clientHeight / rowHeight) + 2 * SPARE_ROWS);
  list.removeAttribute("aria-activedescendant");
  place(inSight).forEach(([row, element], index) => {
    element.style.top = `${(first + index) * rowHeight}px`;
    if (row.kind !== "task") {
      const title = el("span", "what", el("span", "name", row.title), el("span", "note", row.note));
      fill(element, title, ...(first + index === 0 || row.key === "finished" ? columnTitles() : []));
      return;
    }
    fill(element, ...cells(row));
    const isSelected = row.task.id === state.selected;
    element.ariaSelected = String(isSelected);
    element.ariaPosInSet = String(row.position);
    element.ariaSetSize = String(tasks.length);
    if (isSelected) list.setAttribute("aria-activedescendant", row.key);
  });
}

/**
 * Moves the cursor, which stops at either end.
 * @param {number} steps
 */
export function move(steps) {
  const { tasks } = layout();
  const index = tasks.findIndex((task) => task.id === state.selected) + steps;
  revealed = "";
  const selected = tasks[Math.max(0, Math.min(tasks.length - 1, index))]?.id ?? state.selected;
  change(selected === state.selected ? {} : { selected, ...LOG_END });
}

/** Whether the task under the cursor has a row. A filter may have hidden it. */
export function isListed() {
  return layout().tasks.some((task) => task.id === state.selected);
}

export function rowsInSight() {
  return Math.max(1, Math.floor(list.clientHeight / rowHeight) - 1);
}

let filters = "";

onChange(() => {
  const [shown, held, stored] = [matching().length, state.tasks.size, state.figures?.total ?? 0];
  const part = shown === held ? count(held) : `${count(shown)} of ${count(held)}`;
  // The two counts are taken a moment apart, so a small difference means nothing.
  fill(byId("count"), held >= 10000 && stored > held ? `${part}, the latest of ${count(stored)}` : part);
  list.hidden = shown === 0;
  byId("no-tasks").hidden = held > 0;
  byId("no-match").hidden = held === 0 || shown > 0;
  showFilter(state.filter);
  if (search.value !== state.search) search.value = state.search;

  const chosen = JSON.stringify([state.session, state.filter, state.search]);
  if (filters !== chosen) list.scrollTop = 0;
  filters = chosen;
  drawRows();
});

list.addEventListener("scroll", drawRows, { passive: true });
new ResizeObserver(() => change()).observe(list);
search.addEventListener("input", () => typeSearch("search", search.value));
byId("clear").addEventListener("click", () => {
  navigate({ session: "", filter: "all", search: "" });
  search.focus();
});
