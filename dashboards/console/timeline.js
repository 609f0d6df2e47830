// What ran when, and what waits. It shows the tasks that the list does, on a canvas, as there may be thousands.

import { navigate, opening } from "./address.js";
import { byId, byIdAs, choice, el, fill } from "./dom.js";
import { clock, count, counted, day, duration } from "./format.js";
import { beginning, lanesOf } from "./lanes.js";
import { matching } from "./rows.js";
import { change, derived, now, onChange, state } from "./state.js";
import { badge, isLive, isProblem, isRunning, isWaiting, ranFor, tone } from "./task.js";

/** @import { Bar } from "./lanes.js" */

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const SPANS = [MINUTE, 2 * MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY];
const STEPS = [10 * SECOND, 30 * SECOND, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, 2 * DAY];
/** Left to itself, the timeline reaches back to hold this many starts. */
const AUTO_TASKS = 50;
const [LEFT, RIGHT, AXIS] = [104, 14, 22];
const LEAST_STEP_WIDTH = 70;
/** How far from a bar the pointer may be. */
const REACH = 4;

const canvas = byIdAs("timeline", HTMLCanvasElement);
const tip = byId("tip");
const showSpan = choice("span", (secs) => navigate({ span: Number(secs) }));
/** @type {Bar[]} */
let bars = [];

const shown = derived(() =>
  matching()
    .filter((task) => task.started !== null || isLive(task))
    .sort((a, b) => beginning(a) - beginning(b)),
);

/** @param {number} end */
function autoSpan(end) {
  const first = shown().at(-AUTO_TASKS) ?? shown()[0];
  const earliest = first ? beginning(first) : end;
  return SPANS.find((span) => end - span <= earliest) ?? 7 * DAY;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} room
 */
function fitted(pen, text, room) {
  const kept = [...text].slice(0, 40);
  if (pen.measureText(text).width <= room) return text;
  while (pen.measureText(`${kept.join("")}…`).width > room) kept.pop();
  return `${kept.join("")}…`;
}

/**
 * Round times of the local day, far enough apart for their labels.
 * @param {number} end
 * @param {number} span
 * @param {number} width
 * @returns {[time: number, label: string][]}
 */
