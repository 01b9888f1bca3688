// One function's source lines and instructions, each with its share, as in `tracectl annotate`.
import {Memo, Nothing, barCell, fill, make, part} from "./dom.js";
import {VALUE} from "./forest.js";
import {formatCount, formatPercent} from "./format.js";

/** @typedef {import("./server.js").ListedRow} ListedRow */
/** @typedef {import("./server.js").Listing} Listing */

const LISTED_ROWS_MAX = 5000;

/** @param {ListedRow} row */
function placeOf({file, line}) {
  return `${file}:${line}`;
}

/**
 * Scrolls a pane so that a row is in its middle.
 * @param {HTMLElement | undefined} row
 */
function centre(row) {
  const pane = row?.closest(".pane");
  if (row && pane)
    pane.scrollTop = row.offsetTop - pane.clientHeight / 2;
}

/** A table of lines or of instructions. */
class Pane {
  /**
   * @param {ListedRow[]} all
   * @param {number} whole
   * @param {(row: ListedRow) => void} onChoose
   */
  constructor(all, whole, onChoose) {
    // Of a huge function, only what has weight.
    this.rows = all.length > LISTED_ROWS_MAX
      ? all.filter(row => row.value).slice(0, LISTED_ROWS_MAX) : all;
    this.isCut = this.rows.length < all.length;
    this.elements = this.rows.map(row => make("tr", {onclick: () => onChoose(row)},
      barCell(row.value ? formatPercent(row.value, whole) : "", row.value / whole),
      make("td", {className: "number dim"}, row.address?.slice(2) ?? String(row.line)),
      make("td", {className: "code"}, row.text ?? "")));
  }

  /** @param {(row: ListedRow, before: ListedRow | undefined) => string} headingOf */
  build(headingOf) {
    return make("div", {className: "pane", tabIndex: 0},
      this.isCut && make("p", {className: "dim"}, `It has more than ${
        formatCount(LISTED_ROWS_MAX)} rows, so only those with weight are shown.`),
      make("table", {}, ...this.rows.flatMap((row, index) => {
        const heading = headingOf(row, this.rows[index - 1]);
        return [heading !== "" && make("tr", {}, make("th", {colSpan: 3}, heading)),
          this.elements[index]];
      })));
  }

  /** @param {string} place */
  mark(place) {
    this.elements.forEach((element, index) =>
      element.classList.toggle("chosen", placeOf(this.rows[index]) === place));
  }

  /** @param {string} [place] to look only there */
  scrollToHeaviest(place) {
    const rows = this.rows.filter(row => !place || placeOf(row) === place);
    const heaviest = rows.reduce((a, b) => b.value > a.value ? b : a, rows[0]);
    centre(this.elements[this.rows.indexOf(heaviest)]);
  }
}

/**
 * Its lines beside its instructions. A click on either marks what belongs with it.
 * @param {Listing} listing
 * @param {HTMLElement} container
 */
function addListing(listing, container) {
  const hasSource = listing.lines.some(row => row.text !== null);
  const hasCode = listing.instructions.some(row => row.text !== null);
  const lines = listing.lines.filter(row => row.text !== null || row.value);
  /** @type {Pane[]} */
  const panes = [lines, listing.instructions].map((rows, side) =>
    new Pane(rows, listing.value, row => {
      panes.forEach(pane => pane.mark(placeOf(row)));
      panes[1 - side].scrollToHeaviest(placeOf(row));
    }));
  const lacks = !lines.length ? "It has no debug information, so its source lines are unknown."
    : hasSource ? "" : "Its source file was not found here. --symfs or debuginfod can supply it.";

  container.append(make("div", {className: "listing"},
    make("p", {className: "dim"}, `${listing.name} in ${listing.path}. ${lacks}`),
    make("div", {className: "panes"},
      lines.length > 0 && panes[0].build((row, before) => row.file !== before?.file
        ? row.file ?? "" : row.text !== null && row.line !== (before?.line ?? 0) + 1 ? "⋮" : ""),
      hasCode && panes[1].build((_, before) => before ? "" : "Instructions"))));
  panes.forEach(pane => pane.scrollToHeaviest());
}

export class SourcePanel {
  constructor() {
    /** @type {Memo<void>} so that the panes stay where the user has scrolled them */
    this.shown = new Memo();
  }

  /** @param {import("./scene.js").Scene} scene */
  async show(scene) {
    if (scene.whole.resolution)
      throw new Nothing(`There are no source lines: ${scene.lackOfSamples()}`);
    const selection = await scene.selection(), row = selection.rowToShow(scene.state);
    const {name, module, kind} = selection.forest.rows[row];
    const hasOwnWeight = [true, false].some(inlined =>
      selection.functions(inlined).some(sum => sum.row === row && sum.self[VALUE]));
    if (kind !== "language" && !hasOwnWeight)
      throw new Nothing(`Nothing was measured in the code of ${name} itself. ` +
        "Callers shows what it calls.");

    const answer = await scene.listing(
      {range: scene.queried, function: name, frames: kind === "language" ? "language" : "native"});
    const ofModule = answer.functions.filter(listing => listing.module === module);
    part("source-note").textContent = `Each share is of the function's own ${answer.measure}${
      scene.backend.fixed ? ", in all of this file, whatever the range and the filters" : ""}.`;
    this.shown.get([answer, module], () => {
      const container = fill(part("listings"));
      for (const listing of ofModule.length ? ofModule : answer.functions)
        addListing(listing, container);
    });
  }
}
