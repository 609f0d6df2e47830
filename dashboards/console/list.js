// The list of tasks. Only the rows in sight exist, so its length costs nothing.

import { byId, byIdAs, choice, el, fill, keyed } from "./dom.js";
import { count, moment, size } from "./format.js";
import { layout, matching } from "./rows.js";
import { change, onChange, state } from "./state.js";
import { badge, isLive, loggedBytes, ranFor, tags } from "./task.js";

/** @import { Row, TaskRow } from "./rows.js" */

const ROW_HEIGHT = 34;
const SPARE_ROWS = 6;

export const list = byId("list");
export const search = byIdAs("search", HTMLInputElement);
const sheet = byId("rows");
const place = keyed(sheet, create);
const showFilter = choice("filter", (filter) => change({ filter }));

/** @type {Row[]} */
let drawn = [];
let revealed = "";

/** @param {Row} row */
function create(row) {
  const element = el("div", `row ${row.kind}`);
  element.style.height = `${ROW_HEIGHT}px`;
  if (row.kind === "task") {
    const selected = row.task.id;
    Object.assign(element, { id: row.key, role: "option", onclick: () => change({ selected, isOpen: true }) });
  } else {
    // A list box holds only options, and each of those names its session.
    element.ariaHidden = "true";
    if (row.kind === "more") element.onclick = () => change({ session: row.session });
  }
  return element;
}

/** @param {TaskRow} row */
function cells({ task, isNested }) {
  const command = el("code", "", task.command === task.name ? "" : task.command);
  const doing = isLive(task) && task.progress ? el("span", "note", task.progress) : command;
  const notes = tags(task).map((tag) => el("span", "tag", tag));
  return [
    badge(task),
    el("span", isNested ? "what nested" : "what", el("span", "name", task.name), ...notes, doing),
    el("span", isLive(task) ? "session implied" : "session", task.session),
    el("span", "figure began", moment(task.started ?? task.created)),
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
  const first = Math.floor(top / ROW_HEIGHT);
  for (const [offset, before] of drawn.slice(first, first + SPARE_ROWS).entries()) {
    if (before.kind !== "task") continue;
    const index = rows.findIndex((row) => row.kind === "task" && row.task === before.task);
    if (index >= 0) return top + (index - first - offset) * ROW_HEIGHT;
  }
  return top;
}

/** @param {Row[]} rows */
function scroll(rows) {
  const before = list.scrollTop;
  let top = anchored(rows, before);
  sheet.style.height = `${rows.length * ROW_HEIGHT}px`;
  const index = revealed === state.selected ? -1 : rows.findIndex((row) => row.key === `task-${state.selected}`);
  if (index >= 0) {
    top = Math.max(Math.min(top, (index - 1) * ROW_HEIGHT), (index + 1) * ROW_HEIGHT - list.clientHeight);
    revealed = state.selected;
  }
  if (top !== before) list.scrollTop = top;
  drawn = rows;
}

function drawRows() {
  const { rows, tasks } = layout();
  scroll(rows);
  const first = Math.max(0, Math.floor(list.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
  const inSight = rows.slice(first, first + Math.ceil(list.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
  list.removeAttribute("aria-activedescendant");
  place(inSight).forEach(([row, element], index) => {
    element.style.top = `${(first + index) * ROW_HEIGHT}px`;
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
  change({ selected: tasks[Math.max(0, Math.min(tasks.length - 1, index))]?.id ?? state.selected });
}

export function rowsInSight() {
  return Math.max(1, Math.floor(list.clientHeight / ROW_HEIGHT) - 1);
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
search.addEventListener("input", () => change({ search: search.value }));
byId("clear").addEventListener("click", () => {
  change({ session: "", filter: "all", search: "" });
  search.focus();
});
