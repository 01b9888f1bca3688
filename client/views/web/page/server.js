// Asks `tracectl view`. embedded.js gives the same answers from within an exported file.
import {Clock} from "./clock.js";
import {readProfile} from "./profile.js";

/** @typedef {import("./clock.js").Span} Span */
/** @typedef {import("./profile.js").Profile} Profile */

/**
 * @typedef {object} Settings
 * @property {string} title
 * @property {string} words the sources and the options that the page can't change, for a shell
 * @property {string} origin
 * @property {boolean} knowsWallClock
 * @property {string} measure this and the rest are what the page starts with
 * @property {string} by
 * @property {string} frames
 * @property {string[]} where
 * @property {string[]} focus
 * @property {string[]} ignore
 */

/**
 * See ../request.h.
 * @typedef {object} Query
 * @property {Span | null} range
 * @property {string} measure
 * @property {string[]} where
 * @property {string[]} focus
 * @property {string[]} ignore
 * @property {string} frames
 * @property {string[]} [label]
 * @property {boolean} [stacks]
 * @property {number} [step]
 * @property {number} [points]
 * @property {string} [function]
 * @property {number} [shortest]
 */

/**
 * As `tracectl annotate --json` prints them.
 * @typedef {{value: number, text: string | null, file: string | null, line: number | null,
 *            address?: string}} ListedRow
 * @typedef {{name: string, module: string, path: string, value: number, lines: ListedRow[],
 *            instructions: ListedRow[]}} Listing
 * @typedef {{measure: string, functions: Listing[]}} Listings
 */

/**
 * As `tracectl export --format timeline` writes them, and one moment by both clocks.
 * @typedef {{ph: string, name: string, cat: string, ts: number, dur?: number,
 *            tid: number}} TraceEvent
 * @typedef {{trace: {traceEvents: TraceEvent[], otherData: {origin_ns?: number}},
 *            first: number, firstOnPage: number}} Calls
 */

/**
 * @typedef {object} Backend
 * @property {Settings} settings
 * @property {Clock} clock
 * @property {Settings | null} fixed for an exported file: the choices that it was made with
 * @property {number} grain no range is cut finer than this
 * @property {(query: Query) => Promise<Profile>} profile
 * @property {(query: Query) => Promise<Listings>} listing
 * @property {(query: Query) => Promise<Calls>} calls
 */

/** @param {string} address */
async function fetchAnswer(address) {
  const reply = await fetch(address).catch(() => {
    throw new Error("'tracectl view' does not answer. If it has ended, start it again " +
      "and open the new address.");
  });
  if (reply.headers.get("Content-Type")?.startsWith("text/plain"))
    throw new Error(await reply.text());
  return reply;
}

/** @returns {Promise<Backend>} */
export async function openServer() {
  /** @type {Settings} */
  const settings = await (await fetchAnswer("settings")).json();
  const clock = new Clock(settings.origin, settings.knowsWallClock);

  /**
   * @param {string} resource
   * @param {Query} query
   */
  function ask(resource, {range, ...rest}) {
    const parameters = new URLSearchParams(range ? {range: clock.exactSpan(range)} : {});
    for (const [key, value] of Object.entries(rest))
      for (const item of [value].flat().filter(Boolean))
        parameters.append(key, String(item));
    return fetchAnswer(`${resource}?${parameters}`);
  }

  return {
    settings, clock, fixed: null, grain: 1,
    profile: async query => readProfile(await (await ask("profile", query)).arrayBuffer()),
    listing: async query => (await ask("listing", query)).json(),
    calls: async query => (await ask("calls", query)).json(),
  };
}
