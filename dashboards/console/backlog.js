// The latest lines of a log, and how they relate to those on the page.

/** @import { Span } from "./wire.js" */

const MOST_LINES = 5000;
/** Bounds the page where lines are long or very colourful. A character weighs 1. */
const MOST_WEIGHT = 1_500_000;
const SPAN_WEIGHT = 40;

export class Backlog {
  /** @type {{spans: Span[], weight: number}[]} */
  lines = [];
  /** @type {Span[]} */
  open = [];
  /** The offset in the log after these lines. A new connection goes on from there. */
  end = 0;
  weight = 0;
  /** The lines from this one on are not on the page yet. */
  drawn = 0;
  hasGap = false;
  /** Whether the page can be brought up to date by adding lines at its end. */
  continuesPage = false;
  /** The weight of the lines that were dropped here, and that the page still has for its reader. */
  surplus = 0;

  get isEmpty() {
    return this.lines.length + this.open.length === 0;
  }

  /** @param {Span[][]} added */
  add(added) {
    for (const spans of added) {
      const weight = spans.reduce((sum, span) => sum + span.text.length + SPAN_WEIGHT, 0);
      this.lines.push({ spans, weight });
      this.weight += weight;
    }
    let dropped = 0;
    while (this.lines.length - dropped > MOST_LINES || this.weight > MOST_WEIGHT) {
      const weight = this.lines[dropped++]?.weight ?? 0;
      this.weight -= weight;
      this.surplus += Math.max(weight, MOST_WEIGHT / MOST_LINES);
    }
    this.lines.splice(0, dropped);
    this.continuesPage &&= dropped <= this.drawn && this.surplus <= MOST_WEIGHT;
    this.drawn = Math.max(0, this.drawn - dropped);
    this.hasGap ||= dropped > 0;
  }

  /** Returns the lines that the page lacks, and counts them as drawn. */
  takeNew() {
    const added = this.lines.slice(this.drawn);
    this.drawn = this.lines.length;
    return added.map((line) => line.spans);
  }
}
