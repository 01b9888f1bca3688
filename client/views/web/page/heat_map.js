// The chart's time again, with each second stood on end as a column, so that what happens within
// seconds shows as a pattern. Over a long time, a column is a minute, an hour or a day.
import {CHART_MARGIN} from "./chart.js";
import {lengthOf, roundDown} from "./clock.js";
import {heatColour, themeColour} from "./colours.js";
import {Memo, Nothing, fill, find, make, part} from "./dom.js";
import {DAY, HOUR, MINUTE, SECOND, describeAmount, formatDuration} from "./format.js";
import {TimePlot} from "./plot.js";
import {measureOf} from "./profile.js";
import {Series} from "./series.js";

/** @typedef {import("./clock.js").Span} Span */
/** @typedef {import("./scene.js").Scene} Scene */

const HEAT_HEIGHT = 100;
const HEAT_COLUMNS_MAX = 1200;
const HEAT_ROWS_MIN = 10;
const HEAT_SAMPLES_MAX = 30e6; // more would hold up every other query for seconds
const HEAT_SHAPES = [
  ...[1e3, 1e4, 1e5, 1e6, 1e7, 1e8, SECOND].map(column => ({column, rows: 50})),
  {column: MINUTE, rows: 60}, {column: HOUR, rows: 60}, {column: DAY, rows: 48},
];

/**
 * The length of a column and of a cell. Only a trace has enough to show in less than a second.
 * @param {Scene} scene
 */
function chooseShape({window: span, whole, grain}) {
  const most = whole.traced ? HEAT_COLUMNS_MAX / 10 : HEAT_COLUMNS_MAX;
  return HEAT_SHAPES
    .map(({column, rows}) => ({column, cell: Math.ceil(column / rows / grain) * grain}))
    .find(({column, cell}) => (whole.traced || column >= SECOND) && column % cell === 0 &&
      column / cell >= HEAT_ROWS_MIN && lengthOf(span) / column <= most);
}

/**
 * A picture with a pixel for each cell. The few hottest share the last colour, so that one
 * outlier does not wash out the rest, and an even load has the middle one.
 * @param {Series} series
 * @param {number} rows
 */
function paintCells(series, rows) {
  const [values] = series.rows, sorted = values.filter(Boolean).sort();
  const hottest = Math.max(sorted[Math.floor(0.995 * sorted.length)],
    2 * sorted[Math.floor(sorted.length / 2)]);
  const image = new ImageData(series.length / rows, rows);
  values.forEach((value, point) => {
    if (value)
      image.data.set([...heatColour(Math.min(value / hottest, 1)), 255],
        4 * (point % rows * image.width + Math.floor(point / rows)));
  });
  const picture = make("canvas", {width: image.width, height: rows});
  picture.getContext("2d")?.putImageData(image, 0, 0);
  return picture;
}

export class HeatMap {
  constructor() {
    this.plot = new TimePlot(find("heat-map", HTMLCanvasElement), CHART_MARGIN);
    /** @type {Memo<{series: Series, picture: HTMLCanvasElement}>} */
    this.cells = new Memo();
    /** @type {(range: Span | null, baseline: Span | null) => void} */
    this.draw = () => {};
  }

