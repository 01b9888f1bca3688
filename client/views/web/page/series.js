// A profile's measure over time, in equal steps, with a row of values for each group of cells.
import {roundDown} from "./clock.js";
import {cellValues, findLabel, labelTitles} from "./profile.js";

/** @typedef {import("./clock.js").Span} Span */
/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {{value: string | null, title: string, total: number, sets: number[]}} LabelTotal */

export class Series {
  /**
   * @param {Profile} profile its step divides `step`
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
    cellValues(profile).forEach((value, cell) => {
      const point = this.pointAt(profile.bucketStart[profile.cells.bucket[cell]]);
      const row = value ? this.rows[groupOf(cell)] : undefined;
      if (row && this.has(point))
        row[point] += value;
    });

    /** How much of each step was being recorded. */
    this.recorded = new Float64Array(this.length);
    for (const {from, to} of profile.recorded)
      for (let point = Math.max(this.pointAt(from), 0);
        point <= Math.min(this.pointAt(to), this.length - 1); point++)
        this.recorded[point] += Math.min(to, this.timeOf(point + 1)) -
          Math.max(from, this.timeOf(point));
  }

  /** @param {number} time */
  pointAt(time) {
    return Math.floor((time - this.start) / this.step);
  }

  /** @param {number} point */
  has(point) {
    return point >= 0 && point < this.length;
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
