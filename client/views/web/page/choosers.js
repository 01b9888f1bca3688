// The controls for what is measured, how it is split and what is filtered out.
import {button, fill, find, make, part, refill} from "./dom.js";

/** @typedef {import("./state.js").State} State */

/** @type {[keyof State & ("where" | "focus" | "ignore"), string][]} each with its chip's prefix */
const FILTER_KINDS = [["where", ""], ["focus", "with "], ["ignore", "without "]];

/**
 * @param {HTMLSelectElement} select
 * @param {string[]} names
 * @param {string} chosen is there even if it is not among them
 */
function offer(select, names, chosen) {
  const all = [...new Set([...names, chosen])].filter(Boolean);
  // Rebuilding a list closes it under the user's pointer.
  if (all.join("\n") !== [...select.options].map(option => option.value).join("\n"))
    fill(select, ...all.map(name => make("option", {value: name}, name)));
  select.value = chosen;
}

export class Choosers {
  /**
   * @param {import("./state.js").Store} store
   * @param {import("./server.js").Backend} backend
   */
  constructor(store, {fixed}) {
    this.store = store;
    this.fixed = fixed;
    this.measure = find("measure", HTMLSelectElement);
    this.by = find("by", HTMLSelectElement);
    this.frames = find("frames", HTMLSelectElement);
    this.search = find("search", HTMLInputElement);
    /** @type {import("./profile.js").Profile | null} the last that could be read */
    this.whole = null;

    this.measure.onchange = () => store.change({measure: this.measure.value});
    this.by.onchange = () => store.change({by: this.by.value});
    this.frames.onchange = () => store.change({frames: this.frames.value});
    // Only the first letter is a step that Back undoes.
    this.search.oninput = () =>
      store.change({search: this.search.value}, Boolean(store.state.search));

    const filter = find("filter", HTMLInputElement);
    filter.onchange = () => {
      const text = filter.value.trim();
      filter.value = "";
      filter.blur();
      if (text)
        store.addFilter("where", text.includes("=") ? text : `${store.state.by}=${text}`);
    };
  }

  /** @param {import("./profile.js").Profile | null} whole null if it is not known anew */
  show(whole) {
    const {state} = this.store, known = this.whole = whole ?? this.whole;
    offer(this.measure, known ? [...known.measures.map(each => each.name), ...known.unreadMeasures]
      : [], whole?.measure ?? (state.measure || (known?.measure ?? "")));
    offer(this.by, known?.labelKeys ?? [], state.by);
    this.frames.value = state.frames;
    if (this.search.value !== state.search)
      this.search.value = state.search;
    refill(part("filters"), ...FILTER_KINDS.flatMap(([key, prefix]) => [
      ...(this.fixed?.[key] ?? []).map(filter => make("span",
        {className: "chip", title: "This file was exported with it"}, prefix + filter)),
      ...state[key].map(filter => make("span", {className: "chip"},
        make("span", {}, prefix + filter),
        button("×", `Remove ${prefix}${filter}`, () =>
          this.store.change({[key]: state[key].filter(each => each !== filter)})))),
    ]));
  }

  /**
   * Frames can be chosen only where a language has some, and not in a file.
   * @param {import("./forest.js").Forest} forest
   */
  offerFrames(forest) {
    part("frames-chooser").hidden = Boolean(this.fixed) ||
      (this.store.state.frames === "folded" && !forest.rows.some(row => row.kind === "language"));
  }
}
