// The keyboard.

import { rerun, restart, stop } from "./actions.js";
import { navigate } from "./address.js";
import { close, isCovering, open } from "./detail.js";
import { byId, byIdAs } from "./dom.js";
import { isListed, list, move, rowsInSight, search } from "./list.js";
import { find, goTo, searchAgain } from "./output.js";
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
  R: restart,
  t: nextTheme,
  f: () => find.focus(),
  "/": () => (isCovering() ? find : search).focus(),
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
    move(0);
    if (isListed()) open();
  },
};

/** @type {Keys} */
const IN_SEARCH = {
  ArrowDown: () => step(-Infinity),
  Enter: () => step(-Infinity),
  Escape: () => {
    navigate({ search: "" });
    list.focus();
  },
};

/** @type {Keys} */
const IN_FIND = {
  Enter: searchAgain,
  Escape: () => goTo({ find: "", line: 0 }),
};

/** @param {EventTarget | null} target */
function keysOf(target) {
  if (target === search) return IN_SEARCH;
  if (target === find) return IN_FIND;
  return target === list || target === document.body ? IN_LIST : ANYWHERE;
}

document.addEventListener("keydown", (event) => {
  const { target, key, ctrlKey, metaKey, altKey, isComposing } = event;
  if (ctrlKey || metaKey || altKey || isComposing || byId("app").hidden) return;
  if (document.querySelector("dialog[open]")) return;
  const act = keysOf(target)[key];
  if (!act) return;
  event.preventDefault();
  act();
});
byId("show-keys").addEventListener("click", showKeys);
