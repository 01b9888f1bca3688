// Numbers for people. Times are nanoseconds throughout the page.

/** @typedef {import("./profile.js").Measure} Measure */

export const MILLISECOND = 1e6;
export const SECOND = 1e9;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const wholeNumber = new Intl.NumberFormat("en", {maximumFractionDigits: 0});
const fourDigits = new Intl.NumberFormat("en", {maximumSignificantDigits: 4});
const shortNumber = new Intl.NumberFormat("en", {maximumSignificantDigits: 3});

/** @param {number} count */
export function formatCount(count) {
  return wholeNumber.format(count);
}

/**
 * "1 sample", "2,000 samples"
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} time */
export function formatDuration(time) {
  /** @type {[number, number, string][]} from what size on, the unit, and its name */
  const units = [[2 * DAY, DAY, "days"], [2 * HOUR, HOUR, "h"], [10 * MINUTE, MINUTE, "min"],
    [SECOND, SECOND, "s"], [MILLISECOND, MILLISECOND, "ms"], [1e3, 1e3, "µs"]];
  const [, unit, name] = units.find(([least]) => time >= least) ?? [0, 1, "ns"];
  return time ? `${fourDigits.format(time / unit)} ${name}` : "0 s";
}

/**
 * @param {Measure} measure
 * @param {number} value
 */
export function formatAmount(measure, value) {
  return measure.isTime ? formatDuration(value) : formatCount(value);
}

/**
 * "12.3 s of CPU", "1,234 page-faults"
 * @param {Measure} measure
 * @param {number} value
 */
export function describeAmount(measure, value) {
  const namedAfterClock = measure.isTime && measure.noun === measure.name &&
    !measure.hasWaits;
  return `${formatAmount(measure, value)} ${namedAfterClock ? "of " : ""}${measure.noun}`;
}

/**
 * A value for each second: time is then in cores or threads, and a count is "1.5M/s".
 * @param {Measure} measure
 * @param {number} rate
 */
export function formatRate(measure, rate) {
  if (measure.perSecond)
    return shortNumber.format(rate / SECOND);
  const power = Math.min(Math.max(Math.floor(Math.log10(Math.abs(rate)) / 3), 0), 5);
  return `${shortNumber.format(rate / 1000 ** power)}${" kMGTP"[power].trim()}/s`;
}

/**
 * The same with its unit.
 * @param {Measure} measure
 * @param {number} rate
 */
export function describeRate(measure, rate) {
  const text = `${formatRate(measure, rate)} ${measure.perSecond ?? ""}`.trim();
  return text.replace(/^(1 \w+)s$/, "$1");
}

/**
 * For a column of rates: each has the digits that the largest needs, so that they line up.
 * @param {Measure} measure
 * @param {number} rate
 * @param {number} largest
 */
export function formatRateAmong(measure, rate, largest) {
  const digits = Math.min(Math.max(2 - Math.floor(Math.log10(largest / SECOND)), 1), 6);
  return measure.perSecond ? (rate / SECOND).toFixed(digits) : formatRate(measure, rate);
}

/**
 * @param {number} value
 * @param {number} whole
 */
export function formatPercent(value, whole) {
  return `${(whole ? 100 * value / whole : 0).toFixed(2)}%`;
}
