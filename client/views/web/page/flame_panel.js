// The first tab: the flame graph of the range, with the heaviest functions beside it.
import {wholeGraph} from "./branch.js";
import {KIND_LOOKS, changeColour, kindColour, stateColour} from "./colours.js";
import {Memo, Nothing, fill, find, make, part, swatch} from "./dom.js";
import {FlameGraph, LEVELS_MAX} from "./flame_graph.js";
import {VALUE} from "./forest.js";
import {formatAmount, formatPercent} from "./format.js";
import {fillTable, nameColumns, searchedFunctions, sortRows, weightColumns}
  from "./function_table.js";
import {searchTest} from "./patterns.js";
import {STATES} from "./profile.js";

/** @typedef {import("./branch.js").Branch} Branch */
/** @typedef {import("./selection.js").StackSelection} StackSelection */

const TOP_FUNCTIONS = 25;

/**
 * @param {string} title
 * @param {string} colour
 */
export function keyEntry(title, colour) {
  return make("span", {className: "entry"}, swatch(colour), title);
}

/**
 * What the colours mean.
 * @param {StackSelection} selection
 */
function colourKey({forest, comparison}) {
  if (comparison)
    return [
      keyEntry("more than in the baseline", changeColour({before: 0, after: 1, noise: false})),
      keyEntry("less", changeColour({before: 1, after: 0, noise: false})),
      keyEntry("within noise", changeColour({before: 0, after: 0, noise: true})),
    ];
  if (forest.hasStates)
    return STATES.map((title, state) => keyEntry(title, stateColour(state)));
  const kinds = new Set(forest.rows.map(row => row.kind));
  return [...KIND_LOOKS].filter(([kind]) => kinds.has(kind))
    .map(([kind, {title}]) => keyEntry(title, kindColour(kind)));
}

/**
 * By row, whether the search finds it. Null without a search.
 * @param {string} search
 * @param {import("./forest.js").Forest} forest
 */
export function searchRows(search, forest) {
  const test = searchTest(search);
  return search ? forest.rows.map(({name}, row) => row > 0 && test(name)) : null;
}

/**
 * The state in which a box's function is the chosen one.
 * @param {Branch} branch
 */
export function choiceOf({forest, row}) {
  const {name, module} = forest.rows[row];
  return forest.isCode(row) ? {function: name, module} : {function: "", module: ""};
}

export class FlamePanel {
  /** @param {import("./state.js").Store} store */
  constructor(store) {
    this.graph = new FlameGraph(find("flame-graph", HTMLCanvasElement), branch =>
      store.change({zoom: branch.path(), ...choiceOf(branch)}));
    /** @type {Memo<Branch>} */
    this.roots = new Memo();
    this.inverted = find("inverted", HTMLInputElement);
    this.inverted.onchange = () => store.toggle("inverted");
    this.grouped = find("grouped", HTMLInputElement);
    this.grouped.onchange = () => store.toggle("grouped");
    part("reset-zoom").onclick = () => store.change({zoom: ""});
  }

  /** @param {import("./scene.js").Scene} scene */
  async show(scene) {
    const {state} = scene;
    this.inverted.checked = Boolean(state.inverted);
    this.grouped.checked = Boolean(state.grouped);
    part("grouped-label").textContent = `Split by ${state.by}`;

    const selection = await scene.selection(), {forest, whole, measure} = selection;
    selection.checkNotEmpty(state);
    if (!whole[VALUE])
      throw new Nothing("The range has nothing to draw. Functions shows what there is.");
    const root = this.roots.get([forest, state.inverted],
      () => wholeGraph(forest, Boolean(state.inverted)));
    const zoomed = root.follow(state.zoom), matches = searchRows(state.search, forest);
    const chosenRow = selection.chosenRow(state);
    this.graph.show({selection, zoomed, matches, chosenRow});

    const found = matches && forest.totalOf(forest.outermost(row => matches[row]))[VALUE];
    part("reset-zoom").hidden = zoomed === root;
    fill(part("flame-key"), ...found === null ? colourKey(selection) : [found
      ? keyEntry(`Matches: ${formatPercent(found, whole[VALUE])}, ${
        formatAmount(measure, found)}`, "var(--match)") : "No matches"]);
    part("flame-note").textContent = !this.graph.isCut ? ""
      : `Only ${LEVELS_MAX} levels are drawn. Click a frame near the bottom to see deeper.`;

    const [self] = weightColumns(selection, "self", "Self");
    const [total] = weightColumns(selection, "total", "Total");
    fillTable(part("top-functions"), [self, total, nameColumns(scene, selection)[0]],
      sortRows(searchedFunctions(state, selection), self[1]).slice(0, TOP_FUNCTIONS), chosenRow);
  }
}
