// The one box that tells more about what is under the pointer, or under the keyboard's cursor.
import {fill, make, part, swatch} from "./dom.js";

/** @typedef {{cells: string[], colour?: string}} TooltipRow */
/** @typedef {{title: string, note?: string, rows?: TooltipRow[]}} Tooltip */

const TOOLTIP_DISTANCE = 14;

/**
 * @param {Tooltip | null} contents null hides it
 * @param {number} x within the window
 * @param {number} y
 */
export function showTooltip(contents, x = 0, y = 0) {
  const box = part("tooltip");
  box.hidden = !contents;
  if (!contents)
    return;
  fill(box, make("b", {}, contents.title), make("div", {className: "dim"}, contents.note ?? ""),
    make("table", {}, ...(contents.rows ?? []).map(({cells: [name, ...figures], colour}) =>
      make("tr", {}, make("td", {}, colour ? swatch(colour) : null, name),
        ...figures.map(figure => make("td", {className: "number"}, figure))))));
  const {width, height} = box.getBoundingClientRect(), page = document.documentElement;
  const below = y + TOOLTIP_DISTANCE + height < page.clientHeight;
  const left = Math.max(Math.min(x + TOOLTIP_DISTANCE, page.clientWidth - width - 8), 0);
  const top = Math.max(below ? y + TOOLTIP_DISTANCE : y - TOOLTIP_DISTANCE - height, 0);
  box.style.transform = `translate(${Math.round(left)}px, ${Math.round(top)}px)`;
}
