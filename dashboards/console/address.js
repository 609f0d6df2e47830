// The view, kept in the page's address so that Back and a reload work.

import { change, onChange, state } from "./state.js";

/** @typedef {Partial<typeof state>} Changes */

/** A log as it is first shown. */
export const LOG_END = { stream: "stdout", find: "", line: 0 };

/**
 * The address of the view after these changes.
 * @param {Changes} changes
 */
export function addressOf(changes = {}) {
  const { session, filter, search, span, isOpen, selected, stream, find, line } = { ...state, ...changes };
  const task = isOpen ? { task: selected, stream: stream !== "stdout" && stream, find, line } : {};
  const fields = Object.entries({ session, filter: filter !== "all" && filter, search, span, ...task });
  const text = new URLSearchParams(
    fields.flatMap(([name, value]) => (value ? [[name, String(value)]] : [])),
  ).toString();
  return text && `#${text}`;
}

/**
 * Makes a change that Back undoes. Any other change only rewrites the present address.
 * @param {Changes} changes
 */
export function navigate(changes) {
  write();
  change({ notice: "", ...changes });
  if (addressOf() !== location.hash) history.pushState(null, "", addressOf() || location.pathname);
}

/**
 * Changes the text of a search. One search is one step for Back, however many keys it takes.
 * @param {"search" | "find"} field
 * @param {string} text
 * @param {Changes} others
 */
export function typeSearch(field, text, others = {}) {
  const apply = state[field] && text ? change : navigate;
  apply({ [field]: text, ...others });
}

/**
 * The changes that open a task.
 * @param {string} selected
 */
export function opening(selected) {
  return { ...(state.isOpen && selected === state.selected ? {} : LOG_END), selected, isOpen: true };
}

/**
 * @param {string | null} value
 * @param {string} group The id of the radio buttons that offer the allowed values. The first is the default.
 */
function offered(value, group) {
  const values = [...document.querySelectorAll(`#${group} input`)].map((input) => input.getAttribute("value"));
  return (values.includes(value) ? value : values[0]) ?? "";
}

/** Returns the sign-in code, which it takes out of the address. */
export function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  change({
    session: fields.get("session") ?? "",
    filter: offered(fields.get("filter"), "filter"),
    search: fields.get("search") ?? "",
    span: Number(offered(fields.get("span"), "span")),
    selected: fields.get("task") || state.selected,
    isOpen: Boolean(fields.get("task")),
    stream: offered(fields.get("stream"), "stream"),
    find: fields.get("find") ?? "",
    line: Math.max(0, Number.parseInt(fields.get("line") ?? "", 10) || 0),
    notice: "",
  });
  write();
  return fields.get("code");
}

function write() {
  if (addressOf() !== location.hash) history.replaceState(null, "", addressOf() || location.pathname);
}

onChange(write);
