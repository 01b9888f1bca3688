// The keys that work anywhere on the page. page.html lists them for the user.
import {find, part} from "./dom.js";

/** @param {import("./explorer.js").Explorer} explorer */
export function listenForKeys(explorer) {
  const {store, rangeBar, chart} = explorer, help = find("help", HTMLDialogElement);

  /** Undoes one thing: the search, then the zoom, the function, the baseline and the range. */
  function stepBack() {
    const key = /** @type {const} */ (["search", "zoom", "function", "baseline", "range"])
      .find(each => store.state[each]);
    if (key)
      store.change({[key]: "", ...key === "function" && {module: ""}});
  }

  /** @type {Map<string, () => void>} */
  const actions = new Map([
    ["?", () => help.showModal()],
    ["/", () => part("search").focus()],
    ["f", () => part("filter").focus()],
    ["r", () => part("range").focus()],
    ["g", () => part("flame-graph").focus()],
    ["[", () => rangeBar.nudge(-chart.step, false)],
    ["]", () => rangeBar.nudge(chart.step, false)],
    ["{", () => rangeBar.nudge(-chart.step, true)],
    ["}", () => rangeBar.nudge(chart.step, true)],
    ["+", () => rangeBar.zoomIn()],
    ["-", () => rangeBar.zoomOut()],
    ["c", () => rangeBar.toggleComparison()],
    ["i", () => store.toggle("inverted")],
    ["h", () => store.toggle("compact")],
    ["l", () => part("follow").click()],
    ["t", () => part("theme").click()],
    ["Escape", stepBack],
  ]);
  [...explorer.panels.keys()].forEach((tab, index) =>
    actions.set(String(index + 1), () => store.change({tab})));

  part("show-help").onclick = () => help.showModal();
  part("close-help").onclick = () => help.close();
  addEventListener("keydown", event => {
    const {target} = event, action = actions.get(event.key);
    const isTyping = target instanceof HTMLSelectElement ||
      (target instanceof HTMLInputElement && target.type !== "checkbox");
    // AltGr, which some keyboards need for brackets, may come as Ctrl with Alt.
    if (!action || help.open || event.metaKey || (event.ctrlKey && !event.altKey))
      return;
    if (isTyping && event.key !== "Escape")
      return;
    event.preventDefault();
    if (isTyping)
      target.blur();
    if (!isTyping || (target.id === "search" && store.state.search))
      action();
  });
}
