// Draws a branch and all below it, root at the top, and moves about in it.
import {changeColour, kindColour, stateColour, themeColour} from "./colours.js";
import {COUNT, FIRST_STATE, NO_ROW, VALUE} from "./forest.js";
import {describeRate, formatAmount, formatPercent, plural} from "./format.js";
import {Surface} from "./plot.js";
import {STATES} from "./profile.js";
import {showTooltip} from "./tooltip.js";

/** @typedef {import("./branch.js").Branch} Branch */
/** @typedef {{branch: Branch, left: number, right: number, level: number}} Box */

/**
 * @typedef {object} FlameLook
 * @property {import("./selection.js").StackSelection} selection
 * @property {Branch} zoomed it fills the width
 * @property {boolean[] | null} matches by row, during a search
 * @property {number} chosenRow
 */

export const LEVEL_HEIGHT = 19;
export const LEVELS_MAX = 300; // a canvas can be only so tall
const ANCESTORS_MAX = 24;
const BOX_WIDTH_MIN = 2;

export class FlameGraph {
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {(branch: Branch) => void} onChoose
   */
  constructor(canvas, onChoose) {
    this.surface = new Surface(canvas);
    this.onChoose = onChoose;
    /** @type {FlameLook | null} */
    this.look = null;
    /** @type {Box[][]} by level, from left to right */
    this.levels = [];
    /** @type {Box[]} each stands for the children of its branch that are too narrow to draw */
    this.slivers = [];
    /** @type {Box | undefined} where the arrow keys are */
    this.cursor = undefined;

    this.surface.describe = at => this.describe(this.boxAt(at));
    canvas.addEventListener("click", event => {
      const box = this.boxAt(this.surface.pointOf(event));
      if (box)
        onChoose(box.branch);
    });
    canvas.addEventListener("keydown", event => this.onKey(event));
    canvas.addEventListener("blur", () => this.moveCursor(undefined));
  }

  /** Whether there are deeper frames than are drawn. */
  get isCut() {
    return this.levels.length === LEVELS_MAX;
  }

  /** @param {FlameLook} look */
  show(look) {
    const path = this.cursor?.branch.path();
    this.look = look;
    this.layOut(look.zoomed, this.surface.canvas.clientWidth);
    if (path !== undefined) {
      const branch = look.zoomed.lineage()[0].follow(path);
      this.cursor = this.levels.flat().find(box => box.branch === branch);
    }
    this.draw(look);
  }

  /**
   * @param {Branch} zoomed
   * @param {number} width
   */
  layOut(zoomed, width) {
    const lineage = zoomed.lineage(), scale = width / zoomed.value;
    lineage.splice(1, Math.max(lineage.length - ANCESTORS_MAX, 0));
    this.levels = lineage.map((branch, level) => [{branch, left: 0, right: width, level}]);
    this.slivers = [];
    for (let level = lineage.length; level < LEVELS_MAX; level++) {
      /** @type {Box[]} */
      const boxes = [];
      for (const parent of this.levels[level - 1]) {
        let left = parent.left, narrow = 0;
        for (const branch of parent.branch.children())
          if (branch.value * scale < BOX_WIDTH_MIN)
            narrow += branch.value * scale;
          else
            boxes.push({branch, left, right: left += branch.value * scale, level});
        if (narrow >= 0.5)
          this.slivers.push({branch: parent.branch, left, right: left + narrow, level});
      }
      if (!boxes.length)
        break;
      this.levels.push(boxes);
    }
  }

  /** @param {FlameLook} look */
  draw({selection, zoomed, matches, chosenRow}) {
    const {surface} = this, {pen} = surface, {forest, comparison} = selection;
    const [text, dim, match, sliver] = ["text", "dim", "match", "line"].map(themeColour);
    const zoomedLevel = this.levels.findIndex(([box]) => box.branch === zoomed);

    surface.clear(LEVEL_HEIGHT * (this.levels.length + 1));
    pen.font = pen.font.replace("11px", "12px");
    for (const {left, right, level} of this.slivers)
      surface.box(sliver, left, level * LEVEL_HEIGHT, right, (level + 1) * LEVEL_HEIGHT - 1);
    for (const box of this.levels.flat()) {
      const {branch, left, level} = box, {name, kind} = forest.rows[branch.row];
      const right = box.right - (box.right - left > 4 ? 1 : 0.5);
      const top = level * LEVEL_HEIGHT, bottom = top + LEVEL_HEIGHT - 1;
      const faded = level < zoomedLevel || (matches && !matches[branch.row]);
      pen.globalAlpha = faded ? 0.4 : 1;
      if (matches?.[branch.row])
        surface.box(match, left, top, right, bottom);
      else if (comparison)
        surface.box(changeColour(comparison.changeOf(branch.weights)), left, top, right, bottom);
      else if (forest.hasStates)
        this.drawStates(branch, name, left, top, right, bottom);
      else
        surface.box(kindColour(kind, name, branch.inlined), left, top, right, bottom);
      pen.globalAlpha = 1;
      surface.label(faded ? dim : text, name, left + 4, top + 9.5, right - left - 7);
      if (box === this.cursor || (branch.row === chosenRow && chosenRow !== NO_ROW)) {
        pen.strokeStyle = box === this.cursor ? themeColour("accent") : text;
        pen.lineWidth = box === this.cursor ? 3 : 1;
        pen.strokeRect(left + 0.5, top + 0.5, right - left - 1, bottom - top - 1);
      }
    }
  }

