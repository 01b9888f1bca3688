// A profile as tracectl sends it: stacks x label sets x time buckets, with a reading from each
// meter. ../profile_message.c writes it, and client/profile/profile.h explains it.
import {clip, lengthOf} from "./clock.js";

/** @typedef {import("./clock.js").Span} Span */

/**
 * @typedef {object} Measure
 * @property {string} name
 * @property {string} noun follows an amount: "of CPU"
 * @property {string | null} perSecond what a second of it in each second is: "cores"
 * @property {boolean} isTime
 * @property {boolean} countsSamples
 * @property {boolean} hasWaits
 * @property {boolean[]} takes by meter
 */

/** @typedef {Span & {cause: string, host: string | null}} Gap */
/** @typedef {{time: number, callLength: number, text: string}} Trigger */
/** @typedef {{key: string, detail: string | null, values: (string | null)[]}} Label */

/**
 * @typedef {object} Header
 * @property {number} step the length of a bucket; 0 for a single one
 * @property {number} resolution the source has only sums over such times; 0 if it has samples
 * @property {boolean} growing
 * @property {boolean} traced
 * @property {number} samples
 * @property {number} lost
 * @property {number} lostSideband
 * @property {number} auxLost
 * @property {number} decodeErrors
 * @property {string[]} warnings
 * @property {string[]} missing binaries
 * @property {Span} extent
 * @property {Span[]} recorded in order of time
 * @property {Gap[]} gaps
 * @property {Trigger[]} triggers
 * @property {{state: string, countsCalls: boolean}[]} meters
 * @property {Measure[]} measures
 * @property {string} measure
 * @property {string[]} unreadMeasures
 * @property {Label[]} labels each with a value for every label set
 * @property {string[]} labelKeys
 * @property {[string, string, string][]} functions each one's name, module and kind
 */

/**
 * @typedef {object} Cells
 * @property {Uint32Array} stack
 * @property {Uint32Array} labels
 * @property {Uint32Array} meter
 * @property {Uint32Array} bucket
 * @property {Float64Array} value
 * @property {Float64Array} count
 * @property {Float64Array} variance
 */

/**
 * @typedef {object} Columns
 * @property {Uint32Array} frameStart where a frame's functions begin in frameFunction
 * @property {Uint32Array} frameFunction outermost first; those after the first were inlined
 * @property {Uint32Array} stackFrame
 * @property {Uint32Array} stackCaller
 * @property {Float64Array} bucketStart
 * @property {Cells} cells
 */

/** @typedef {Header & Columns} Profile */

// These two stacks have no frame: the root, and the one that stands for missing callers.
export const STACK_EMPTY = 0;
export const STACK_TRUNCATED = 1;

export const STATES = ["running", "runnable", "disk", "sleeping"];

/**
 * @param {ArrayBuffer} message
 * @returns {Profile}
 */
export function readProfile(message) {
  const view = new DataView(message);
  let next = 0;
  /**
   * @template Items
   * @param {{new (message: ArrayBuffer, start: number, count: number): Items,
   *          BYTES_PER_ELEMENT: number}} kind
   */
  function section(kind) {
    const size = Number(view.getBigUint64(next, true)), start = next + 8;
    next = start + 8 * Math.ceil(size / 8);
    return new kind(message, start, size / kind.BYTES_PER_ELEMENT);
  }
  const indexes = () => section(Uint32Array), numbers = () => section(Float64Array);
  return {
    ...JSON.parse(new TextDecoder().decode(section(Uint8Array))),
    frameStart: indexes(), frameFunction: indexes(),
    stackFrame: indexes(), stackCaller: indexes(),
    bucketStart: numbers(),
    cells: {
      stack: indexes(), labels: indexes(), meter: indexes(), bucket: indexes(),
      value: numbers(), count: numbers(), variance: numbers(),
    },
  };
}

/** @param {Profile} profile */
export function measureOf(profile) {
  return profile.measures.find(each => each.name === profile.measure) ?? profile.measures[0];
}

/**
 * What each cell is worth in the profile's measure.
 * @param {Profile} profile
 */
export function cellValues(profile) {
  const {takes, countsSamples} = measureOf(profile), {meter, value, count} = profile.cells;
  const values = (countsSamples ? count : value).slice();
  for (let cell = 0; cell < values.length; cell++)
    if (!takes[meter[cell]])
      values[cell] = 0;
  return values;
}

/**
 * The time that one sample of a clock stands for, on average. 0 for other measures.
 * @param {Profile} profile
 */
export function samplingPeriod(profile) {
  const {isTime, hasWaits} = measureOf(profile);
  if (!isTime || hasWaits || profile.traced || !profile.samples)
    return 0;
  return cellValues(profile).reduce((sum, value) => sum + value, 0) / profile.samples;
}

/**
 * @param {Profile} profile
 * @param {string | null} key
 */
export function findLabel(profile, key) {
  return profile.labels.find(label => label.key === key);
}

/**
 * A label's value for people, by label set: a thread's number comes with its name.
 * @param {Profile} profile
 * @param {Label} label
 */
export function labelTitles(profile, label) {
  const details = findLabel(profile, label.detail)?.values ?? [];
  // After an exec, the later name says more.
  const latest = new Map(label.values.map((value, set) => [value, details[set]]));
  return label.values.map(value =>
    value === null ? "[unknown]" : `${latest.get(value) ?? ""} ${value}`.trimStart());
}

/**
 * How much of a span was being recorded.
 * @param {Profile} profile
 * @param {Span} span
 */
export function recordedWithin(profile, span) {
  return profile.recorded.reduce((sum, each) => sum + lengthOf(clip(each, span)), 0);
}
