// One state of the page, worked out: its spans of time, and the way to ask about them.
import {CHART_POINTS} from "./chart.js";
import {formatDuration} from "./format.js";
import {StackSelection} from "./selection.js";

/** @typedef {import("./clock.js").Span} Span */
/** @typedef {import("./server.js").Query} Query */

/**
 * @typedef {object} Stage what outlives a scene
 * @property {import("./server.js").Backend} backend
 * @property {import("./state.js").Store} store
 * @property {import("./dom.js").Memo<StackSelection>} selections
 * @property {string} theme
 */

/** @typedef {ReturnType<import("./queries.js").Queries["begin"]>} Ask */

/**
 * @param {import("./state.js").State} state
 * @param {Partial<Query>} more
 * @returns {Query}
 */
function queryOf({measure, where, focus, ignore, frames}, more) {
  return {range: null, measure, where, focus, ignore, frames, ...more};
}

/**
 * @param {Stage} stage
 * @param {Ask} ask
 */
export async function openScene(stage, ask) {
  const {state} = stage.store;
  const query = queryOf(state, {points: CHART_POINTS, label: [state.by]});
  return new Scene(stage, ask, await ask(query, stage.backend.profile));
}

export class Scene {
  /**
   * @param {Stage} stage
   * @param {Ask} ask
   * @param {import("./profile.js").Profile} whole all that was recorded, without stacks
   */
  constructor({backend, store, selections, theme}, ask, whole) {
    this.backend = backend;
    this.store = store;
    this.selections = selections;
    this.theme = theme;
    this.ask = ask;
    this.whole = whole;
    this.state = store.state;
    this.clock = backend.clock;
    /** The shortest time that can be told apart. */
    this.grain = Math.max(backend.grain, whole.resolution);
    this.extent = whole.extent;
    this.window = this.clock.parseSpan(this.state.window, this.extent) ?? this.extent;
    /** Null for all of the window. */
    this.range = this.clock.parseSpan(this.state.range, this.extent);
    this.baseline = this.clock.parseSpan(this.state.baseline, this.extent);
    /** What the tabs show. */
    this.span = this.range ?? this.window;
    /** The same for a query, where null is all that there is. */
    this.queried = this.span === this.extent ? null : this.span;
  }

  /** @param {Partial<Query>} more */
  profile(more) {
    return this.ask(queryOf(this.state, more), this.backend.profile);
  }

  /** @param {Partial<Query>} more */
  listing(more) {
    return this.ask(queryOf(this.state, more), this.backend.listing);
  }

  /** @param {Partial<Query>} more */
  calls(more) {
    return this.ask(queryOf(this.state, more), this.backend.calls);
  }

  async selection() {
    const label = this.state.grouped ? this.state.by : null;
    /** @param {Span | null} range */
    const stacksOf = range => this.profile({range, stacks: true, label: label ? [label] : []});
    const [profile, baseline] =
      await Promise.all([stacksOf(this.queried), this.baseline && stacksOf(this.baseline)]);
    return this.selections.get([profile, baseline],
      () => new StackSelection(profile, baseline, label));
  }

  /** The end of a sentence, for a source that has a resolution. */
  lackOfSamples() {
    return `this source keeps sums over ${formatDuration(this.whole.resolution)}, ` +
      "not single samples. 'tracectl view' on the host that recorded it shows this.";
  }
}
