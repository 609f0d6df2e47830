// The page's start. Each part draws itself when the state changes.

import "./notice.js";
import { readAddress } from "./address.js";
import { connect } from "./connection.js";
import "./keys.js";
import "./side.js";
import "./timeline.js";
import "./usage.js";
import { change, state } from "./state.js";

// `hashchange` comes later, and a draw in between would write the old address again.
addEventListener("popstate", () => {
  const code = readAddress();
  if (code) connect(code);
});
connect(readAddress());

// Durations and the timeline move with the clock. This asks the daemon nothing.
setInterval(() => state.link === "live" && change(), 1000);