function ticks(end, span, width) {
  const step = STEPS.find((step) => (step / span) * width >= LEAST_STEP_WIDTH) ?? span;
  const last = end - ((end - new Date(end).getTimezoneOffset() * MINUTE) % step);
  const times = Array.from({ length: Math.floor((last - end + span) / step) + 1 }, (_, index) => last - index * step);
  return times.map((time) => [time, step >= DAY ? day(time) : clock(time).slice(0, step < MINUTE ? 8 : 5)]);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {(name: string) => string} colour
 */
function drawBars(pen, colour) {
  // Where bars are drawn over each other, those that matter are on top.
  /** @param {Bar} bar */
  const rank = ({ task }) => (isProblem(task) ? 2 : Number(isRunning(task)));
  bars.sort((a, b) => rank(a) - rank(b));
  for (const [shade, alike] of Map.groupBy(bars, (bar) => tone(bar.task))) {
    const isHollow = shade === "queued";
    pen.fillStyle = pen.strokeStyle = colour(isHollow ? "muted" : `${shade}-fill`);
    pen.setLineDash([3, 2]);
    for (const { x, y, width, height, isClear } of alike) {
      if (isHollow) {
        if (isClear) pen.strokeRect(x + 0.5, y + 0.5, width - 2, height - 1);
        continue;
      }
      if (width < 6) {
        pen.fillRect(x, y, width, height);
        continue;
      }
      pen.beginPath();
      pen.roundRect(x, y, width - 1, height, 2);
      pen.fill();
    }
  }
  pen.setLineDash([]);
  const [onFill, onHollow] = [colour("on-fill"), colour("muted")];
  Object.assign(pen, { textAlign: "left", font: `500 ${pen.font}` });
  for (const { task, x, y, width, height, isClear } of bars) {
    const hasRoom = isClear && height >= 12 && width >= 40;
    if (!hasRoom) continue;
    pen.fillStyle = isWaiting(task) ? onHollow : onFill;
    pen.fillText(fitted(pen, task.name, width - 10), x + 5, y + height / 2 + 0.5);
  }
  const selected = bars.find((bar) => bar.task.id === state.selected);
  if (!selected) return;
  Object.assign(pen, { strokeStyle: colour("text"), lineWidth: 1.5 });
  pen.beginPath();
  pen.roundRect(selected.x - 1, selected.y - 1, selected.width + 1, selected.height + 2, 3);
  pen.stroke();
}

function draw() {
  showSpan(String(state.span));
  const { clientWidth: width, clientHeight: height } = canvas;
  const pen = canvas.getContext("2d");
  if (!pen || width === 0) return;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  pen.scale(devicePixelRatio, devicePixelRatio);
  const style = getComputedStyle(canvas);
  /** @param {string} name */
  const colour = (name) => {
    // Only a real property resolves `light-dark()`.
    canvas.style.color = `var(--${name})`;
    return style.color;
  };

  const [end, reach, floor] = [now(), width - LEFT - RIGHT, height - AXIS];
  const span = state.span * SECOND || autoSpan(end);
  /** @param {number | null} time */
  const xOf = (time) => LEFT + reach * Math.max(0, Math.min(1, 1 - (end - (time ?? end)) / span));
  const inSpan = shown().filter((task) => (task.ended ?? end) >= end - span);
  const [lanes, marks] = [lanesOf(inSpan, xOf, floor), ticks(end, span, reach)];
  const queued = inSpan.filter((task) => task.started === null).length;
  const ran = `${counted(inSpan.length - queued, "task")} ran in the last ${duration(span)}`;
  canvas.ariaLabel = `${ran}, with ${count(queued)} queued. Lanes: ${lanes.map((lane) => lane.title).join(", ")}`;

  pen.fillStyle = colour("line");
  for (const [time] of lanes.length > 0 ? marks : []) pen.fillRect(Math.round(xOf(time)), 0, 1, floor);
  for (const y of [...lanes.slice(1).map((lane) => lane.y), floor]) pen.fillRect(0, Math.round(y), width, 1);

  Object.assign(pen, { font: `11px ${style.fontFamily}`, fillStyle: colour("muted"), textBaseline: "middle" });
  for (const lane of lanes) pen.fillText(fitted(pen, lane.title, LEFT - 22), 14, lane.y + lane.height / 2);
  pen.textAlign = "center";
  for (const [time, label] of marks) if (xOf(time) < width - 26) pen.fillText(label, xOf(time), floor + AXIS / 2);
  if (lanes.length === 0) pen.fillText(`Nothing ran in the last ${duration(span)}`, width / 2, floor / 2);

  bars = lanes.flatMap((lane) => lane.bars);
  drawBars(pen, colour);
}

/** @param {MouseEvent} event */
function taskAt({ offsetX, offsetY }) {
  /** @param {number} reach */
  const within = (reach) =>
    bars.findLast(
      ({ x, y, width, height }) =>
        offsetX >= x - reach && offsetX <= x + width + reach && offsetY >= y - reach && offsetY <= y + height + reach,
    );
  return (within(0) ?? within(REACH))?.task;
}

canvas.addEventListener("mousemove", (event) => {
  const task = taskAt(event);
  canvas.classList.toggle("pointing", task !== undefined);
  tip.hidden = !task;
  if (!task) return;
  fill(tip, badge(task), el("span", "name", task.name), el("span", "note", ranFor(task)));
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${event.clientY + 16}px`;
});
canvas.addEventListener("mouseleave", () => {
  tip.hidden = true;
});
canvas.addEventListener("click", (event) => {
  const task = taskAt(event);
  if (task) navigate(opening(task.id));
});
new ResizeObserver(() => change()).observe(canvas);
onChange(draw);
