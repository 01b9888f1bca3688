// A lane for each thread, with when it ran and when it waited. One can be opened to show its calls.
import {lengthOf, roundStep} from "./clock.js";
import {solidStateColour} from "./colours.js";
import {Nothing, button, fill, find, make, part, refill} from "./dom.js";
import {keyEntry} from "./flame_panel.js";
import {formatAmount, formatCount, formatDuration, plural} from "./format.js";
import {callsOf, describeStates, drawCalls, drawStates} from "./lanes.js";
import {searchTest} from "./patterns.js";
import {AXIS_HEIGHT, TimePlot} from "./plot.js";
import {STATES, cellValues, measureOf} from "./profile.js";
import {Series, labelTotals, spreadRunning} from "./series.js";
import {showTooltip} from "./tooltip.js";

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {import("./series.js").LabelTotal & {running: number, samples: number}} Thread */

const LANES_MAX = 60;
const LANE_POINTS = 1500;
const CALL_SAMPLES_MAX = 200000;
const NO_THREAD = "none";

/**
 * Those that ran most come first.
 * @param {Profile} profile
 * @returns {Thread[]}
 */
function threadsOf(profile) {
  /** @param {Float64Array} weights */
  const totalsOf = weights =>
    new Map(labelTotals(profile, "tid", weights).map(({value, total}) => [value, total]));
  const running = totalsOf(cellValues(profile).map((value, cell) =>
    profile.meters[profile.cells.meter[cell]].state === "running" ? value : 0));
  const samples = totalsOf(profile.cells.count);
  return labelTotals(profile, "tid")
    .filter(thread => thread.value !== null)
    .map(thread => ({...thread, running: running.get(thread.value) ?? 0,
      samples: samples.get(thread.value) ?? 0}))
    .sort((a, b) => b.running - a.running);
}

/**
 * The filters, narrowed to these threads. They have passed those on threads already.
 * @param {string[]} where
 * @param {Thread[]} threads
 */
function onlyThreads(where, threads) {
  return [...where.filter(each => !each.startsWith("tid=")),
    ...threads.map(thread => `tid=${thread.value}`)];
}

export class TimelinePanel {
  /** @param {import("./state.js").Store} store */
  constructor(store) {
    this.store = store;
    this.axis = new TimePlot(find("lane-axis", HTMLCanvasElement), 0);
  }

  /** @param {Scene} scene */
  async show(scene) {
    const {whole, state, span} = scene;
    if (whole.resolution)
      throw new Nothing(`There is no timeline: ${scene.lackOfSamples()}`);
    const hasWall = whole.measures.some(each => each.name === "wall");
    const query = {range: scene.queried, measure: hasWall ? "wall" : state.measure, label: ["tid"]};
    const all = threadsOf(await scene.profile(query)), threads = all.slice(0, LANES_MAX);
    if (!all.length)
      throw new Nothing("No thread did anything that was recorded in this range.");

    const step = Math.max(scene.grain, roundStep(lengthOf(span), LANE_POINTS));
    const where = all.length > LANES_MAX ? onlyThreads(state.where, threads) : state.where;
    const profile = await scene.profile({...query, range: scene.queried, step, where});
    const opened = threads.find(thread => thread.value === state.thread) ??
      (state.thread === NO_THREAD || !(whole.traced || all.length === 1) ? null : threads[0]);
    const calls = opened && await this.loadCalls(scene, opened).catch(error => {
      if (error instanceof Nothing)
        return error.message;
      throw error;
    });

    fill(part("timeline-key"), ...hasWall
      ? STATES.map((title, index) => keyEntry(title, solidStateColour(index)))
      : [keyEntry(measureOf(profile).isTime ? "running" : profile.measure, solidStateColour(0)),
        !whole.traced && "Record with --waits to see what threads wait for."]);
    part("timeline-note").textContent = all.length <= LANES_MAX ? ""
      : `These are the ${LANES_MAX} busiest of ${formatCount(all.length)} threads. ` +
        "A filter such as comm=NAME brings up others.";
    this.showLanes(scene, profile, step, threads, opened, calls);
  }

