// The keyboard.

import { rerun, stop } from "./actions.js";
import { close, open } from "./detail.js";
import { byId, byIdAs } from "./dom.js";
import { list, move, rowsInSight, search } from "./list.js";
import { change, state } from "./state.js";
import { nextTheme } from "./theme.js";

/** @typedef {Record<string, () => void>} Keys */

const showKeys = () => byIdAs("keys", HTMLDialogElement).showModal();

/** @param {number} steps */
function step(steps) {
  move(steps);
  list.focus();
}

/** @type {Keys} */
const ANYWHERE = {
  j: () => step(1),
  k: () => step(-1),
  s: stop,
  r: rerun,
  t: nextTheme,
  "/": () => search.focus(),
  "?": showKeys,
  Escape: close,
};

/** @type {Keys} */
const IN_LIST = {
  ...ANYWHERE,
  ArrowDown: () => step(1),
  ArrowUp: () => step(-1),
  PageDown: () => step(rowsInSight()),
  PageUp: () => step(-rowsInSight()),
  Home: () => step(-Infinity),
  End: () => step(Infinity),
  Enter: () => {
    if (!state.tasks.has(state.selected)) move(0);
    open();
  },
};

/** @type {Keys} */
const IN_SEARCH = {
  ArrowDown: () => step(-Infinity),
  Enter: () => step(-Infinity),
  Escape: () => {
    change({ search: "" });
    list.focus();
  },
};

document.addEventListener("keydown", (event) => {
  const { target, key, ctrlKey, metaKey, altKey, isComposing } = event;
  if (ctrlKey || metaKey || altKey || isComposing || byId("app").hidden) return;
  if (document.querySelector("dialog[open]")) return;
  const act = (target === search ? IN_SEARCH : target === list || target === document.body ? IN_LIST : ANYWHERE)[key];
  if (!act) return;
  event.preventDefault();
  act();
});
byId("show-keys").addEventListener("click", showKeys);
