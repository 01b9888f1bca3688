// All that the user has chosen. It lives in the address, so Back, reload and links work.

/** @typedef {import("./server.js").Settings} Settings */

/** @param {Settings} settings */
function firstState(settings) {
  return {
    // Times are FROM..TO. The chart shows `window`, and all else shows `range`.
    window: "", range: "", baseline: "",
    follow: "", // "yes" or "no"; otherwise, while the session runs
    measure: settings.measure, by: settings.by, frames: settings.frames,
    where: settings.where, focus: settings.focus, ignore: settings.ignore,
    tab: "flame", search: "",
    function: "", module: "", // the chosen one
    zoom: "", // a path in the flame graph
    sort: "", thread: "", theme: "",
    // These are "yes" or empty.
    inverted: "", grouped: "", inlined: "",
    compact: "", // there is no heat map
  };
}

/** @typedef {ReturnType<typeof firstState>} State */

export class Store {
  /**
   * @param {Settings} settings
   * @param {() => void} listener hears of every change
   */
  constructor(settings, listener) {
    this.defaults = firstState(settings);
    this.listener = listener;
    this.state = this.read();
    addEventListener("popstate", () => {
      this.state = this.read();
      listener();
    });
  }

  /** @returns {State} */
  read() {
    const given = new URLSearchParams(location.hash.slice(1));
    return Object.assign({...this.defaults}, ...Object.entries(this.defaults)
      .filter(([key]) => given.has(key))
      .map(([key, value]) => ({
        [key]: Array.isArray(value) ? given.getAll(key).filter(Boolean) : given.get(key),
      })));
  }

  /** Only what differs from the defaults. */
  address() {
    const defaults = Object.values(this.defaults), parameters = new URLSearchParams();
    Object.entries(this.state).forEach(([key, value], index) => {
      if (JSON.stringify(value) !== JSON.stringify(defaults[index]))
        for (const item of value.length ? [value].flat() : [""])
          parameters.append(key, item);
    });
    return `#${parameters.toString().replace(/%3A/g, ":")}`;
  }

  /**
   * @param {Partial<State>} changes
   * @param {boolean} inPassing true if Back should not stop here, as while typing
   */
  change(changes, inPassing = false) {
    const before = this.address();
    this.state = {...this.state, ...changes};
    if (this.address() !== before)
      history[inPassing ? "replaceState" : "pushState"](null, "", this.address());
    this.listener();
  }

  /** @param {"inverted" | "grouped" | "inlined" | "compact"} key */
  toggle(key) {
    const changesPaths = key === "inverted" || key === "grouped";
    this.change({[key]: this.state[key] ? "" : "yes", ...changesPaths && {zoom: ""}});
  }

  /**
   * @param {"where" | "focus" | "ignore"} key
   * @param {string} filter
   */
  addFilter(key, filter) {
    this.change({[key]: [...new Set([...this.state[key], filter])]});
  }
}
