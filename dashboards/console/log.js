// The end of a task's log as it grows. The daemon has read the escape sequences, and sends spans of styled text.

import { follow } from "./api.js";
import { Backlog } from "./backlog.js";
import { painted } from "./colours.js";
import { byId, el, fill } from "./dom.js";
import { sentence, size } from "./format.js";
import { change } from "./state.js";
import { isLive } from "./task.js";

/** @import { Task } from "./state.js" */
/** @import { LogFrame } from "./wire.js" */

/** A scroll downwards that ends this near the bottom follows again. The bottom may have moved meanwhile. */
const SLACK = 40;
const UP_KEYS = ["ArrowUp", "PageUp", "Home"];

export const log = byId("log");
const [lines, openLine, gap, note] = [byId("lines"), byId("open-line"), byId("gap"), byId("log-note")];

let backlog = new Backlog();
let shownPath = "";
let stop = () => {};
/** @type {"opening" | "open" | "lost" | "ended"} */
let connection = "opening";
let refusal = "";
export let isFollowing = true;
let lastTop = 0;
let isDue = false;
let restUntil = 0;

/** While the reader has scrolled back, lines are only added below them, so that nothing moves. */
function draw() {
  isDue = false;
  // Its event may not have come yet.
  noteScroll();
  if (!isFollowing && !backlog.continuesPage) return;
  const began = performance.now();
  if (isFollowing) {
    if (!backlog.continuesPage) {
      lines.replaceChildren();
      backlog.drawn = 0;
    }
    for (let extra = lines.childElementCount - backlog.drawn; extra > 0; extra--) lines.firstChild?.remove();
    Object.assign(backlog, { continuesPage: true, surplus: 0 });
    gap.hidden = !backlog.hasGap;
  }
  lines.append(...backlog.takeNew().map((spans) => el("div", "", ...spans.map(painted))));
  fill(openLine, ...backlog.open.map(painted));
  if (isFollowing) {
    log.scrollTop = log.scrollHeight;
    lastTop = log.scrollTop;
  }
  // A flood of output must leave the page time to answer its user.
  restUntil = performance.now() + 3 * (performance.now() - began);
}

function drawSoon() {
  if (!isDue) setTimeout(draw, restUntil - performance.now());
  isDue = true;
}

/** @param {LogFrame} frame */
function receive(frame) {
  const before = [connection, backlog.isEmpty, backlog.continuesPage].join();
  if (frame.type === "end") {
    stop();
    connection = "ended";
  } else {
    if (frame.gap) backlog = Object.assign(new Backlog(), { hasGap: true });
    backlog.add(frame.lines);
    backlog.open = frame.open;
    backlog.end = frame.end;
    connection = "open";
    drawSoon();
  }
  if (before !== [connection, backlog.isEmpty, backlog.continuesPage].join()) change();
}

/** @param {boolean} follows */
function setFollowing(follows) {
  if (follows === isFollowing) return;
  isFollowing = follows;
  log.classList.toggle("paused", !follows);
  change();
}

function noteScroll() {
  const [top, below] = [log.scrollTop, log.scrollHeight - log.scrollTop - log.clientHeight];
  // When the box grows or its text shrinks, the browser scrolls up too, but stays at the end.
  if (top < lastTop && below >= 1) setFollowing(false);
  if (top > lastTop && below < SLACK && backlog.continuesPage) setFollowing(true);
  lastTop = top;
}

/** A smooth scroll begins only in a later frame, and a draw before then would cancel it. */
function expectScrollUp() {
  if (log.scrollTop > 0) setFollowing(false);
}

export function jumpToEnd() {
  lastTop = log.scrollTop;
  setFollowing(true);
  draw();
}

export function logState() {
  return { opening: "", open: isFollowing ? "Following" : "Paused", lost: "Reconnecting", ended: "" }[connection];
}

/**
 * @param {Task} task
 * @param {string} stream
 */
function remark(task, stream) {
  if (task.log_evicted && backlog.isEmpty) return "Its log has been removed.";
  if (refusal) return refusal;
  if (!isFollowing && !backlog.continuesPage)
    return "The page stops here to keep your place. Jump to the end for more.";
  if (!backlog.isEmpty || connection === "opening" || connection === "lost") return "";
  if (task.started === null) return isLive(task) ? "It has not started yet." : "It never started.";
  const where = task.stderr ? ` on ${stream}` : "";
  const [other, bytes] = stream === "stdout" ? ["stderr", task.stderr?.bytes] : ["stdout", task.bytes];
  const elsewhere = bytes ? ` Its ${other} has ${size(bytes)}.` : "";
  return (connection === "ended" ? `It printed nothing${where}.` : `No output${where} yet.`) + elsewhere;
}

/**
 * @param {string} id Empty for no log.
 * @param {string} stream
 */
function connect(id, stream) {
  const path = id && `tasks/${id}/log?stream=${stream}`;
  if (path === shownPath) return;
  stop();
  [shownPath, backlog, connection, refusal] = [path, new Backlog(), "opening", ""];
  jumpToEnd();
  if (!path) return;
  stop = follow(() => `${path}&after=${backlog.end}`, {
    frame: receive,
    lost: () => {
      connection = "lost";
      change();
    },
    refused: ({ message }) => {
      [connection, refusal] = ["ended", `${sentence(message)}.`];
      change();
    },
  });
}

/**
 * @param {Task} task
 * @param {string} stream
 */
function explainGap(task, stream) {
  const command = el("code", "", `taskward logs --raw ${stream === "stderr" ? "--stderr " : ""}${task.id}`);
  const dropped = (stream === "stderr" ? task.stderr : task)?.first_offset;
  const [before, after] = dropped
    ? [`The log has dropped its first ${size(dropped)}. Search covers the rest, and `, " prints it."]
    : ["Earlier output is left out. Search finds it, and ", " prints it all."];
  if (gap.textContent !== before + command.textContent + after) fill(gap, before, command, after);
}

/**
 * @param {Task | undefined} task
 * @param {string} stream
 */
export function showLog(task, stream) {
  connect(task?.id ?? "", stream);
  if (task) explainGap(task, stream);
  const text = task ? remark(task, stream) : "";
  fill(Object.assign(note, { hidden: !text }), text);
}

log.addEventListener("scroll", noteScroll);
log.addEventListener("wheel", ({ deltaY, ctrlKey }) => deltaY < 0 && !ctrlKey && expectScrollUp(), { passive: true });
log.addEventListener("keydown", (event) => {
  if (UP_KEYS.includes(event.key) || (event.key === " " && event.shiftKey)) expectScrollUp();
  if (event.key !== "End") return;
  event.preventDefault();
  jumpToEnd();
});
new ResizeObserver(drawSoon).observe(log);
