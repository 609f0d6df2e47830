// Figures as people read them.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const CLOCK = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

export const count = WHOLE.format;
export const clock = CLOCK.format;
export const day = DAY.format;

/**
 * @param {number} amount
 * @param {string} noun
 */
export function counted(amount, noun) {
  return `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const amount = bytes / 1024 ** power;
  return `${(amount < 100 ? SHORT : WHOLE).format(amount)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/**
 * In its two largest units.
 * @param {number} millis
 */
export function duration(millis) {
  if (millis < 1000) return `${Math.max(0, Math.floor(millis))}ms`;
  const secs = Math.floor(millis / 1000);
  /** @type {[number, string][]} */
  const parts = [
    [Math.floor(secs / 86400), "d"],
    [Math.floor(secs / 3600) % 24, "h"],
    [Math.floor(secs / 60) % 60, "m"],
    [secs % 60, "s"],
  ];
  const first = parts.findIndex(([amount]) => amount > 0);
  const shown = parts.slice(first, first + 2).filter(([amount]) => amount > 0);
  return shown.map(([amount, unit]) => amount + unit).join(" ");
}

/**
 * The time of day, with the date unless it is today's.
 * @param {number} time
 */
export function moment(time) {
  const isToday = new Date(time).toDateString() === new Date().toDateString();
  return isToday ? clock(time) : `${day(time)}, ${clock(time).slice(0, 5)}`;
}

/** @param {string} word In snake case. */
export function sentence(word) {
  return word.charAt(0).toUpperCase() + word.slice(1).replaceAll("_", " ");
}
