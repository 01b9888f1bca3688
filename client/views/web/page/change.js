// How a weight changed from the baseline, and whether sampling alone could explain that. The
// rules are those of `tracectl diff`; see client/profile/change.c.
import {BEFORE, BEFORE_VARIANCE, VALUE, VARIANCE} from "./forest.js";
import {SECOND} from "./format.js";

/** @typedef {{before: number, after: number, noise: boolean}} Change both are rates */

const FALSE_ALARMS = 0.01;
const THRESHOLD_MIN = 3;
const SIDES = [{value: BEFORE, variance: BEFORE_VARIANCE}, {value: VALUE, variance: VARIANCE}];

/**
 * The chance that a normal variable strays so many deviations either way. From 3 on, these terms
 * of its asymptotic series are within 2% of it.
 * @param {number} deviations
 */
function chanceBeyond(deviations) {
  const square = deviations ** 2;
  return Math.sqrt(2 / Math.PI) * Math.exp(-square / 2) / deviations *
    (1 - 1 / square + 3 / square ** 2);
}

export class Comparison {
  /**
   * @param {number[]} whole the weights of everything
   * @param {number[]} recorded the time of the baseline, and of the range
   * @param {number} tests how many weights are going to be compared
   */
  constructor(whole, recorded, tests) {
    this.seconds = recorded.map(time => time / SECOND);
    this.wholes = SIDES.map(side => Math.max(whole[side.value], 1));
    // What a typical sample weighs.
    this.periods = SIDES.map((side, index) => whole[side.variance] / this.wholes[index]);
    // The more rows there are, the further one of them strays by chance.
    this.threshold = THRESHOLD_MIN;
    while (chanceBeyond(this.threshold) * tests > FALSE_ALARMS)
      this.threshold += 0.05;
    this.steady = !this.differ(whole, false);
  }

  /**
   * Samples are taken as a Poisson process.
   * @param {number[]} weights
   * @param {boolean} asShares rather than as rates
   */
  differ(weights, asShares) {
    const lengths = asShares ? this.wholes : this.seconds;
    const common = (weights[BEFORE] + weights[VALUE]) / (lengths[0] + lengths[1]);
    let seen = 0, expected = 0;
    SIDES.forEach((side, index) => {
      seen += weights[side.variance] / lengths[index] ** 2;
      expected += common * (this.periods[index] || this.periods[1 - index]) / lengths[index];
    });
    const variance = Math.max(seen, expected) * (asShares ? Math.max(1 - common, 0) : 1);
    return Math.abs(weights[VALUE] / lengths[1] - weights[BEFORE] / lengths[0]) >
      this.threshold * Math.sqrt(variance);
  }

  /**
   * While the whole stays the same, a share tells more than a rate, if the rate moved with it.
   * @param {number[]} weights
   * @returns {Change}
   */
  changeOf(weights) {
    const before = weights[BEFORE] / this.seconds[0], after = weights[VALUE] / this.seconds[1];
    const implied = (weights[VALUE] / this.wholes[1] - weights[BEFORE] / this.wholes[0]) *
      this.wholes[0] / this.seconds[0];
    const followsShare = implied !== 0 && (after - before) / implied > 0.5;
    const real = this.differ(weights, false) ||
      (this.steady && followsShare && this.differ(weights, true));
    return {before, after, noise: !real};
  }
}
