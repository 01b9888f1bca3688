// The stacks of a profile, or of two that are compared, with a node for each function of each
// frame. Nodes with the same path are not merged: branch.js does that for the few that are drawn.
import {STACK_EMPTY, STACK_TRUNCATED, STATES, cellValues, findLabel, labelTitles, measureOf}
  from "./profile.js";

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {{name: string, module: string, kind: string}} Row */
/** @typedef {{row: number, self: number[], total: number[]}} RowWeights */

// A node's weights are a few numbers. The first two are always there.
export const VALUE = 0;
export const COUNT = 1; // samples, or a trace's calls
// In a comparison, these follow.
export const VARIANCE = 2;
export const BEFORE = 3;
export const BEFORE_VARIANCE = 4;
// Otherwise, for a measure with waits, the value in each of STATES does.
export const FIRST_STATE = 2;

export const NO_ROW = -1;

export class Forest {
  /**
   * @param {Profile} profile
   * @param {Profile | null} baseline
   * @param {string | null} label whose values stand above the roots
   */
  constructor(profile, baseline, label) {
    /** @type {Row[]} */
    this.rows = [];
    /** @type {Map<string, number>} */
    this.rowsByName = new Map();
    // By node, each after its parent. Node 0 is the root, so 0 also means none.
    this.row = [this.addRow("all", "", "label")];
    this.parent = [0];
    /** @type {number[]} the node whose machine code it is: itself, unless it was inlined */
    this.host = [0];

    const nodes = this.addStacks(profile, label);
    const baselineNodes = baseline && this.addStacks(baseline, label);
    this.hasStates = !baseline && measureOf(profile).hasWaits;
    this.width = baseline ? BEFORE_VARIANCE + 1
      : FIRST_STATE + (this.hasStates ? STATES.length : 0);
    this.self = new Float64Array(this.width * this.row.length);
    this.addWeights(profile, nodes, VALUE, baseline && VARIANCE);
    this.addCounts(profile, nodes);
    if (baseline && baselineNodes)
      this.addWeights(baseline, baselineNodes, BEFORE, BEFORE_VARIANCE);

    this.total = this.self.slice();
    this.firstChild = new Uint32Array(this.row.length);
    this.nextSibling = new Uint32Array(this.row.length);
    this.addUp();
  }

  /**
   * @param {string} name
   * @param {string} module
   */
  findRow(name, module) {
    return this.rowsByName.get(`${module}\n${name}`) ?? NO_ROW;
  }

  /**
   * @param {string} name
   * @param {string} module
   * @param {string} kind
   */
  addRow(name, module, kind) {
    // A label's value is no function, whatever it is called.
    const key = `${module}\n${name}${kind === "label" ? `\n${this.rows.length > 0}` : ""}`;
    const row = this.rowsByName.get(key) ?? this.rows.push({name, module, kind}) - 1;
    this.rowsByName.set(key, row);
    return row;
  }

  /**
   * @param {number} parent
   * @param {number} row
   * @param {boolean} inlined
   */
  addNode(parent, row, inlined = false) {
    this.parent.push(parent);
    this.host.push(inlined ? this.host[parent] : this.row.length);
    return this.row.push(row) - 1;
  }

  /**
   * Gives each cell's node.
   * @param {Profile} profile
   * @param {string | null} key
   */
  addStacks(profile, key) {
    const {frameStart, frameFunction, stackFrame, stackCaller, cells} = profile;
    const rows = profile.functions.map(each => this.addRow(...each));
    const label = findLabel(profile, key);
    const tops = label && labelTitles(profile, label).map(title =>
      this.addNode(0, this.addRow(title, "", "label")));
    // A stack is placed once below each label set, so the cells of one set come together.
    const order = cells.stack.map((_, cell) => cell);
    if (tops)
      order.sort((a, b) => cells.labels[a] - cells.labels[b]);

    const placed = new Uint32Array(stackFrame.length);
    const placedBelow = new Int32Array(stackFrame.length).fill(-1);
    const nodes = new Uint32Array(order.length), path = new Uint32Array(stackFrame.length);
    for (const cell of order) {
      const top = tops ? tops[cells.labels[cell]] : 0;
      let stack = cells.stack[cell], depth = 0;
      for (; stack !== STACK_EMPTY && placedBelow[stack] !== top; stack = stackCaller[stack])
        path[depth++] = stack;
      let node = stack === STACK_EMPTY ? top : placed[stack];
      while (depth) {
        stack = path[--depth];
        const start = frameStart[stackFrame[stack]], end = frameStart[stackFrame[stack] + 1];
        if (stack === STACK_TRUNCATED)
          node = this.addNode(node, this.addRow("[truncated]", "", "truncated"));
        else for (let at = start; at < end; at++)
          node = this.addNode(node, rows[frameFunction[at]], at > start);
        placed[stack] = node;
        placedBelow[stack] = top;
      }
      nodes[cell] = node;
    }
    return nodes;
  }

