// Signing in, staying connected, and saying how that stands.

import { follow, hasSecret, Refusal, signIn, useToken } from "./api.js";
import { byId, byIdAs, fill } from "./dom.js";
import { moment, sentence } from "./format.js";
import { change, learn, now, onChange, state } from "./state.js";

const LINKS = { connecting: "Connecting", live: "Live", lost: "Disconnected", "signed-out": "Signed out" };

let disconnect = () => {};

/**
 * @param {Refusal} refusal
 * @param {string} reason
 */
function signOut({ wantsToken }, reason) {
  state.tasks.clear();
  change({ link: "signed-out", figures: null, version: state.version + 1 });
  fill(byId("door-reason"), reason);
  byId("door-link").hidden = wantsToken;
  byId("door-token").hidden = !wantsToken;
}

/** @param {string | null} code That of the link that has led here. */
export async function connect(code) {
  disconnect();
  let linkFault = "";
  try {
    if (code) await signIn(code);
  } catch (error) {
    // A key from an earlier link may still be good.
    linkFault = error instanceof Refusal ? `${sentence(error.message)}.` : "The daemon did not answer the sign-in.";
  }
  disconnect = follow(() => "overview", {
    frame: (/** @type {import("./wire.js").OverviewUpdate} */ update, isFirst) => {
      linkFault = "";
      learn(update, isFirst);
    },
    lost: () => change({ link: "lost", lostAt: now() }),
    refused: (refusal) => {
      const lapsed = refusal.wantsToken ? "That token is wrong." : "This browser has been signed out.";
      signOut(refusal, linkFault || (hasSecret() ? lapsed : ""));
    },
  });
}

function warning() {
  if (state.link === "lost") {
    const age = state.figures ? ` This is how things stood at ${moment(state.lostAt)}.` : "";
    // A closed port looks the same, whether the daemon has ended or only its console.
    const cause = "The console does not answer: it was closed, its sign-in has expired, or the daemon has stopped.";
    return `${cause}${age} The page keeps trying. Run “taskward console” to open it again.`;
  }
  const isClosed = state.figures?.admission === false;
  return isClosed ? "Admission is off, so no task can start. “taskward admission on” lets them run again." : "";
}

onChange(() => {
  document.body.dataset.link = state.link;
  fill(byId("link"), LINKS[state.link]);
  fill(Object.assign(byId("banner"), { hidden: !warning() }), warning());
  byId("door").hidden = state.link !== "signed-out";
  byId("app").hidden = !state.figures;
});

byId("door-token").addEventListener("submit", (event) => {
  event.preventDefault();
  const input = byIdAs("token", HTMLInputElement);
  useToken(input.value.trim());
  input.value = "";
  connect(null);
});