  /**
   * A box in layers, one for each state, as thick as its share of the time. Layers keep the
   * left to right order free to mean the callees.
   * @param {Branch} branch
   * @param {string} name
   * @param {number} left
   * @param {number} top
   * @param {number} right
   * @param {number} bottom
   */
  drawStates(branch, name, left, top, right, bottom) {
    let edge = bottom;
    STATES.forEach((_, state) => {
      const thickness = (bottom - top) * branch.weights[FIRST_STATE + state] / branch.value;
      if (thickness)
        this.surface.box(stateColour(state, name), left, edge - thickness, right, edge);
      edge -= thickness;
    });
  }

  /** @param {import("./plot.js").Point} at */
  boxAt({x, y}) {
    return this.levels[Math.floor(y / LEVEL_HEIGHT)]?.find(box => x >= box.left && x < box.right);
  }

  /**
   * @param {Box | undefined} box
   * @returns {import("./tooltip.js").Tooltip | null}
   */
  describe(box) {
    if (!box || !this.look)
      return null;
    const {branch} = box, {forest, measure, whole, comparison, countNoun} = this.look.selection;
    const {name, module} = forest.rows[branch.row];
    /**
     * @param {string} title
     * @param {number} value
     */
    const cellsOf = (title, value) =>
      [title, formatPercent(value, whole[VALUE]), formatAmount(measure, value)];
    const own = branch.upward ? null : branch.ownWeights();
    /** @type {import("./tooltip.js").TooltipRow[]} */
    const rows = [{cells: cellsOf("Total", branch.value)}];
    if (own)
      rows.push({cells: cellsOf("Self", own[VALUE])});
    if (countNoun === "sample")
      rows[0].cells.push(plural(branch.weights[COUNT], countNoun));
    else if (own)
      rows[0].cells.push(plural(own[COUNT], countNoun));
    if (forest.hasStates)
      rows.push(...STATES.flatMap((title, state) => branch.weights[FIRST_STATE + state] ? [{
        cells: cellsOf(title, branch.weights[FIRST_STATE + state]), colour: stateColour(state),
      }] : []));
    if (comparison) {
      const {before, after, noise} = comparison.changeOf(branch.weights);
      rows.push({cells: ["Baseline", "", describeRate(measure, before)]},
        {cells: ["Range", "", describeRate(measure, after), noise ? "within noise" : ""]});
    }
    return {title: name, note: `${module}${branch.inlined ? ", inlined" : ""}`, rows};
  }

  /** @param {Box | undefined} box */
  moveCursor(box) {
    if (box === this.cursor || !this.look)
      return;
    this.cursor = box;
    this.draw(this.look);
    if (!box)
      return;
    const below = () => this.surface.canvas.getBoundingClientRect().top +
      (box.level + 1) * LEVEL_HEIGHT;
    scrollBy(0, Math.max(below() + LEVEL_HEIGHT - innerHeight, 0) +
      Math.min(below() - 2 * LEVEL_HEIGHT, 0));
    showTooltip(this.describe(box), this.surface.canvas.getBoundingClientRect().left + box.left,
      below() - 8);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const {cursor} = this;
    if (!/^(Arrow|Enter)/.test(event.key) || event.altKey)
      return;
    event.preventDefault();
    if (!cursor)
      return this.moveCursor(this.levels.flat().find(box => box.branch === this.look?.zoomed));
    if (event.key === "Enter")
      return this.onChoose(cursor.branch);
    const level = this.levels[cursor.level], index = level.indexOf(cursor);
    /** @type {Record<string, Box | undefined>} */
    const targets = {
      ArrowLeft: level[index - 1],
      ArrowRight: level[index + 1],
      ArrowUp: this.boxAt({x: cursor.left, y: (cursor.level - 1) * LEVEL_HEIGHT}),
      ArrowDown: this.levels[cursor.level + 1]?.find(box =>
        box.left >= cursor.left && box.left < cursor.right),
    };
    this.moveCursor(targets[event.key] ?? cursor);
  }
}
