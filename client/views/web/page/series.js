// A profile's measure over time, in equal steps, with a row of values for each group of cells.
import {roundDown} from "./clock.js";
import {cellValues, findLabel, labelTitles, measureOf} from "./profile.js";

/** @typedef {import("./clock.js").Span} Span */
/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {{value: string | null, title: string, total: number, sets: number[]}} LabelTotal */

/**
 * One thread's running time is measured at its end, though it may be many steps long. This moves
 * what does not fit in a step, beside the waits there, to the steps before it.
 * @param {Float64Array[]} states the running time, and any waits
 * @param {number} step
 */
export function spreadRunning([running, ...waits], step) {
  for (let point = running.length - 1, surplus = 0; point >= 0; point--) {
    const room = Math.max(waits.reduce((left, row) => left - row[point], step), 0);
    const wanted = running[point] + surplus;
    running[point] = Math.min(wanted, room);
    surplus = wanted - running[point];
  }
}

export class Series {
  /**
   * @param {Profile} profile its step divides `step`. A trace's keeps its threads apart
   * @param {Span} span
   * @param {number} step
   * @param {number} groups
   * @param {(cell: number) => number} groupOf negative to leave the cell out
   */
  constructor(profile, span, step, groups = 1, groupOf = () => 0) {
    this.step = step;
    this.start = roundDown(span.from, step);
    this.length = Math.max(Math.ceil((span.to - this.start) / step), 1);
    this.rows = Array.from({length: groups}, () => new Float64Array(this.length));
    if (profile.traced && measureOf(profile).isTime)
      this.addTraceTime(profile, groupOf);
    else
      this.addCells(profile, cell => this.rows[groupOf(cell)]);

    /** How much of each step was being recorded. */
    this.recorded = new Float64Array(this.length);
    for (const {from, to} of profile.recorded)
      for (let point = Math.max(this.pointAt(from), 0);
        point <= Math.min(this.pointAt(to), this.length - 1); point++)
        this.recorded[point] += Math.min(to, this.timeOf(point + 1)) -
          Math.max(from, this.timeOf(point));
  }

  /**
   * @param {Profile} profile
   * @param {(cell: number) => Float64Array | undefined} rowOf
   */
  addCells(profile, rowOf) {
    cellValues(profile).forEach((value, cell) => {
      const point = this.pointAt(profile.bucketStart[profile.cells.bucket[cell]]);
      const row = value && point >= 0 && point < this.length ? rowOf(cell) : undefined;
      if (row)
        row[point] += value;
    });
  }

  /**
   * All the time between two of a trace's timestamps comes at the second.
   * @param {Profile} profile
   * @param {(cell: number) => number} groupOf
   */
  addTraceTime(profile, groupOf) {
    /** @type {Map<number, {group: number, row: Float64Array}>} by label set */
    const threads = new Map();
    this.addCells(profile, cell => {
      const set = profile.cells.labels[cell];
      if (!threads.has(set))
        threads.set(set, {group: groupOf(cell), row: new Float64Array(this.length)});
      return threads.get(set)?.row;
    });
    for (const {group, row} of threads.values()) {
      spreadRunning([row], this.step);
      this.rows[group]?.forEach((sum, point, sums) => sums[point] = sum + row[point]);
    }
  }

  /** @param {number} time */
  pointAt(time) {
    return Math.floor((time - this.start) / this.step);
  }

  /** @param {number} point */
  timeOf(point) {
    return this.start + point * this.step;
  }

  /**
   * From the start of the earlier point to the end of the later.
   * @param {number} one
   * @param {number} other
   */
  spanOf(one, other = one) {
    return {from: this.timeOf(Math.min(one, other)), to: this.timeOf(Math.max(one, other) + 1)};
  }

  /** @param {number} point */
  total(point) {
    return this.rows.reduce((sum, row) => sum + row[point], 0);
  }
}

/**
 * The values of a label that have any weight, the heaviest first.
 * @param {Profile} profile
 * @param {string} key
 * @param {Float64Array} weights by cell
 * @returns {LabelTotal[]}
 */
export function labelTotals(profile, key, weights = cellValues(profile)) {
  const label = findLabel(profile, key);
  if (!label)
    return [];
  const titles = labelTitles(profile, label), bySet = new Float64Array(titles.length);
  weights.forEach((value, cell) => bySet[profile.cells.labels[cell]] += value);

  /** @type {Map<string | null, LabelTotal>} */
  const totals = new Map();
  label.values.forEach((value, set) => {
    const entry = totals.get(value) ?? {value, title: titles[set], total: 0, sets: []};
    entry.total += bySet[set];
    entry.sets.push(set);
    totals.set(value, entry);
  });
  return [...totals.values()].filter(entry => entry.total).sort((a, b) => b.total - a.total);
}
