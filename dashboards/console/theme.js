// Light, dark, or as the system has it.

import { byId, fill } from "./dom.js";
import { sentence } from "./format.js";
import { change } from "./state.js";

const KEY = "taskward-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function apply() {
  const theme = localStorage.getItem(KEY) ?? "system";
  document.documentElement.dataset.theme = theme;
  fill(byId("theme-name"), sentence(theme));
  byId("theme").ariaLabel = `Theme: ${theme}`;
  change();
}

/** The first step from the system's theme is the one that shows. */
export function nextTheme() {
  const order = systemIsDark.matches ? ["system", "light", "dark"] : ["system", "dark", "light"];
  localStorage.setItem(KEY, order[order.indexOf(localStorage.getItem(KEY) ?? "system") + 1] ?? "system");
  apply();
}

byId("theme").addEventListener("click", nextTheme);
systemIsDark.addEventListener("change", apply);
apply();
