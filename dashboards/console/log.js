// A task's log as it grows. The daemon has read the escape sequences, and sends spans of text with their styles.

import { follow } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { sentence } from "./format.js";

/** @import { Colour, LogFrame, Span } from "./wire.js" */

const MOST_LINES = 5000;
/** Bounds the page where lines are long or very colourful. A character weighs 1. */
const MOST_WEIGHT = 1_500_000;
const SPAN_WEIGHT = 40;
/** A scroll that ends this near the bottom still follows. */
const SLACK = 24;

export const log = byId("log");
const [lines, openLine, gap, note] = [byId("lines"), byId("open-line"), byId("gap"), byId("log-note")];
const jump = byId("follow");

/** The latest lines. Those from `drawn` on are not on the page yet. */
class Backlog {
  /** @type {{spans: Span[], weight: number}[]} */
  lines = [];
  /** @type {Span[]} */
  open = [];
  weight = 0;
  drawn = 0;
  hasGap = false;

  /** @param {Span[][]} added */
  add(added) {
    for (const spans of added) {
      const weight = spans.reduce((sum, span) => sum + span.text.length + SPAN_WEIGHT, 0);
      this.lines.push({ spans, weight });
      this.weight += weight;
    }
    let dropped = 0;
    while (this.lines.length - dropped > MOST_LINES || this.weight > MOST_WEIGHT) {
      this.weight -= this.lines[dropped++]?.weight ?? 0;
    }
    this.lines.splice(0, dropped);
    this.drawn = Math.max(0, this.drawn - dropped);
    this.hasGap ||= dropped > 0;
  }
}

let backlog = new Backlog();
let shownPath = "";
let stop = () => {};
let isFollowing = true;
let isDue = false;
let restUntil = 0;

/** @param {Colour} colour */
function css(colour) {
  return typeof colour === "number" ? `var(--ansi-${colour})` : `rgb(${colour.join(" ")})`;
}

/** @param {Span} span */
function painted({ text, fg, bg, effects = [] }) {
  if (fg === undefined && bg === undefined && effects.length === 0) return text;
  const span = el("span", effects.join(" "), text);
  const [front, back] = [fg === undefined ? "" : css(fg), bg === undefined ? "" : css(bg)];
  const isReversed = effects.includes("reverse");
  span.style.color = isReversed ? back || "var(--terminal)" : front;
  span.style.backgroundColor = isReversed ? front || "var(--terminal-text)" : back;
  return span;
}

/** While the reader has scrolled back, nothing moves under them. */
function draw() {
  isDue = false;
  if (!isFollowing) return;
  const began = performance.now();
  if (backlog.drawn === 0) lines.replaceChildren();
  for (let extra = lines.childElementCount - backlog.drawn; extra > 0; extra--) lines.firstChild?.remove();
  lines.append(...backlog.lines.slice(backlog.drawn).map(({ spans }) => el("div", "", ...spans.map(painted))));
  backlog.drawn = backlog.lines.length;
  fill(openLine, ...backlog.open.map(painted));
  gap.hidden = !backlog.hasGap;
  log.scrollTop = log.scrollHeight;
  // A flood of output must leave the page time to answer its user.
  restUntil = performance.now() + 3 * (performance.now() - began);
}

function drawSoon() {
  if (!isDue) setTimeout(draw, restUntil - performance.now());
  isDue = true;
}

/**
 * @param {string} status
 * @param {string} message
 */
function say(status, message = "") {
  fill(byId("log-state"), status);
  fill(note, message);
  note.hidden = !message;
}

/**
 * @param {LogFrame} frame
 * @param {boolean} isFirst
 */
function receive(frame, isFirst) {
  if (frame.type === "end") {
    stop();
    say("", backlog.lines.length + backlog.open.length === 0 ? "It printed nothing." : "");
    return;
  }
  if (isFirst || frame.gap) backlog = Object.assign(new Backlog(), { hasGap: frame.gap });
  backlog.add(frame.lines);
  backlog.open = frame.open;
  say("Following", backlog.lines.length + backlog.open.length === 0 ? "No output yet." : "");
  drawSoon();
}

/** @param {boolean} follows */
function setFollowing(follows) {
  isFollowing = follows;
  jump.hidden = follows;
}

/**
 * @param {string} id Empty for no log.
 * @param {string} stream
 */
export function showLog(id, stream) {
  const path = id && `tasks/${id}/log?stream=${stream}`;
  if (path === shownPath) return;
  shownPath = path;
  stop();
  backlog = new Backlog();
  setFollowing(true);
  say("");
  draw();
  if (!path) return;
  const command = `taskward logs --raw ${stream === "stderr" ? "--stderr " : ""}${id}`;
  fill(gap, "Earlier output is left out. ", el("code", "", command), " prints all that is kept.");
  stop = follow(path, {
    frame: receive,
    lost: () => say("Reconnecting"),
    refused: ({ message }) => say("", `${sentence(message)}.`),
  });
}

let lastTop = 0;
log.addEventListener("scroll", () => {
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < SLACK;
  if (isAtEnd && !isFollowing) drawSoon();
  if (isAtEnd || log.scrollTop < lastTop) setFollowing(isAtEnd);
  lastTop = log.scrollTop;
});
jump.addEventListener("click", () => {
  setFollowing(true);
  draw();
  log.focus();
});
new ResizeObserver(drawSoon).observe(log);
