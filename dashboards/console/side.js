// The sidebar: the sessions with their meters, and the health of the deliveries.

import { navigate } from "./address.js";
import { byId, choice, el, fill, icon, keyed } from "./dom.js";
import { count, counted, sentence, size } from "./format.js";
import { meter } from "./meters.js";
import { derived, onChange, state } from "./state.js";
import { needsInput } from "./task.js";

/** @import { Delivery, Session } from "./wire.js" */

const SESSIONS_SHOWN = 100;

const showChosen = choice("sessions", (session) => navigate({ session }));
const place = keyed(byId("sessions"), (/** @type {{key: string, session?: Session}} */ { key }) => {
  const input = Object.assign(el("input", ""), { type: "radio", name: "session", value: key });
  return el("label", "", input, el("span", "summary"));
});

const asking = derived(() => new Set([...state.tasks.values()].filter(needsInput).map((task) => task.session)));

/** @param {Session} session */
function summary({ name, running, queued, slots, log_bytes, session_bytes }) {
  const title = Object.assign(el("span", "name", name), { title: name });
  const queue = el("span", "note", queued > 0 ? `${count(queued)} queued` : "");
  return [
    el("span", "line", title, asking().has(name) ? el("span", "badge asking", "Needs input") : queue),
    el("span", "use", `${count(running)} of ${counted(slots, "slot")}`, meter("Slots", running, slots)),
    el("span", "use", `${size(log_bytes)} of logs`, meter("Log budget", log_bytes, session_bytes)),
  ];
}

/** @param {Session[]} all */
function drawSessions(all) {
  /** @param {Session} session */
  const isBusy = (session) => Number(session.running + session.queued > 0);
  const sorted = all.toSorted((a, b) => isBusy(b) - isBusy(a));
  const shown = sorted.filter((session, index) => index < SESSIONS_SHOWN || session.name === state.session);
  const everything = el("span", "line", el("span", "name", "All sessions"), el("span", "note", count(all.length)));
  for (const [{ session }, label] of place([
    { key: "" },
    ...shown.map((session) => ({ key: session.name, session })),
  ])) {
    if (label.lastElementChild) fill(label.lastElementChild, ...(session ? summary(session) : [everything]));
  }
  showChosen(state.session);
  byId("more-sessions").hidden = shown.length === all.length;
  fill(byId("more-sessions"), `${count(all.length - shown.length)} more. A search finds their tasks.`);
}

/** @param {Delivery} delivery */
function health({ name, state, backlog, delivered, given_up, last_error }) {
  const shade = { retrying: "bad", disabled: "quiet" }[state] ?? (given_up > 0 ? "warn" : "good");
  const counts = [`${count(delivered)} delivered`];
  if (backlog > 0) counts.push(`${count(backlog)} waiting`);
  if (given_up > 0) counts.push(`${count(given_up)} given up`);
  const badge = el("span", `badge ${shade}`, icon(shade), shade === "good" ? "Healthy" : sentence(state));
  const item = el("li", "", el("span", "line", el("span", "name", name), badge), el("p", "note", counts.join(", ")));
  if (last_error && shade !== "good") item.append(Object.assign(el("p", "error", last_error), { title: last_error }));
  return item;
}

onChange(() => {
  if (!state.figures) return;
  drawSessions(state.figures.sessions);
  fill(byId("deliveries"), ...state.figures.deliveries.map(health));
  byId("no-deliveries").hidden = state.figures.deliveries.length > 0;
});
