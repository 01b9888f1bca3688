// One box of a flame graph: the nodes of a forest that share a path. Its children are worked out
// when they are first needed, so a graph costs what it shows, whichever way up it is.
import {VALUE} from "./forest.js";

/** @typedef {import("./forest.js").Forest} Forest */

export class Branch {
  /**
   * @param {Forest} forest
   * @param {number} row
   * @param {Branch | null} parent
   * @param {Float64Array | null} upward null if its children are callees. If they are callers,
   *        the weights that are carried up: the forest's `self` or `total`
   */
  constructor(forest, row, parent, upward) {
    this.forest = forest;
    this.row = row;
    this.parent = parent;
    this.upward = upward;
    /** @type {number[]} */
    this.nodes = [];
    /** @type {number[]} for each of them, the node whose weight it has brought */
    this.origins = [];
    this.weights = forest.noWeights();
    /** @type {Branch[] | null} */
    this.knownChildren = null;
  }

  get value() {
    return this.weights[VALUE];
  }

  get inlined() {
    return this.nodes.every(node => this.forest.hostRow[node] !== this.row);
  }

  /**
   * @param {number} node
   * @param {number} origin
   */
  add(node, origin = node) {
    this.nodes.push(node);
    if (this.upward)
      this.origins.push(origin);
    this.forest.addTo(this.weights, this.upward ?? this.forest.total, origin);
  }

  /** The weights in its own code. */
  ownWeights() {
    const {forest} = this;
    return this.nodes.reduce((sum, node) => forest.addTo(sum, forest.self, node),
      forest.noWeights());
  }

  /**
   * @param {(take: (node: number, origin?: number) => void) => void} list hands over each node
   *        of the next level
   */
  setChildren(list) {
    const {forest} = this;
    /** @type {Map<number, Branch>} */
    const byRow = new Map();
    list((node, origin) => {
      const row = forest.row[node];
      let child = byRow.get(row);
      if (!child)
        byRow.set(row, child = new Branch(forest, row, this, this.upward));
      child.add(node, origin);
    });
    this.knownChildren = [...byRow.values()].filter(child => child.value)
      .sort((a, b) => b.value - a.value ||
        (forest.rows[a.row].name < forest.rows[b.row].name ? -1 : 1));
    return this.knownChildren;
  }

  /** The heaviest first. */
  children() {
    const {parent, firstChild, nextSibling} = this.forest;
    return this.knownChildren ?? this.setChildren(take => this.nodes.forEach((node, index) => {
      if (!this.upward)
        for (let child = firstChild[node]; child; child = nextSibling[child])
          take(child);
      else if (parent[node])
        take(parent[node], this.origins[index]);
    }));
  }

  /** From the root to here. */
  lineage() {
    const branches = [];
    for (let branch = /** @type {Branch | null} */ (this); branch; branch = branch.parent)
      branches.push(branch);
    return branches.reverse();
  }

  /** A hash of its name, which tells it from its siblings in any range of time. */
  code() {
    const {name, module} = this.forest.rows[this.row];
    return (hashText(`${module} ${name}`) % 36 ** 5).toString(36);
  }

  path() {
    return this.lineage().slice(1).map(branch => branch.code()).join(".");
  }

  /**
   * Goes down a path for as far as it exists.
   * @param {string} path
   */
  follow(path) {
    /** @type {Branch} */
    let branch = this;
    for (const code of path.split(".").filter(Boolean)) {
      const child = branch.children().find(each => each.code() === code);
      if (!child)
        break;
      branch = child;
    }
    return branch;
  }
}

/**
 * FNV-1a.
 * @param {string} text
 */
export function hashText(text) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++)
    hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return hash >>> 0;
}

/**
 * All stacks, from their roots down, or inverted from their leaves up.
 * @param {Forest} forest
 * @param {boolean} inverted
 */
export function wholeGraph(forest, inverted) {
  const root = new Branch(forest, 0, null, null);
  root.add(0);
  if (inverted) {
    root.upward = forest.self;
    root.setChildren(take => {
      for (let node = 1; node < forest.size; node++)
        if (forest.hasOwnWeight(node))
          take(node);
    });
  }
  return root;
}

/**
 * All that one function calls, or all its callers.
 * @param {Forest} forest
 * @param {number} row
 * @param {boolean} callers
 */
export function functionGraph(forest, row, callers) {
  const root = new Branch(forest, row, null, callers ? forest.total : null);
  for (const node of forest.outermost(each => each === row))
    root.add(node);
  return root;
}
