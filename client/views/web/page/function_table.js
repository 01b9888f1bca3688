// Tables of functions: the sortable one, and the short one beside the flame graph.
import {kindColour} from "./colours.js";
import {Nothing, barCell, button, find, make, part, refill, swatch} from "./dom.js";
import {COUNT, VALUE} from "./forest.js";
import {formatAmount, formatCount, formatPercent, formatRateAmong, plural} from "./format.js";
import {searchTest} from "./patterns.js";

/** @typedef {import("./forest.js").RowWeights} RowWeights */
/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {import("./selection.js").StackSelection} StackSelection */

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(sum: RowWeights) => number | string} order the largest number comes first
 * @property {(sum: RowWeights) => HTMLElement} cell
 */

const ROWS_AT_ONCE = 200;

/** @param {string} text */
function numberCell(text) {
  return make("td", {className: "number"}, text);
}

/**
 * The columns of one weight, by name: its share and its amount, or in a comparison its rates.
 * @param {StackSelection} selection
 * @param {"self" | "total"} side
 * @param {string} title
 * @param {number} whole what shares are of
 * @returns {[string, Column][]} the most telling first
 */
export function weightColumns({measure, comparison, whole: all}, side, title, whole = all[VALUE]) {
  if (!comparison) {
    /** @param {RowWeights} sum */
    const order = sum => sum[side][VALUE];
    return [
      [side, {title: `${title} %`, order,
        cell: sum => barCell(formatPercent(order(sum), whole), order(sum) / whole)}],
      [`${side}-amount`, {title, order,
        cell: sum => numberCell(formatAmount(measure, order(sum)))}],
    ];
  }
  const overall = comparison.changeOf(all), most = Math.max(overall.before, overall.after);
  /** @param {RowWeights} sum */
  const changeOf = sum => comparison.changeOf(sum[side]);
  /**
   * @param {"before" | "after"} when
   * @returns {[string, Column]}
   */
  const rateColumn = when => [`${side}-${when}`, {
    title: when === "before" ? "Baseline" : "Range",
    order: sum => changeOf(sum)[when],
    cell: sum => numberCell(formatRateAmong(measure, changeOf(sum)[when], most)),
  }];
  return [[side, {
    title: `${title} Δ`,
    order(sum) {
      const {before, after, noise} = changeOf(sum);
      return Math.abs(after - before) - (noise ? 2 * most : 0);
    },
    cell(sum) {
      const {before, after, noise} = changeOf(sum), size = Math.abs(after - before);
      const text = `${after < before ? "−" : "+"}${formatRateAmong(measure, size, most)}`;
      return barCell(!size ? "0" : noise ? `(${text})` : text, noise ? 0 : size / most,
        noise ? "dim" : after > before ? "more" : "less");
    },
  }], rateColumn("before"), rateColumn("after")];
}

/**
 * @param {Scene} scene
 * @param {StackSelection} selection
 * @returns {[string, Column][]}
 */
export function nameColumns({store}, {forest}) {
  return [["name", {
    title: "Function",
    order: sum => forest.rows[sum.row].name,
    cell(sum) {
      const {name, module, kind} = forest.rows[sum.row];
      const choose = button(name, `${name} in ${module}`, () =>
        store.change({function: name, module}));
      choose.ondblclick = () => store.change({tab: "callers"});
      return make("td", {className: "name"}, swatch(kindColour(kind)),
        forest.isCode(sum.row) ? choose : name);
    },
  }], ["module", {
    title: "Module",
    order: sum => forest.rows[sum.row].module,
    cell: sum => make("td", {className: "module dim"}, forest.rows[sum.row].module),
  }]];
}

/**
 * Ties fall to the larger total, as in `tracectl report`.
 * @param {RowWeights[]} sums
 * @param {Column} column
 */
