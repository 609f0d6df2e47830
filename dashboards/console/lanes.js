// Where the timeline's bars go: a lane for each session, in which tasks that overlap are stacked.

import { isLive } from "./task.js";

/** @import { Task } from "./state.js" */
/**
 * @typedef {{task: Task, x: number, y: number, width: number, height: number, isClear: boolean}} Bar
 * @typedef {{title: string, y: number, height: number, bars: Bar[]}} Lane
 */

const MOST_LANES = 5;
/** With more tasks at once than this, bars are drawn over each other. */
const MOST_TRACKS = 8;
const LEAST_WIDTH = 3;
const TALLEST_TRACK = 20;
const LEAST_LANE_HEIGHT = 16;
const LANE_PADDING = 4;

/**
 * Where its bar begins. That of a queued task shows its wait.
 * @param {Task} task
 */
export function beginning(task) {
  return task.started ?? task.created;
}

/**
 * The sessions with most live tasks get lanes of their own, and then those that started a task last.
 * @param {Task[]} tasks
 * @returns {[string, Task[]][]}
 */
function bySession(tasks) {
  const live = Map.groupBy(tasks.filter(isLive), (task) => task.session);
  const ranked = [...new Set(tasks.map((task) => task.session).reverse())];
  ranked.sort((a, b) => (live.get(b)?.length ?? 0) - (live.get(a)?.length ?? 0));
  const own = ranked.length > MOST_LANES ? ranked.slice(0, MOST_LANES - 1) : [...ranked];
  const groups = Map.groupBy(tasks, (task) => (own.includes(task.session) ? task.session : ""));
  const titles = [...own.sort((a, b) => a.localeCompare(b)), ...(groups.has("") ? [""] : [])];
  return titles.map((title) => [title || `${ranked.length - own.length} others`, groups.get(title) ?? []]);
}

/**
 * @param {Task[]} tasks
 * @param {(time: number | null) => number} xOf
 */
function stack(tasks, xOf) {
  /** @type {number[]} */
  const ends = [];
  const placed = tasks.map((task) => {
    const x = xOf(beginning(task));
    const width = Math.max(LEAST_WIDTH, xOf(task.ended) - x);
    let track = ends.findIndex((end) => end <= beginning(task));
    const isClear = track >= 0 || ends.length < MOST_TRACKS;
    if (track < 0) track = isClear ? ends.length : ends.indexOf(Math.min(...ends));
    ends[track] = Math.max(ends[track] ?? 0, task.ended ?? Infinity);
    return { task, x, width, track, isClear };
  });
  return { placed, tracks: ends.length };
}

/**
 * @param {Task[]} tasks In the order of their beginnings.
 * @param {(time: number | null) => number} xOf Where a time is. Null is now.
 * @param {number} room The height of all lanes.
 * @returns {Lane[]}
 */
export function lanesOf(tasks, xOf, room) {
  const stacks = bySession(tasks).map(([title, own]) => ({ title, ...stack(own, xOf) }));
  const allTracks = stacks.reduce((sum, { tracks }) => sum + tracks, 0);
  const spare = room - stacks.length * LEAST_LANE_HEIGHT;
  let bottom = 0;
  return stacks.map(({ title, placed, tracks }) => {
    const [y, height] = [bottom, LEAST_LANE_HEIGHT + (spare * tracks) / allTracks];
    bottom += height;
    const pitch = Math.min(TALLEST_TRACK, (height - 2 * LANE_PADDING) / tracks);
    const [top, gap] = [y + (height - pitch * tracks) / 2, Math.min(3, pitch / 4)];
    const bars = placed.map(({ track, ...bar }) => ({ ...bar, y: top + track * pitch + gap / 2, height: pitch - gap }));
    return { title, y, height, bars };
  });
}
