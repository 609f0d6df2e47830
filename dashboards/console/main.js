// The page's start, and its address. Each part draws itself when the state changes.

import { connect } from "./connection.js";
import "./keys.js";
import "./side.js";
import "./timeline.js";
import { change, onChange, state } from "./state.js";

/** Returns the sign-in code, which it takes out of the address. */
function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const selected = fields.get("task") ?? "";
  change({ session: fields.get("session") ?? "", selected, isOpen: selected !== "" });
  writeAddress();
  return fields.get("code");
}

function writeAddress() {
  const fields = { session: state.session, task: state.isOpen ? state.selected : "" };
  const text = new URLSearchParams(Object.entries(fields).filter(([, value]) => value)).toString();
  if (text !== location.hash.slice(1)) history.replaceState(null, "", text ? `#${text}` : location.pathname);
}

onChange(writeAddress);
addEventListener("hashchange", () => {
  const code = readAddress();
  if (code) connect(code);
});
connect(readAddress());

// Durations and the timeline move with the clock. This asks the daemon nothing.
setInterval(() => state.link === "live" && change(), 1000);