export function sortRows(sums, column) {
  return sums.map(sum => ({sum, key: column.order(sum)})).sort((a, b) => {
    const order = a.key === b.key ? 0 : (a.key < b.key) === (typeof a.key === "string") ? -1 : 1;
    return order || b.sum.total[VALUE] - a.sum.total[VALUE];
  }).map(({sum}) => sum);
}

/**
 * @param {HTMLElement} table
 * @param {[string, Column][]} columns
 * @param {RowWeights[]} sums
 * @param {number} chosenRow
 * @param {(key: string, cell: HTMLElement) => void} [adaptHeading]
 */
export function fillTable(table, columns, sums, chosenRow, adaptHeading) {
  /**
   * A narrow window has room only for the main columns.
   * @param {string} key
   * @param {HTMLElement} cell
   */
  function rank(key, cell) {
    cell.classList.toggle("minor", !["self", "total", "name"].includes(key));
    return cell;
  }
  const headings = columns.map(([key, {title}]) => {
    const cell = make("th", {className: ["name", "module"].includes(key) ? key : "number"}, title);
    adaptHeading?.(key, cell);
    return rank(key, cell);
  });
  refill(table, make("thead", {}, make("tr", {}, ...headings)), make("tbody", {},
    ...sums.map(sum => make("tr", {className: sum.row === chosenRow ? "chosen" : ""},
      ...columns.map(([key, column]) => rank(key, column.cell(sum)))))));
}

/**
 * The functions whose names the search finds.
 * @param {import("./state.js").State} state
 * @param {StackSelection} selection
 */
export function searchedFunctions(state, selection) {
  const test = searchTest(state.search);
  return selection.functions(Boolean(state.inlined))
    .filter(sum => test(selection.forest.rows[sum.row].name));
}

export class FunctionsPanel {
  /** @param {import("./state.js").Store} store */
  constructor(store) {
    this.limit = ROWS_AT_ONCE;
    this.inlined = find("inlined", HTMLInputElement);
    this.inlined.onchange = () => store.toggle("inlined");
    part("more-functions").onclick = () => {
      this.limit *= 5;
      store.change({});
    };
  }

  /** @param {Scene} scene */
  async show(scene) {
    const {state, store} = scene, selection = await scene.selection();
    this.inlined.checked = Boolean(state.inlined);
    selection.checkNotEmpty(state);

    /** @type {[string, Column][]} */
    const counts = selection.comparison ? [] : [["count", {
      title: selection.profile.traced ? "Calls" : "Self samples",
      order: sum => sum.self[COUNT],
      cell: sum => numberCell(formatCount(sum.self[COUNT])),
    }]];
    const columns = [...weightColumns(selection, "self", "Self"),
      ...weightColumns(selection, "total", "Total"), ...counts, ...nameColumns(scene, selection)];
    const reversed = state.sort.startsWith("-");
    const [sortKey, column] =
      columns.find(([key]) => key === state.sort.replace(/^-/, "")) ?? columns[0];
    const sums = sortRows(searchedFunctions(state, selection), column);
    if (!sums.length)
      throw new Nothing(`No function's name matches '${state.search}'.`);
    if (reversed)
      sums.reverse();

    const table = part("functions"), unit = selection.measure.perSecond;
    const shown = sums.slice(0, this.limit);
    fillTable(table, columns, shown, selection.chosenRow(state), (key, cell) => {
      const isText = !cell.classList.contains("number");
      cell.replaceChildren(button(cell.textContent ?? "", `Sort by ${key.replace("-", " ")}`, () =>
        store.change({sort: key === sortKey && !reversed ? `-${key}` : key})));
      if (key === sortKey)
        cell.setAttribute("aria-sort", isText === reversed ? "descending" : "ascending");
    });
    part("more-functions").hidden = sums.length <= this.limit;
    part("functions-note").textContent = `${sums.length > this.limit
      ? `The first ${formatCount(this.limit)} of ` : ""}${plural(sums.length, "function")}.${
      selection.comparison ? ` Figures are ${unit ?? "for each second"}. A change in ` +
        "brackets is within the noise of sampling." : ""}`;
  }
}