  /**
   * @param {Profile} profile
   * @param {Uint32Array} nodes by cell
   * @param {number} valueAt
   * @param {number | null} varianceAt
   */
  addWeights(profile, nodes, valueAt, varianceAt) {
    const {self, width} = this, {meter, count, variance} = profile.cells;
    const values = cellValues(profile);
    const variances = measureOf(profile).countsSamples ? count : variance;
    const states = profile.meters.map(each => FIRST_STATE + STATES.indexOf(each.state));
    for (let cell = 0; cell < nodes.length; cell++) {
      const at = width * nodes[cell];
      self[at + valueAt] += values[cell];
      if (varianceAt && values[cell])
        self[at + varianceAt] += variances[cell];
      if (this.hasStates)
        self[at + states[meter[cell]]] += values[cell];
    }
  }

  /**
   * @param {Profile} profile
   * @param {Uint32Array} nodes by cell
   */
  addCounts(profile, nodes) {
    const {meter, count, value} = profile.cells;
    const counted = profile.traced ? profile.meters.map(each => each.countsCalls)
      : measureOf(profile).takes;
    const counts = profile.traced ? value : count;
    for (let cell = 0; cell < nodes.length; cell++)
      if (counted[meter[cell]])
        this.self[this.width * nodes[cell] + COUNT] += counts[cell];
  }

  addUp() {
    const {total, width, firstChild, nextSibling} = this;
    for (let node = this.row.length - 1; node > 0; node--) {
      const parent = this.parent[node];
      for (let at = 0; at < width; at++)
        total[width * parent + at] += total[width * node + at];
      nextSibling[node] = firstChild[parent];
      firstChild[parent] = node;
    }
  }

  /** @returns {number[]} */
  noWeights() {
    return new Array(this.width).fill(0);
  }

  /**
   * @param {number[]} sum
   * @param {Float64Array} weights `self` or `total`
   * @param {number} node
   */
  addTo(sum, weights, node) {
    for (let at = 0; at < this.width; at++)
      sum[at] += weights[this.width * node + at];
    return sum;
  }

  /** @param {number} node */
  hasOwnWeight(node) {
    for (let at = this.width * node; at < this.width * (node + 1); at++)
      if (this.self[at])
        return true;
    return false;
  }

  /** @param {number} row */
  isCode(row) {
    return row !== NO_ROW && !["label", "truncated"].includes(this.rows[row].kind);
  }

  /**
   * Adds each node to the row that `rowOf` gives it, unless that is NO_ROW. A stack counts once
   * in a row's total, however often it passes through it.
   * @param {(node: number) => number} rowOf
   * @returns {RowWeights[]} those that have any weight
   */
  sum(rowOf) {
    const {firstChild, nextSibling, parent} = this;
    /** @type {(RowWeights | undefined)[]} */
    const sums = new Array(this.rows.length);
    const onPath = new Uint32Array(this.rows.length), rows = new Int32Array(this.row.length);
    for (let node = firstChild[0]; node;) {
      const row = rows[node] = rowOf(node);
      if (row !== NO_ROW) {
        const sum = sums[row] ?? {row, self: this.noWeights(), total: this.noWeights()};
        sums[row] = sum;
        this.addTo(sum.self, this.self, node);
        if (!onPath[row]++)
          this.addTo(sum.total, this.total, node);
      }
      let next = firstChild[node];
      for (; node && !next; node = parent[node]) {
        if (rows[node] !== NO_ROW)
          onPath[rows[node]]--;
        next = nextSibling[node];
      }
      node = next;
    }
    return sums.flatMap(sum => sum?.total.some(Boolean) ? [sum] : []);
  }

  /**
   * The nodes of these rows that have none of them among their callers.
   * @param {(row: number) => boolean} wanted
   */
  outermost(wanted) {
    const below = new Uint8Array(this.row.length), nodes = [];
    for (let node = 1; node < below.length; node++) {
      below[node] = below[this.parent[node]];
      if (!below[node] && wanted(this.row[node])) {
        below[node] = 1;
        nodes.push(node);
      }
    }
    return nodes;
  }

  /** @param {number[]} nodes */
  totalOf(nodes) {
    return nodes.reduce((sum, node) => this.addTo(sum, this.total, node), this.noWeights());
  }
}