  /** @param {Scene} scene */
  async show(scene) {
    const {whole, window: span, state, clock} = scene, shape = chooseShape(scene);
    if (!lengthOf(span))
      throw new Nothing("");
    if (whole.resolution)
      throw new Nothing(`There is no heat map: ${scene.lackOfSamples()}`);
    if (!shape)
      throw new Nothing("There is no heat map: this file's steps of time are too long.");
    if (whole.samples * lengthOf(span) / lengthOf(scene.extent) > HEAT_SAMPLES_MAX)
      throw new Nothing("Choose a shorter range and zoom in to see its heat map.");

    const {column, cell} = shape, rows = column / cell, {plot} = this;
    const covered = {from: roundDown(span.from, column), to: Math.ceil(span.to / column) * column};
    const profile = await scene.profile(
      {range: state.window ? covered : null, step: cell, label: whole.traced ? ["tid"] : []});
    const inputs = [profile, covered.from, covered.to, scene.theme];
    const {series, picture} = this.cells.get(inputs, () => {
      const values = new Series(profile, covered, cell);
      return {series: values, picture: paintCells(values, rows)};
    });
    /** @param {import("./plot.js").Point} at */
    const pointAt = ({x, y}) => series.pointAt(roundDown(plot.timeAt(x), column)) +
      Math.min(Math.max(Math.floor(rows * y / HEAT_HEIGHT), 0), rows - 1);

    fill(part("heat-caption"), `Each column is ${formatDuration(column)} from top to bottom, ` +
      `in cells of ${formatDuration(cell)}.${column > SECOND && !scene.backend.fixed
        ? " Zoom in to see within seconds." : ""}`);
    plot.span = span;
    plot.spanOfDrag = (from, to) => series.spanOf(pointAt(from), pointAt(to));
    plot.describe = at => at.x < CHART_MARGIN ? null : {
      title: clock.localSpan(series.spanOf(pointAt(at))),
      note: series.recorded[pointAt(at)] || series.total(pointAt(at))
        ? describeAmount(measureOf(whole), series.total(pointAt(at))) : "Not recorded",
    };
    this.draw = (range, baseline) => {
      this.drawCells(picture, covered, column);
      this.drawRanges(column, range, baseline);
    };
    this.draw(scene.range, scene.baseline);
  }

  /**
   * @param {HTMLCanvasElement} picture
   * @param {Span} covered
   * @param {number} column
   */
  drawCells(picture, covered, column) {
    const {plot} = this, {pen, span} = plot;
    plot.clear(HEAT_HEIGHT);
    plot.box(themeColour("well"), CHART_MARGIN, 0, plot.width, HEAT_HEIGHT);
    pen.imageSmoothingEnabled = picture.width > plot.width * devicePixelRatio;
    pen.drawImage(picture, (span.from - covered.from) / column, 0, lengthOf(span) / column,
      picture.height, CHART_MARGIN, 0, plot.width - CHART_MARGIN, HEAT_HEIGHT);
    pen.fillStyle = themeColour("dim");
    pen.textAlign = "right";
    pen.fillText("0", CHART_MARGIN - 6, 6);
    pen.fillText(formatDuration(column), CHART_MARGIN - 6, HEAT_HEIGHT - 6);
  }

  /**
   * A range starts partway down one column, and ends partway down another.
   * @param {number} column
   * @param {Span} span
   */
  outline(column, {from, to}) {
    const {plot} = this, first = roundDown(from, column), last = roundDown(to - 1, column);
    const top = HEAT_HEIGHT * (from - first) / column, end = HEAT_HEIGHT * (to - last) / column;
    const [left, afterFirst, beforeLast, right] =
      [first, first + column, last, last + column].map(time => plot.xOf(time));
    return first === last ? `M${left} ${top}H${right}V${end}H${left}z`
      : `M${left} ${top}H${afterFirst}V0H${right}V${end}H${beforeLast}V${HEAT_HEIGHT}H${left}z`;
  }

  /**
   * @param {number} column
   * @param {Span | null} range
   * @param {Span | null} baseline
   */
  drawRanges(column, range, baseline) {
    const {pen, width} = this.plot;
    const [inRange, inBaseline] = [range, baseline].map(span =>
      span ? this.outline(column, span) : "");
    pen.fillStyle = themeColour("veil");
    if (range)
      pen.fill(new Path2D(`M${CHART_MARGIN} 0H${width}V${HEAT_HEIGHT}H${CHART_MARGIN}z` +
        inRange + inBaseline), "evenodd");
    pen.strokeStyle = themeColour("baseline");
    pen.stroke(new Path2D(inBaseline));
    pen.strokeStyle = themeColour("accent");
    pen.stroke(new Path2D(inRange));
  }
}
