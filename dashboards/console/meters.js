// The line of figures at the top: those of the daemon, or of the chosen session.

import { byId, el, fill } from "./dom.js";
import { count, size } from "./format.js";
import { derived, onChange, state } from "./state.js";
import { isLive, isProblem, tone } from "./task.js";

/** @import { Figures, Session } from "./wire.js" */

/**
 * @param {string} shade
 * @param {number} share
 */
function segment(shade, share) {
  const part = el("span", shade);
  part.style.width = `${Math.min(100, 100 * share).toFixed(2)}%`;
  return share > 0 ? [part] : [];
}

/**
 * @param {string} label
 * @param {number} used
 * @param {number} limit
 */
export function meter(label, used, limit) {
  const share = used / limit;
  const bar = el("span", "bar", ...segment(share >= 0.9 ? "warn" : "running", share));
  return Object.assign(bar, {
    role: "meter",
    ariaLabel: label,
    ariaValueMin: "0",
    ariaValueNow: String(used),
    ariaValueMax: String(Math.max(used, limit)),
  });
}

/**
 * @param {string} title
 * @param {string} figure
 * @param {string} note
 * @param {HTMLElement} bar
 * @param {string} detail
 */
function card(title, figure, note, bar, detail = "") {
  const figures = el("p", "", el("strong", "", figure), " ", el("span", "note", note));
  const why = Object.assign(el("span", "note why", detail), { title: detail });
  return el("div", "card gauge", el("h2", "", title), figures, why, bar);
}

const endings = derived(() => {
  const finished = [...state.tasks.values()].filter((task) => !isLive(task));
  const own = finished.filter((task) => !state.session || task.session === state.session);
  return { total: own.length, problems: own.filter(isProblem).length, tones: Map.groupBy(own, tone) };
});

function outcomes() {
  const { total, problems, tones } = endings();
  const shades = ["good", "quiet", "warn", "bad"];
  const parts = shades.flatMap((shade) => segment(shade, (tones.get(shade)?.length ?? 0) / total));
  return card("Problems", count(problems), `of ${count(total)} finished`, el("span", "bar", ...parts));
}

/** @type {Record<string, string>} */
const AWAITED = { slot: "a slot", session_slot: "a slot", lock: "a lock", task: "a task", node: "a node" };

/** Such as "2 for a slot, 1 for a lock". */
const waits = derived(() => {
  const own = [...state.tasks.values()].filter((task) => !state.session || task.session === state.session);
  const queued = own.filter((task) => task.status === "queued");
  const kinds = [...Map.groupBy(queued, (task) => AWAITED[task.blocked_by?.kind ?? ""])];
  return kinds.flatMap(([what, alike]) => (what ? [`${count(alike.length)} for ${what}`] : [])).join(", ");
});

/**
 * A session's own limit can hold tasks back while the daemon has slots to spare.
 * @param {Session[]} sessions
 */
function fullSessions(sessions) {
  const [first, ...others] = sessions.filter(({ running, slots, queued }) => running >= slots && queued > 0);
  if (!first) return "";
  return others.length > 0 ? `${count(others.length + 1)} sessions are full` : `Session ${first.name} is full`;
}

/** @param {Figures} figures */
function cards({ sessions, slots, queue, total_bytes }) {
  const chosen = sessions.find((session) => session.name === state.session);
  const counted = state.session ? sessions.filter((session) => session === chosen) : sessions;
  /** @param {(session: Session) => number} figure */
  const sum = (figure) => counted.reduce((total, session) => total + figure(session), 0);
  const [running, queued, logged] = [sum((it) => it.running), sum((it) => it.queued), sum((it) => it.log_bytes)];
  const [room, budget] = [chosen?.slots ?? slots, chosen?.session_bytes ?? total_bytes];
  return [
    card("Slots", count(running), `of ${count(room)}`, meter("Slots", running, room), fullSessions(counted)),
    card("Queue", count(queued), `of ${count(queue)}`, meter("Queue", queued, queue), waits()),
    card("Log budget", size(logged), `of ${size(budget)}`, meter("Log budget", logged, budget)),
    outcomes(),
  ];
}

onChange(() => state.figures && fill(byId("meters"), ...cards(state.figures)));
