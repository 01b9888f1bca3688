// The page's times, and their text. A time counts nanoseconds from an origin near the
// recording's start, since a double can't hold those since 1970.
import {DAY, HOUR, MILLISECOND, MINUTE, SECOND} from "./format.js";

/** @typedef {{from: number, to: number}} Span */

// Each divides the next. From 10 ms on, these are the steps of `tracectl history`.
const ROUND_STEPS = [
  ...[1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9].flatMap(power => [power, 5 * power]),
  10 * SECOND, 30 * SECOND, MINUTE, 5 * MINUTE, 10 * MINUTE, 30 * MINUTE,
  HOUR, 3 * HOUR, 6 * HOUR, DAY, 7 * DAY, 28 * DAY,
];
const TICK_STEPS = [
  ...[1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9].flatMap(n => [n, 2 * n, 5 * n]),
  ...[SECOND, MINUTE].flatMap(unit => [10, 15, 30, 60, 120, 300].map(n => n * unit)),
  HOUR * 3, HOUR * 6, HOUR * 12, ...[1, 2, 7, 14, 28, 91, 364].map(n => n * DAY),
].filter(step => step !== 5 * HOUR).sort((a, b) => a - b);

const LAST = /^-(\d+(?:\.\d+)?)([smhd])\.\.$/;
const SECONDS = /^(\d+)(?:\.(\d{1,9}))?$/;
const MOMENT = /^(?:(\d{4}-\d\d-\d\d)[T ])?(\d\d?:\d\d(?::\d\d)?)(?:\.(\d{1,9}))? ?(Z|[+-]\d\d:\d\d)?$/;

/** @param {Span} span */
export function lengthOf(span) {
  return span.to - span.from;
}

/**
 * The part of a span that lies within another. Its length is 0 if there is none.
 * @param {Span} span
 * @param {Span} bounds
 */
export function clip(span, bounds) {
  const from = Math.max(span.from, bounds.from);
  return {from, to: Math.max(from, Math.min(span.to, bounds.to))};
}

/**
 * The shortest round step that divides a length of time into fewer than so many.
 * @param {number} length
 * @param {number} points
 */
export function roundStep(length, points) {
  return ROUND_STEPS.find(step => length / step < points) ?? 28 * DAY;
}

/**
 * @param {number} time
 * @param {number} step
 */
export function roundDown(time, step) {
  return Math.floor(time / step) * step;
}

/** @param {string | undefined} digits what follows a decimal point */
function nanosecondsOf(digits) {
  return Number((digits ?? "").padEnd(9, "0"));
}

/**
 * ".25" for a quarter of a second. It has as many digits as it needs, unless they are given.
 * @param {number} time
 * @param {number} [digits]
 */
function fractionOf(time, digits) {
  const all = String(Math.floor(time - roundDown(time, SECOND))).padStart(9, "0");
  const kept = digits === undefined ? all.replace(/0+$/, "") : all.slice(0, digits);
  return kept && `.${kept}`;
}

export class Clock {
  /**
   * @param {string} origin in nanoseconds; a whole number of days
   * @param {boolean} isWall false for a recording that does not know the time of day
   */
  constructor(origin, isWall) {
    this.originSeconds = Number(BigInt(origin) / BigInt(SECOND));
    this.isWall = isWall;
  }

  /** @param {number} time */
  wholeSeconds(time) {
    return this.originSeconds + Math.floor(time / SECOND);
  }

  /**
   * How far the browser's time zone is ahead of UTC.
   * @param {number} time
   */
  zoneOffset(time) {
    const date = new Date(1000 * this.wholeSeconds(time));
    return this.isWall ? -date.getTimezoneOffset() * MINUTE : 0;
  }

  /**
   * "2026-12-25T14:05:09", in UTC.
   * @param {number} time
   */
  calendar(time) {
    return new Date(1000 * this.wholeSeconds(time)).toISOString().slice(0, 19);
  }

