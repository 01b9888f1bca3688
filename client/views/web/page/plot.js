// A canvas that is pointed at, and one whose width is a span of time.
import {lengthOf} from "./clock.js";
import {themeColour} from "./colours.js";
import {showTooltip} from "./tooltip.js";

/** @typedef {import("./clock.js").Span} Span */
/** @typedef {{x: number, y: number}} Point */

export const AXIS_HEIGHT = 18;
const DRAG_MIN = 4;

export class Surface {
  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.width = 0;
    this.height = 0;
    /** @type {(at: Point) => import("./tooltip.js").Tooltip | null} */
    this.describe = () => null;
    canvas.addEventListener("pointermove", event =>
      showTooltip(this.describe(this.pointOf(event)), event.clientX, event.clientY));
    canvas.addEventListener("pointerleave", () => showTooltip(null));
    canvas.addEventListener("blur", () => showTooltip(null));
  }

  /** @param {MouseEvent} event */
  pointOf(event) {
    const {left, top} = this.canvas.getBoundingClientRect();
    return {x: event.clientX - left, y: event.clientY - top};
  }

  /**
   * Clears it for drawing in CSS pixels. Its width is for the style sheet to say.
   * @param {number} height
   * @param {number} width
   */
  clear(height, width = this.canvas.clientWidth) {
    const {canvas, pen} = this;
    this.width = width;
    this.height = height;
    canvas.style.height = `${height}px`;
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${getComputedStyle(document.body).fontFamily}`;
    pen.textBaseline = "middle";
  }

  /**
   * A rectangle on whole pixels of the screen, so that neighbours neither blur nor overlap.
   * @param {string | CanvasPattern} colour
   * @param {number} left
   * @param {number} top
   * @param {number} right
   * @param {number} bottom
   */
  box(colour, left, top, right, bottom) {
    const scale = devicePixelRatio;
    const x = Math.round(left * scale), y = Math.round(top * scale);
    this.pen.fillStyle = colour;
    this.pen.fillRect(x / scale, y / scale, Math.max(Math.round(right * scale) - x, 1) / scale,
      (Math.round(bottom * scale) - y) / scale);
  }

  /**
   * As much of a name as fits.
   * @param {string} colour
   * @param {string} text
   * @param {number} left
   * @param {number} middle
   * @param {number} room
   */
  label(colour, text, left, middle, room) {
    if (room < 20)
      return;
    let shown = text.slice(0, room / 3);
    for (let kept = shown.length; kept;) {
      const {width} = this.pen.measureText(shown);
      if (width <= room)
        break;
      kept = Math.min(kept - 1, Math.floor(kept * room / width));
      shown = `${text.slice(0, kept)}…`;
    }
    this.pen.fillStyle = colour;
    this.pen.fillText(shown, left, middle);
  }
}

export class TimePlot extends Surface {
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {number} margin pixels to the left of the first time
   */
  constructor(canvas, margin) {
    super(canvas);
    this.margin = margin;
    this.span = {from: 0, to: 1};
    /** @type {(from: Point, to: Point) => Span | null} a click is a drag from a point to itself */
    this.spanOfDrag = () => null;
    /** @type {(span: Span | null, asBaseline: boolean, done: boolean) => void} */
    this.onDrag = () => {};
    /** @type {Point | null} */
    this.dragStart = null;

    canvas.addEventListener("pointerdown", event => {
      if (event.button)
        return;
      this.dragStart = this.pointOf(event);
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", event => this.drag(event, false));
    canvas.addEventListener("pointerup", event => this.drag(event, true));
    canvas.addEventListener("pointercancel", () => {
      this.dragStart = null;
      this.onDrag(null, false, true);
    });
  }

  /**
   * @param {PointerEvent} event
   * @param {boolean} done
   */
  drag(event, done) {
    const from = this.dragStart, to = this.pointOf(event);
    if (!from)
      return;
    const moved = Math.hypot(to.x - from.x, to.y - from.y) >= DRAG_MIN;
    if (done)
      this.dragStart = null;
    if (moved || done)
      this.onDrag(this.spanOfDrag(from, moved ? to : from), event.shiftKey, done);
  }

  /**
   * Times beyond the span are at its edges.
   * @param {number} time
   */
  xOf(time) {
    const share = Math.min(Math.max((time - this.span.from) / lengthOf(this.span), 0), 1);
    return this.margin + share * (this.width - this.margin);
  }

  /** @param {number} x */
  timeAt(x) {
    const share = Math.max((x - this.margin) / (this.width - this.margin), 0);
    return Math.min(this.span.from + share * lengthOf(this.span), this.span.to - 1);
  }

  /**
   * @param {import("./clock.js").Clock} clock
   * @param {number} top
   */
  drawAxis(clock, top) {
    const {pen} = this, line = themeColour("line"), text = themeColour("dim");
    for (const {time, label} of clock.ticks(this.span, this.width - this.margin)) {
      const x = this.xOf(time), half = pen.measureText(label).width / 2;
      this.box(line, x, top, x + 1, top + 4);
      pen.fillStyle = text;
      if (x >= half && x + half <= this.width)
        pen.fillText(label, x - half, top + 11);
    }
  }

  /** Slanted lines, for times that were not recorded. */
  hatching() {
    const tile = Object.assign(document.createElement("canvas"), {width: 6, height: 6});
    const pen = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
    pen.fillStyle = themeColour("hatch");
    for (let at = 0; at < 6; at++)
      pen.fillRect(at, 5 - at, 1, 1);
    return this.pen.createPattern(tile, "repeat") ?? pen.fillStyle;
  }
}

/**
 * The stretches of a span that were not recorded.
 * @param {import("./profile.js").Profile} profile
 * @param {Span} span
 */
export function unrecordedSpans({recorded}, span) {
  return [...recorded, {from: Infinity, to: Infinity}].map((next, index) => ({
    from: Math.max(recorded[index - 1]?.to ?? -Infinity, span.from),
    to: Math.min(next.from, span.to),
  })).filter(hole => lengthOf(hole) > lengthOf(span) / 10000);
}