  /**
   * @param {Scene} scene
   * @param {Thread} thread
   */
  async loadCalls(scene, thread) {
    const {state, whole, span} = scene;
    if (!whole.traced && thread.samples > CALL_SAMPLES_MAX)
      throw new Nothing(`It has ${plural(thread.samples, "sample")} in this range. ` +
        "Choose a shorter one to see its calls.");
    // A trace without times counts instructions, and can't be narrowed by its functions.
    const shortest = Math.floor((lengthOf(span) || thread.total) / LANE_POINTS);
    const [answer, {forest}] = await Promise.all([scene.calls({
      range: scene.queried, shortest, where: onlyThreads(state.where, [thread]),
      ...whole.traced && {focus: [], ignore: []},
    }), scene.selection()]);
    const calls = callsOf(answer, thread.value ?? "");
    if (!calls.length)
      throw new Nothing(`None of its calls took ${formatDuration(shortest)} or more. ` +
        "Choose a shorter range to see them.");
    return {calls, kinds: new Map(forest.rows.map(row => [row.module, row.kind]))};
  }

  /**
   * A canvas across the range, on which dragging chooses a shorter one.
   * @param {Scene} scene
   * @param {Series} series
   */
  addPlot({span, clock}, series) {
    const plot = new TimePlot(make("canvas"), 0), marquee = part("marquee");
    plot.span = span;
    plot.spanOfDrag = (from, to) => from === to || !lengthOf(span) ? null
      : series.spanOf(series.pointAt(plot.timeAt(from.x)), series.pointAt(plot.timeAt(to.x)));
    plot.onDrag = (chosen, _, done) => {
      marquee.hidden = done || !chosen;
      if (!chosen)
        return;
      marquee.style.left = `${plot.canvas.offsetLeft + plot.xOf(chosen.from)}px`;
      marquee.style.width = `${plot.xOf(chosen.to) - plot.xOf(chosen.from)}px`;
      if (done)
        this.store.change({range: clock.exactSpan(chosen)});
    };
    return plot;
  }

  /**
   * @param {Scene} scene
   * @param {Profile} profile
   * @param {number} step
   * @param {Thread[]} threads
   * @param {Thread | null} opened
   * @param {Awaited<ReturnType<TimelinePanel["loadCalls"]>> | string | null} calls or why not
   */
  showLanes(scene, profile, step, threads, opened, calls) {
    const {span, clock, state} = scene, measure = measureOf(profile), {cells} = profile;
    const lanes = new Map(threads.map((thread, lane) => [thread.value, lane]));
    const laneOfSet = profile.labels.find(label => label.key === "tid")?.values
      .map(value => lanes.get(value) ?? -1) ?? [];
    const stateOfMeter = profile.meters.map(meter => STATES.indexOf(meter.state));
    const series = new Series(profile, span, step, STATES.length * threads.length, cell =>
      STATES.length * laneOfSet[cells.labels[cell]] + stateOfMeter[cells.meter[cell]]);
    const full = measure.isTime ? step : Math.max(...series.rows.map(row => Math.max(...row)));
    const width = this.axis.canvas.clientWidth, callPlot = this.addPlot(scene, series);

    showTooltip(null); // the lane that it spoke of is about to be replaced
    this.axis.span = span;
    this.axis.clear(AXIS_HEIGHT);
    if (lengthOf(span))
      this.axis.drawAxis(clock, 0);
    refill(part("lanes"), ...threads.flatMap((thread, lane) => {
      const states = series.rows.slice(STATES.length * lane, STATES.length * (lane + 1));
      const plot = this.addPlot(scene, series), isOpen = thread === opened;
      const opener = button(thread.title, `The calls of ${thread.title}`, () =>
        this.store.change({thread: isOpen ? NO_THREAD : thread.value ?? ""}));
      opener.setAttribute("aria-expanded", String(isOpen));
      if (measure.isTime)
        spreadRunning(states, step);
      drawStates(plot, series, states, full, width);
      plot.describe = ({x}) => {
        const point = series.pointAt(plot.timeAt(x));
        return {title: thread.title, note: clock.localSpan(series.spanOf(point)),
          rows: describeStates(measure, states, point)};
      };
      return [
        make("div", {className: "thread"}, opener,
          make("span", {className: "dim"}, formatAmount(measure, thread.running))),
        plot.canvas,
        isOpen && make("div", {className: "calls dim"},
          typeof calls === "string" ? calls : callPlot.canvas),
      ];
    }));
    if (!calls || typeof calls === "string")
      return;
    if (!lengthOf(span))
      callPlot.span = {from: calls.calls[0].from,
        to: calls.calls.reduce((last, call) => Math.max(last, call.to), -Infinity)};
    drawCalls(callPlot, calls.calls, scene, calls.kinds,
      state.search ? searchTest(state.search) : null);
  }
}
