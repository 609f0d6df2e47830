// A span of a log, in its colours.

import { byId, el } from "./dom.js";

/** @import { Colour, Span } from "./wire.js" */

/** What WCAG asks of small text. */
const LEAST_CONTRAST = 4.5;
/** Programs dim text on purpose, so on the log's own background it may be fainter. */
const LEAST_DIM_CONTRAST = 3;
const [BLACK, WHITE] = [
  [0, 0, 0],
  [255, 255, 255],
];

/** @type {Map<string, number[]>} */
const palette = new Map();

/** @param {string} name That of a CSS variable whose value is like `#0a0d12`. */
function themed(name) {
  const known = palette.get(name);
  if (known) return known;
  const hex = getComputedStyle(byId("log")).getPropertyValue(`--${name}`);
  const channels = (hex.match(/\w\w/g) ?? []).map((pair) => Number.parseInt(pair, 16));
  palette.set(name, channels);
  return channels;
}

/**
 * @param {Colour | undefined} colour
 * @param {string} fallback
 */
function rgb(colour, fallback) {
  return Array.isArray(colour) ? colour : themed(colour === undefined ? fallback : `ansi-${colour}`);
}

/** @param {number[]} colour */
function luminance(colour) {
  const [red = 0, green = 0, blue = 0] = colour.map((byte) =>
    byte <= 10 ? byte / 3294.6 : ((byte / 255 + 0.055) / 1.055) ** 2.4,
  );
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

/**
 * @param {number[]} text
 * @param {number[]} background
 */
function contrast(text, background) {
  const ratio = (luminance(text) + 0.05) / (luminance(background) + 0.05);
  return Math.max(ratio, 1 / ratio);
}

/**
 * The text's own colour if that can be read on this background, and otherwise black or white.
 * @param {number[]} text
 * @param {number[]} background
 */
function readable(text, background) {
  return [text, BLACK].find((colour) => contrast(colour, background) >= LEAST_CONTRAST) ?? WHITE;
}

/** @param {Span} span */
export function painted({ text, fg, bg, effects = [] }) {
  if (fg === undefined && bg === undefined && effects.length === 0) return text;
  const span = el("span", effects.join(" "), text);
  const isReversed = effects.includes("reverse");
  let [front, back] = [rgb(fg, "terminal-text"), rgb(bg, "terminal")];
  if (isReversed) [front, back] = [back, front];
  if (isReversed || bg !== undefined) {
    span.style.backgroundColor = `rgb(${back.join(" ")})`;
    front = readable(front, back);
  } else if (contrast(front, back) < LEAST_DIM_CONTRAST) {
    front = themed("terminal-text");
  }
  span.style.color = `rgb(${front.join(" ")})`;
  return span;
}