  /**
   * As tracectl takes it.
   * @param {number} time
   */
  exact(time) {
    return this.isWall ? `${this.calendar(time)}${fractionOf(time)}Z`
      : `${Math.max(this.wholeSeconds(time), 0)}${fractionOf(time)}`;
  }

  /** @param {Span} span */
  exactSpan(span) {
    return `${this.exact(span.from)}..${this.exact(span.to)}`;
  }

  /**
   * "2026-12-25 14:05:09.25", in the browser's time zone.
   * @param {number} time
   * @param {number} [digits] of the fraction
   */
  local(time, digits) {
    const whole = this.isWall
      ? this.calendar(time + this.zoneOffset(time)).replace("T", " ")
      : this.wholeSeconds(time);
    return `${whole}${fractionOf(time, digits)}`;
  }

  /**
   * The end has no date if that is the start's.
   * @param {Span} span
   * @param {number} [digits] of the fractions
   */
  localSpan(span, digits) {
    const from = this.local(span.from, digits), to = this.local(span.to, digits);
    const sameDay = this.isWall && from.slice(0, 10) === to.slice(0, 10);
    return `${from} .. ${sameDay ? to.slice(11) : to}`;
  }

  /**
   * Round times for an axis, with their labels.
   * @param {Span} span
   * @param {number} width in pixels
   */
  ticks(span, width) {
    /** @param {number} step */
    const digitsOf = step => Math.max(0, Math.ceil(Math.log10(SECOND / step) - 1e-9));
    const step = TICK_STEPS.find(each =>
      width * each / lengthOf(span) >= 84 + 8 * digitsOf(each)) ?? 364 * DAY;
    const offset = this.zoneOffset(span.from), ticks = [];
    for (let time = Math.ceil((span.from + offset) / step) * step - offset;
      time <= span.to; time += step) {
      const text = this.local(time, digitsOf(step));
      const isDate = step >= DAY || (step >= MINUTE && text.endsWith("00:00:00"));
      const clockText = text.slice(11, step >= MINUTE ? 16 : undefined);
      ticks.push({time, label: !this.isWall ? text : isDate ? text.slice(0, 10) : clockText});
    }
    return ticks;
  }

  /**
   * NaN if it is no time. One without a date is on the day of `near`.
   * @param {string} text
   * @param {number} near
   */
  parse(text, near) {
    if (!this.isWall) {
      const [, whole, fraction] = SECONDS.exec(text) ?? [];
      return (Number(whole) - this.originSeconds) * SECOND + nanosecondsOf(fraction);
    }
    const [, date, time, fraction, zone] = MOMENT.exec(text) ?? [];
    const milliseconds = Date.parse(`${date ?? this.local(near).slice(0, 10)}T${
      time?.replace(/^\d:/, "0$&")}${zone ?? ""}`);
    return (milliseconds - 1000 * this.originSeconds) * MILLISECOND + nanosecondsOf(fraction);
  }

  /**
   * From "FROM..TO", where either may be missing, or "-5m.." for the last five minutes that
   * were recorded. Null for no text.
   * @param {string} text
   * @param {Span} extent of the recording
   * @returns {Span | null}
   */
  parseSpan(text, extent) {
    if (!text)
      return null;
    const last = LAST.exec(text);
    if (last) {
      const to = Math.ceil(extent.to / MILLISECOND) * MILLISECOND;
      const unit = [SECOND, MINUTE, HOUR, DAY]["smhd".indexOf(last[2])];
      return {from: Math.max(to - Number(last[1]) * unit, extent.from), to};
    }
    const ends = text.split("..").map(end => end.trim());
    let from = ends[0] ? this.parse(ends[0], extent.to) : extent.from;
    if (from > extent.to)
      from = this.parse(ends[0], extent.to - DAY);
    let to = ends[1] ? this.parse(ends[1], from || 0) : extent.to;
    if (to < from && ends[1])
      to = this.parse(ends[1], from + DAY);
    if (ends.length !== 2 || !(from < to))
      throw new Error(`'${text}' is not a range of time, such as ${
        this.isWall ? "14:05..14:06:30" : "4478.5..4480"} or -5m.. .`);
    return {from, to};
  }
}
