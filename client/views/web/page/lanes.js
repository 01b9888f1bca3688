// The two pictures of one thread over time: its states, and its calls.
import {clip, lengthOf} from "./clock.js";
import {kindColour, solidStateColour, stateColour, themeColour} from "./colours.js";
import {LEVEL_HEIGHT, LEVELS_MAX} from "./flame_graph.js";
import {formatAmount, formatDuration, plural} from "./format.js";
import {STATES} from "./profile.js";

/** @typedef {import("./clock.js").Span} Span */
/** @typedef {import("./plot.js").TimePlot} TimePlot */
/** @typedef {Span & {name: string, module: string, level: number}} Call a mark has no length */

const LANE_HEIGHT = 18;

/**
 * @param {TimePlot} plot
 * @param {import("./series.js").Series} series
 * @param {Float64Array[]} states the thread's rows of it, in the order of STATES
 * @param {number} full the value that fills the lane's height
 * @param {number} width
 */
export function drawStates(plot, series, states, full, width) {
  const colours = STATES.map((_, state) => solidStateColour(state));
  plot.clear(LANE_HEIGHT, width);
  for (let point = 0; point < series.length; point++) {
    const left = plot.xOf(series.timeOf(point)), right = plot.xOf(series.timeOf(point + 1));
    let bottom = LANE_HEIGHT;
    states.forEach((row, state) => {
      // However short, what happened can be seen.
      const top = Math.max(bottom - Math.max(LANE_HEIGHT * row[point] / full, 1), 0);
      if (!row[point])
        return;
      plot.box(colours[state], left, top, right, bottom);
      bottom = top;
    });
  }
}

/**
 * @param {import("./profile.js").Measure} measure
 * @param {Float64Array[]} states
 * @param {number} point
 */
export function describeStates(measure, states, point) {
  return states.flatMap((row, state) => row[point] ? [{
    cells: [measure.isTime ? STATES[state] : measure.name, formatAmount(measure, row[point])],
    colour: solidStateColour(state),
  }] : []);
}

/**
 * A thread's calls by the page's clock, each a level below the one that it lies within.
 * @param {import("./server.js").Calls} answer
 * @param {string} tid
 * @returns {Call[]}
 */
export function callsOf({trace, first, firstOnPage}, tid) {
  // A trace without times has no first one, and counts instructions instead.
  const offset = first && (trace.otherData.origin_ns ?? 0) - first + firstOnPage;
  const calls = trace.traceEvents
    .filter(event => String(event.tid) === tid && event.ph !== "M")
    .map(({name, cat, ts, dur}) => {
      const from = Math.round(1000 * ts) + offset;
      return {name, module: cat, from, to: from + Math.round(1000 * (dur ?? 0)), level: 0};
    })
    .sort((a, b) => a.from - b.from || b.to - a.to);
  /** @type {Call[]} */
  const open = [];
  for (const call of calls) {
    while (open.length && open[open.length - 1].to <= call.from)
      open.pop();
    call.level = open.length;
    open.push(call);
  }
  return calls.filter(call => call.level < LEVELS_MAX);
}

/**
 * @param {Call} call
 * @param {Map<string, string>} kinds by module
 */
function callColour({name, module, from, to}, kinds) {
  const state = STATES.findIndex(each => name === `[${each}]`);
  if (from === to)
    return themeColour(module === "error" ? "alarm" : "dim");
  return state >= 0 ? stateColour(state) : kindColour(kinds.get(module) ?? "unknown", name);
}

/**
 * @param {TimePlot} plot
 * @param {Call[]} all
 * @param {import("./scene.js").Scene} scene
 * @param {Map<string, string>} kinds of row, by module
 * @param {((name: string) => boolean) | null} isFound by the search, if there is one
 */
export function drawCalls(plot, all, {clock, extent}, kinds, isFound) {
  const calls = all.filter(call => call.to >= plot.span.from && call.from <= plot.span.to);
  const levels = calls.reduce((most, call) => Math.max(most, call.level + 1), 0);
  const text = themeColour("text"), match = themeColour("match");
  plot.clear(levels * LEVEL_HEIGHT);
  for (const call of calls) {
    const left = plot.xOf(call.from), right = plot.xOf(call.to), top = call.level * LEVEL_HEIGHT;
    plot.box(isFound?.(call.name) ? match : callColour(call, kinds), left, top,
      right - (right - left > 3 ? 1 : 0), top + LEVEL_HEIGHT - 1);
    plot.label(text, call.name, left + 3, top + 9.5, right - left - 6);
  }

  /** @param {import("./plot.js").Point} at */
  const callAt = ({x, y}) => calls.find(call => call.level === Math.floor(y / LEVEL_HEIGHT) &&
    x >= plot.xOf(call.from) - 1 && x <= plot.xOf(call.to) + 1);
  plot.describe = at => {
    const call = callAt(at);
    return !call ? null : {title: call.name, note: call.module, rows: lengthOf(extent) ? [
      {cells: ["Start", clock.local(call.from)]},
      {cells: ["Length", formatDuration(lengthOf(call))]},
    ] : [{cells: ["Length", plural(lengthOf(call), "instruction")]}]};
  };
  const spanOfDrag = plot.spanOfDrag;
  plot.spanOfDrag = (from, to) => {
    const call = from === to && callAt(from);
    return call && lengthOf(clip(call, extent)) ? clip(call, extent) : spanOfDrag(from, to);
  };
}
