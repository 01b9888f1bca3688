// The stacks of the chosen range, which the summary and most tabs are drawn from.
import {Comparison} from "./change.js";
import {Memo, Nothing} from "./dom.js";
import {COUNT, Forest, NO_ROW, VALUE} from "./forest.js";
import {measureOf, recordedWithin} from "./profile.js";

/** @typedef {import("./forest.js").RowWeights} RowWeights */
/** @typedef {import("./profile.js").Profile} Profile */

const ALL_TIME = {from: -Infinity, to: Infinity};

export class StackSelection {
  /**
   * @param {Profile} profile
   * @param {Profile | null} baseline
   * @param {string | null} label whose values stand above the roots
   */
  constructor(profile, baseline, label) {
    this.profile = profile;
    this.baseline = baseline;
    this.measure = measureOf(profile);
    this.countNoun = profile.traced ? "call" : "sample";
    this.recorded = recordedWithin(profile, ALL_TIME);
    this.forest = new Forest(profile, baseline, label);
    this.whole = this.forest.totalOf([0]);
    /** @type {Memo<RowWeights[]>[]} without inlined functions, and with them */
    this.sums = [new Memo(), new Memo()];

    const times = [baseline ? recordedWithin(baseline, ALL_TIME) : 0, this.recorded];
    if (baseline && times.includes(0))
      throw new Nothing(`Nothing was recorded in the ${times[0] ? "range" : "baseline"}, ` +
        "so there is nothing to compare.");
    this.comparison = baseline && new Comparison(this.whole, times, this.forest.rows.length);
  }

  /**
   * A row for each function.
   * @param {boolean} inlined if false, inlined code counts for the function that it is in, as
   *        in `tracectl report`
   */
  functions(inlined) {
    const {forest} = this;
    return this.sums[Number(inlined)].get([], () =>
      forest.sum(inlined ? forest.row : forest.hostRow)
        .filter(sum => forest.isCode(sum.row)));
  }

  /** The samples whose stacks did not reach their roots. */
  truncated() {
    const {forest} = this, row = forest.findRow("[truncated]", "");
    return row === NO_ROW ? 0 : forest.totalOf(forest.outermost(each => each === row))[COUNT];
  }

  /** @param {import("./state.js").State} state */
  chosenRow(state) {
    const row = this.forest.findRow(state.function, state.module);
    return this.forest.isCode(row) ? row : NO_ROW;
  }

  /**
   * For the tabs about one function: the chosen one, or else the heaviest.
   * @param {import("./state.js").State} state
   */
  rowToShow(state) {
    this.checkNotEmpty(state);
    if (!state.function)
      return this.functions(false).reduce((a, b) => b.self[VALUE] > a.self[VALUE] ? b : a).row;
    if (this.chosenRow(state) === NO_ROW)
      throw new Nothing(`${state.function} is in no stack of this range.`);
    return this.chosenRow(state);
  }

  /** @param {import("./state.js").State} state */
  checkNotEmpty(state) {
    if (this.whole.some(Boolean))
      return;
    if (state.where.length || state.focus.length || state.ignore.length)
      throw new Nothing("Nothing in this range passes the filters.");
    throw new Nothing(this.recorded
      ? `This range was recorded, but it has no ${this.countNoun}s of this measure.`
      : "Nothing was recorded in this range.");
  }
}
