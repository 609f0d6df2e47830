// Numbered lines from anywhere in a log: the matches of a search, or the lines around one line.

import { addressOf } from "./address.js";
import { explain, readOutput } from "./api.js";
import { byId, el } from "./dom.js";
import { count, counted } from "./format.js";
import { change } from "./state.js";

/**
 * @typedef {{id: string, stream: string, hasStderr: boolean, find: string, line: number}} Place
 * @typedef {[number: number, text: string]} Line
 */

const LINES_BEFORE = 20;
const PAGE_LINES = 200;
const PAGE_BYTES = 32 * 1024;
/** A search reads the whole log, so it waits for a pause in the typing. */
const TYPING_MS = 200;

export const excerpt = byId("excerpt");
export let excerptState = "";
let shownKey = "";
/** Aborted when the reader goes elsewhere, so that a late answer draws nothing. */
let visit = new AbortController();
/**
 * Where the log began when the shown lines got their numbers. Line 1 is the first that is kept.
 * @type {number | undefined}
 */
let numberedFrom;

class Renumbered extends Error {}

/**
 * @param {string} id
 * @param {Record<string, string | number>} query
 */
async function readNumbered(id, query) {
  const output = await readOutput(id, { ...query, max_bytes: PAGE_BYTES }, visit);
  numberedFrom ??= output.first_offset;
  if (numberedFrom !== output.first_offset) throw new Renumbered();
  return output;
}

/** @param {string} text */
function say(text) {
  excerptState = text;
  change();
}

/**
 * A pattern that means the same to the daemon and to the browser.
 * @param {string} text
 */
function literal(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/**
 * @param {Line} line
 * @param {string} find
 */
function cells([number, text], find) {
  const parts = find ? text.split(new RegExp(`(${literal(find)})`, "iu")) : [text];
  const marked = parts.map((part, index) => (index % 2 === 1 ? el("mark", "", part) : part));
  return [el("span", "number", String(number)), el("span", "text", ...marked)];
}

/** @param {() => Promise<unknown>} load */
async function attempt(load) {
  const { signal } = visit;
  try {
    await load();
  } catch (error) {
    if (signal.aborted) return;
    const renumbered = "The log has dropped its oldest output, so its lines have new numbers. Search again.";
    excerpt.append(el("p", "", error instanceof Renumbered ? renumbered : `Cannot read the log: ${explain(error)}.`));
    excerpt.lastElementChild?.scrollIntoView({ block: "nearest" });
    say("");
  }
}

/**
 * A button that gives its place to what it loads.
 * @param {string} label
 * @param {() => Promise<HTMLElement[]>} load
 */
function more(label, load) {
  const button = el("button", "", label);
  const replace = async () => {
    const [loaded, next] = [await load(), button.nextElementSibling];
    const before = next?.getBoundingClientRect().top ?? 0;
    excerpt.focus();
    button.replaceWith(...loaded);
    if (next?.matches("div")) excerpt.scrollTop += next.getBoundingClientRect().top - before;
  };
  button.onclick = () => attempt(replace);
  return button;
}

/**
 * @param {Place} place
 * @param {number} first
 * @returns {Promise<HTMLElement[]>}
 */
async function matches(place, first) {
  const { id, stream, find } = place;
  const query = { stream, pattern: `(?i)${literal(find)}`, from_line: first };
  const { text, matches: total = 0, matches_left_out: leftOut, next_line: next } = await readNumbered(id, query);
  // A search that runs out of time has not counted them all.
  if (first === 1) say(next && !leftOut ? `${count(total)} so far` : counted(total, "matching line"));
  const links = [...text.matchAll(/(?<=^|\n)(\d+):([^\n]*)/g)].map(([, number, text = ""]) => {
    const line = Number(number);
    return Object.assign(el("a", "line", ...cells([line, text], find)), { href: addressOf({ line }) });
  });
  if (next) return [...links, more("Search on", () => matches(place, next))];
  const where = (place.hasStderr ? ` of ${stream}` : "") + (numberedFrom ? " that is still kept" : "");
  return links.length > 0 ? links : [el("p", "", `No ${first > 1 ? "later " : ""}line${where} has “${find}”.`)];
}

/**
 * The lines from `first` up to `end`, and the number of the next if there is one.
 * @param {Place} place
 * @param {number} first
 * @param {number} end
 */
async function read({ id, stream, find, line }, first, end) {
  /** @type {Line[]} */
  const lines = [];
  /** @type {number | undefined} */
  let next = first;
  while (next !== undefined && next < end) {
    /** @type {number} */
    const from = next;
    const output = await readNumbered(id, { stream, from_line: from, lines: end - from });
    const texts = output.text ? output.text.replace(/\n$/, "").split("\n") : [];
    // A view that is cut ends with a note, which matters here only if the cut is within a line.
    if (output.truncated && texts.pop()?.startsWith("[showing the first")) texts.push(`${texts.pop()}…`);
    for (const [index, text] of texts.entries()) lines.push([from + index, text]);
    next = texts.length > 0 ? output.next_line : undefined;
  }
  return { rows: lines.map((it) => el("div", it[0] === line ? "line target" : "line", ...cells(it, find))), next };
}

/**
 * @param {Place} place
 * @param {number} end
 * @returns {HTMLElement[]}
 */
function earlier(place, end) {
  const first = Math.max(1, end - PAGE_LINES);
  const load = async () => [...earlier(place, first), ...(await read(place, first, end)).rows];
  return end > 1 ? [more("Earlier lines", load)] : [];
}

/**
 * @param {Place} place
 * @param {number} first
 * @returns {Promise<HTMLElement[]>}
 */
async function onward(place, first) {
  const { rows, next } = await read(place, first, first + PAGE_LINES);
  return next ? [...rows, more("Later lines", () => onward(place, next))] : rows;
}

/** @param {Place} place */
async function showLine(place) {
  const first = Math.max(1, place.line - LINES_BEFORE);
  const rows = await onward(place, first);
  excerpt.replaceChildren(...earlier(place, first), ...rows);
  const target = rows.find((row) => row.matches(".target"));
  if (target) excerpt.scrollTop = target.offsetTop - excerpt.clientHeight / 4;
  else excerpt.replaceChildren(el("p", "", `The log has no line ${count(place.line)}.`));
  say(target ? `At line ${count(place.line)}` : "");
}

/** @param {Place | undefined} place */
export function showExcerpt(place) {
  const key = JSON.stringify(place) ?? "";
  if (key === shownKey) return;
  shownKey = key;
  // A match keeps the numbering of its search.
  if (!(place?.find && place.line)) numberedFrom = undefined;
  visit.abort();
  visit = new AbortController();
  excerpt.hidden = !place;
  // The link that had the focus is about to go.
  if (place && excerpt.contains(document.activeElement)) excerpt.focus();
  excerpt.replaceChildren();
  excerptState = place?.line ? "Reading" : "Searching";
  if (!place) return;
  const { signal } = visit;
  const search = async () => excerpt.replaceChildren(...(await matches(place, 1)));
  if (place.line) attempt(() => showLine(place));
  else setTimeout(() => signal.aborted || attempt(search), TYPING_MS);
}

/** Has the next draw read the log again, as it may have grown. */
export function refreshExcerpt() {
  shownKey = "stale";
}
