// Choosing the range of time, the chart's window and the baseline, by button, key or typing.
import {clip, lengthOf, roundDown} from "./clock.js";
import {find, part} from "./dom.js";
import {MILLISECOND, SECOND} from "./format.js";
import {recordedWithin} from "./profile.js";

/** @typedef {import("./clock.js").Span} Span */

const ZOOM_OUT_FACTOR = 5;
const FIRST_RANGE_STEPS = 10;

export class RangeBar {
  /**
   * @param {import("./state.js").Store} store
   * @param {import("./clock.js").Clock} clock
   */
  constructor(store, clock) {
    this.store = store;
    this.clock = clock;
    /** @type {import("./scene.js").Scene | null} */
    this.scene = null;
    this.inputs = {
      range: find("range", HTMLInputElement),
      baseline: find("baseline", HTMLInputElement),
    };
    this.inputs.range.onchange = () => this.takeTyped("range");
    this.inputs.baseline.onchange = () => this.takeTyped("baseline");
    part("clear-range").onclick = () => store.change({range: ""});
    part("zoom-in").onclick = () => this.zoomIn();
    part("zoom-out").onclick = () => this.zoomOut();
    part("compare").onclick = () => this.toggleComparison();
    part("swap").onclick = () => this.swap();
  }

  /** @param {import("./scene.js").Scene} scene */
  show(scene) {
    const {state, range, baseline, extent} = this.scene = scene;
    part("range-chooser").hidden = !lengthOf(extent);
    part("clear-range").hidden = !range;
    part("baseline-chooser").hidden = !baseline;
    part("compare").setAttribute("aria-pressed", String(Boolean(baseline)));
    find("zoom-in", HTMLButtonElement).disabled = !range;
    find("zoom-out", HTMLButtonElement).disabled = !state.window;
    this.inputs.range.placeholder =
      this.clock.localSpan(scene.window, lengthOf(scene.window) > 10 * SECOND ? 0 : undefined);
    this.showSpans(range, baseline);
  }

  /**
   * @param {Span | null} range
   * @param {Span | null} baseline
   */
  showSpans(range, baseline) {
    for (const key of /** @type {const} */ (["range", "baseline"])) {
      const input = this.inputs[key], span = {range, baseline}[key];
      const typed = this.store.state[key];
      const text = !span ? "" : typed.startsWith("-") && span === this.scene?.[key] ? typed
        : this.clock.localSpan(span);
      // What is being typed stays while a session moves on.
      if (input.dataset.shown !== text)
        input.value = input.dataset.shown = text;
      input.size = Math.max(text.length, input.placeholder.length, 12);
    }
  }

  /** @param {"range" | "baseline"} key */
  takeTyped(key) {
    const input = this.inputs[key], text = input.value.trim();
    try {
      const span = this.scene && this.clock.parseSpan(text, this.scene.extent);
      input.setCustomValidity("");
      input.blur();
      delete input.dataset.shown;
      this.store.change({[key]: span && !text.startsWith("-") ? this.clock.exactSpan(span) : text});
    } catch (error) {
      input.setCustomValidity(error instanceof Error ? error.message : "");
      input.reportValidity();
    }
  }

  zoomIn() {
    if (this.scene?.range)
      this.store.change({window: this.scene.state.range, range: ""});
  }

  /** What was in view stays chosen. */
  zoomOut() {
    if (!this.scene?.state.window)
      return;
    const {window: span, extent, state} = this.scene;
    const margin = lengthOf(span) * (ZOOM_OUT_FACTOR - 1) / 2;
    const wider = clip({from: span.from - margin, to: span.to + margin}, extent);
    this.store.change({
      window: lengthOf(wider) > lengthOf(extent) / 2 || !lengthOf(wider) ? ""
        : this.clock.exactSpan(wider),
      range: state.range || state.window,
    });
  }

  /**
   * The first baseline is the time just before the range, or else just after it. Without
   * either, the two halves of the range are compared.
   */
  toggleComparison() {
    if (!this.scene || this.scene.baseline)
      return this.store.change({baseline: ""});
    const {span, whole, grain} = this.scene, length = lengthOf(span);
    const baseline = [-length, length].map(by => ({from: span.from + by, to: span.to + by}))
      .find(each => this.scene?.queried && recordedWithin(whole, each) > length / 10);
    const middle = roundDown(span.from + length / 2,
      Math.max(grain, length > SECOND ? MILLISECOND : 1));
    this.store.change(baseline ? {baseline: this.clock.exactSpan(baseline)} : {
      baseline: this.clock.exactSpan({from: span.from, to: middle}),
      range: this.clock.exactSpan({from: middle, to: span.to}),
    });
  }

  swap() {
    if (this.scene?.baseline)
      this.store.change({
        range: this.scene.state.baseline,
        baseline: this.clock.exactSpan(this.scene.span),
      });
  }

  /**
   * Moves the range, or only its end, by one of the chart's steps. Without a range, it chooses
   * the first or the last few.
   * @param {number} step negative for back
   * @param {boolean} endAlone
   */
  nudge(step, endAlone) {
    if (!this.scene)
      return;
    const {range, window: span} = this.scene, size = Math.abs(step);
    const length = FIRST_RANGE_STEPS * size;
    const start = roundDown(step > 0 ? span.from : span.to + size - 1 - length, size);
    const moved = range ? {from: range.from + (endAlone ? 0 : step), to: range.to + step}
      : {from: start, to: start + length};
    if (lengthOf(clip(moved, span)))
      this.store.change({range: this.clock.exactSpan(moved)}, range !== null);
  }
}
