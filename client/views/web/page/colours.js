// What canvases draw with. The page's own colours are in page.css.
import {hashText} from "./branch.js";

/** @typedef {[hue: number, saturation: number]} Tint */

/** @type {Map<string, {title: string, tint: Tint}>} by kind of row, with the hues of the SVG */
export const KIND_LOOKS = new Map([
  ["program", {title: "program", tint: [20, 90]}],
  ["library", {title: "libraries", tint: [44, 85]}],
  ["kernel", {title: "kernel", tint: [212, 70]}],
  ["language", {title: "language", tint: [108, 45]}],
  ["jit", {title: "JIT", tint: [152, 45]}],
  ["unknown", {title: "unknown", tint: [280, 14]}],
  ["truncated", {title: "missing callers", tint: [330, 40]}],
]);

/** @type {Tint[]} in the order of STATES */
const STATE_TINTS = [[20, 90], [125, 48], [285, 55], [212, 60]];
/** @type {Tint} */
const GREY = [220, 10];

// Told apart with the common kinds of colour blindness too.
const GROUP_COLOURS = ["#4a7fd6", "#ee8f35", "#35a891", "#c267b0", "#d9b62c", "#6fc0e6", "#a3734a"];
export const GROUPS_MAX = GROUP_COLOURS.length;

function isDark() {
  return document.documentElement.dataset.theme === "dark";
}

/** @param {string} name of a property in page.css, without its dashes */
export function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * A background for the page's text.
 * @param {Tint} tint
 * @param {string} name shifts it a little, so that neighbours differ
 * @param {number} faintness from 0 to 1
 */
function shade([hue, saturation], name = "", faintness = 0) {
  const hash = hashText(name), shift = name ? hash % 13 - 6 : 0;
  const lighter = name ? (hash >>> 8) % 7 - 3 : 0;
  return isDark()
    ? `hsl(${hue + shift} ${saturation * 0.68}% ${36 + lighter - 13 * faintness}%)`
    : `hsl(${hue + shift} ${saturation}% ${71 + lighter + 19 * faintness}%)`;
}

/**
 * @param {string} kind
 * @param {string} name
 * @param {boolean} inlined
 */
export function kindColour(kind, name = "", inlined = false) {
  const tint = KIND_LOOKS.get(kind)?.tint;
  return tint ? shade(tint, name, inlined ? 0.6 : 0) : shade(GREY, "", 0.7);
}

/**
 * @param {number} state an index into STATES
 * @param {string} name
 */
export function stateColour(state, name = "") {
  return shade(STATE_TINTS[state], name);
}

/**
 * The same, where no text stands on it. Sleep is most of the time, and the least of the news.
 * @param {number} state
 */
export function solidStateColour(state) {
  const [hue, saturation] = STATE_TINTS[state];
  const lightness = (isDark() ? [58, 36, 56, 25] : [52, 68, 54, 86])[state];
  return `hsl(${hue} ${saturation}% ${lightness}%)`;
}

/** @param {import("./change.js").Change} change */
export function changeColour({before, after, noise}) {
  if (noise)
    return shade(GREY, "", 0.7);
  const size = Math.abs(after - before) / Math.max(before, after);
  return shade([after > before ? 4 : 214, 85], "", 0.75 * (1 - size));
}

/** @param {number} index negative for the group of all others */
export function groupColour(index) {
  return GROUP_COLOURS[index] ?? (isDark() ? "#59606c" : "#b4bac4");
}

/**
 * @param {number} heat from 0 to 1
 * @returns {number[]} red, green and blue
 */
export function heatColour(heat) {
  const stops = isDark() ? [[44, 36, 48], [150, 50, 60], [240, 130, 40], [255, 236, 170]]
    : [[255, 243, 224], [253, 190, 110], [232, 92, 42], [122, 12, 36]];
  const position = heat * (stops.length - 1);
  const low = Math.min(Math.floor(position), stops.length - 2);
  return stops[low].map((value, index) =>
    value + (stops[low + 1][index] - value) * (position - low));
}
