// Answers queries from the data that `export --format html` puts behind the page: one profile
// that keeps everything apart, of which each query takes some cells.
import {Clock, clip, lengthOf} from "./clock.js";
import {Nothing} from "./dom.js";
import {globTest} from "./patterns.js";
import {STACK_TRUNCATED, findLabel, readProfile} from "./profile.js";

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {import("./server.js").Query} Query */

/** @param {string} name */
function findBlock(name) {
  return document.getElementById(`embedded-${name}`);
}

export function isEmbedded() {
  return findBlock("settings") !== null;
}

/**
 * @param {string} name
 * @param {string} absence what to say if the file has no such block
 */
function readBlock(name, absence = "This file is not whole. Export it again.") {
  const text = findBlock(name)?.textContent;
  if (!text)
    throw new Nothing(absence);
  const characters = atob(text), bytes = new Uint8Array(characters.length);
  for (let index = 0; index < bytes.length; index++)
    bytes[index] = characters.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

/**
 * @param {Profile} profile
 * @param {string} key
 */
function keptLabel(profile, key) {
  const label = findLabel(profile, key);
  if (!label)
    throw new Error(`This file has no label '${key}'. Its labels: ${
      profile.labels.map(each => each.key).join(", ")}.`);
  return label;
}

/**
 * By label set, whether it passes: it needs any wanted value of each key, and no unwanted one.
 * @param {Profile} profile
 * @param {string[]} where
 */
function passingLabelSets(profile, where) {
  const conditions = where.map(text => {
    const [, key, negated, glob] = /^([^=]+?)(!?)=(.*)$/s.exec(text) ?? [];
    if (!key)
      throw new Error(`A filter is KEY=GLOB or KEY!=GLOB, not '${text}'.`);
    const test = globTest(glob);
    const matches = keptLabel(profile, key).values.map(value => value !== null && test(value));
    return {key, negated, matches};
  });
  return profile.labels[0].values.map((_, set) => conditions.every(condition =>
    condition.negated ? !condition.matches[set] : conditions.some(other =>
      other.key === condition.key && !other.negated && other.matches[set])));
}

/**
 * By stack, 1 if one of its functions matches one of the expressions.
 * @param {Profile} profile
 * @param {string[]} patterns
 */
function matchingStacks(profile, patterns) {
  const {frameStart, frameFunction, stackFrame, stackCaller} = profile;
  const expressions = patterns.map(pattern => new RegExp(pattern));
  const functions = profile.functions.map(([name]) => expressions.some(each => each.test(name)));
  const stacks = new Uint8Array(stackFrame.length);
  for (let stack = STACK_TRUNCATED + 1; patterns.length && stack < stacks.length; stack++) {
    const frame = stackFrame[stack];
    stacks[stack] = stacks[stackCaller[stack]];
    for (let at = frameStart[frame]; at < frameStart[frame + 1]; at++)
      stacks[stack] |= Number(functions[frameFunction[at]]);
  }
  return stacks;
}

/**
 * @param {Profile} all
 * @param {Query} query
 * @returns {Profile}
 */
function narrowProfile(all, query) {
  const {cells} = all, range = query.range ?? {from: -Infinity, to: Infinity};
  const name = query.measure || all.measure;
  const measure = all.measures.find(each => each.name === name);
  if (!measure)
    throw new Error(`This file has no measure '${name}'.`);
  query.label?.forEach(key => keptLabel(all, key));

  // As in a query of the recording, waits count only for a measure of theirs.
  const meters = all.meters.map(meter => measure.hasWaits || meter.state === "running");
  const sets = passingLabelSets(all, query.where);
  const focused = matchingStacks(all, query.focus), ignored = matchingStacks(all, query.ignore);
  // A bucket belongs to the range that has its middle.
  const buckets = all.bucketStart.map(start =>
    Number(start + all.step / 2 >= range.from && start + all.step / 2 < range.to));
  const kept = cells.stack.map((_, cell) => cell).filter(cell =>
    buckets[cells.bucket[cell]] && sets[cells.labels[cell]] && meters[cells.meter[cell]] &&
    (focused[cells.stack[cell]] || !query.focus.length) && !ignored[cells.stack[cell]]);
  /** @param {Uint32Array} column */
  const indexes = column => kept.map(cell => column[cell]);
  /** @param {Float64Array} column */
  const numbers = column => new Float64Array(kept.length).map((_, at) => column[kept[at]]);
  const count = numbers(cells.count);
  return {
    ...all, measure: name, growing: false, unreadMeasures: [],
    labelKeys: all.labels.map(label => label.key),
    samples: count.reduce((sum, each) => sum + each, 0),
    recorded: all.recorded.map(span => clip(span, range)).filter(lengthOf),
    cells: {
      stack: indexes(cells.stack), labels: indexes(cells.labels),
      meter: indexes(cells.meter), bucket: indexes(cells.bucket),
      value: numbers(cells.value), count, variance: numbers(cells.variance),
    },
  };
}

/** @returns {Promise<import("./server.js").Backend>} */
export async function openEmbedded() {
  /** @type {import("./server.js").Settings} */
  const fixed = await readBlock("settings").json();
  const all = readProfile(await readBlock("profile").arrayBuffer());
  const elsewhere = "'tracectl view' shows them, from the recording.";
  return {
    settings: {...fixed, measure: "", where: [], focus: [], ignore: []},
    clock: new Clock(fixed.origin, fixed.knowsWallClock),
    fixed,
    grain: all.step,
    profile: async query => narrowProfile(all, query),
    calls: () => readBlock("calls", `This file has no thread's calls. ${elsewhere}`).json(),
    async listing(query) {
      const listings = new Map(Object.entries(
        await readBlock("listings", `This file has no source lines. ${elsewhere}`).json()));
      if (!listings.has(query.function ?? ""))
        throw new Nothing("This file has source lines only for the functions with the " +
          `most weight of their own. For the others, ${elsewhere}`);
      return listings.get(query.function ?? "");
    },
  };
}
