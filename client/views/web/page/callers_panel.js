// Who calls one function, and what it calls: each as a list and as a flame graph.
import {functionGraph} from "./branch.js";
import {find, part} from "./dom.js";
import {FlameGraph} from "./flame_graph.js";
import {choiceOf, searchRows} from "./flame_panel.js";
import {NO_ROW, VALUE} from "./forest.js";
import {plural} from "./format.js";
import {fillTable, nameColumns, sortRows, weightColumns} from "./function_table.js";

const NEIGHBOURS_MAX = 12;

export class CallersPanel {
  /** @param {import("./state.js").Store} store */
  constructor(store) {
    this.sides = ["callers", "callees"].map(id => ({
      id,
      graph: new FlameGraph(find(`${id}-graph`, HTMLCanvasElement), branch => {
        if (branch.forest.isCode(branch.row))
          store.change(choiceOf(branch));
      }),
    }));
  }

  /** @param {import("./scene.js").Scene} scene */
  async show(scene) {
    const selection = await scene.selection(), {forest} = selection;
    const row = selection.rowToShow(scene.state);
    const matches = searchRows(scene.state.search, forest);
    for (const {id, graph} of this.sides) {
      const upward = id === "callers", root = functionGraph(forest, row, upward);
      const sums = forest.sum(forest.parent.map((parent, node) => {
        const own = upward ? node : parent, other = upward ? parent : node;
        return forest.row[own] === row && other ? forest.row[other] : NO_ROW;
      }));
      const columns = weightColumns(selection, "total", "Total", root.weights[VALUE]);
      fillTable(part(id), [...columns, ...nameColumns(scene, selection)],
        sortRows(sums, columns[0][1]).slice(0, NEIGHBOURS_MAX), NO_ROW);
      part(id).hidden = !sums.length;
      graph.surface.canvas.hidden = !sums.length || !root.value;
      if (root.value)
        graph.show({selection, zoomed: root, matches, chosenRow: NO_ROW});

      const none = upward ? "Nothing: it is the root of its stacks." : "Nothing that was seen.";
      part(`${id}-note`).textContent = !sums.length ? none : sums.length <= NEIGHBOURS_MAX ? ""
        : `The graph also has ${plural(sums.length - NEIGHBOURS_MAX, "lighter function")}.`;
    }
  }
}
