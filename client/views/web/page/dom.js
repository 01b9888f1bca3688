// Making and finding elements. Text only ever enters the page as text nodes.

/** @typedef {Node | string | false | null} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...Child} children
 */
export function make(tag, properties = {}, ...children) {
  return fill(Object.assign(document.createElement(tag), properties), ...children);
}

/**
 * Replaces an element's children. Those that are false or null are left out.
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap(child => child ? [child] : []));
  return parent;
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function find(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind))
    throw new TypeError(`The page has no element '${id}'.`);
  return element;
}

/** @param {string} id */
export function part(id) {
  return find(id, HTMLElement);
}

/**
 * @param {string} text
 * @param {string} title
 * @param {() => void} action
 */
export function button(text, title, action) {
  return make("button", {type: "button", title, onclick: action}, text);
}

/** @param {string} colour */
export function swatch(colour) {
  const element = make("i", {className: "swatch"});
  element.style.background = colour;
  return element;
}

/**
 * A table cell with a bar behind its text.
 * @param {string} text
 * @param {number} share from 0 to 1
 * @param {string} className
 */
export function barCell(text, share, className = "") {
  const cell = make("td", {className: `number bar ${className}`}, text);
  cell.style.setProperty("--share", `${100 * share}%`);
  return cell;
}

/**
 * Rebuilds a container whose children may have the keyboard's focus. The focus goes to the new
 * element of the same title, if there is one.
 * @param {HTMLElement} container
 * @param {...Child} children
 */
export function refill(container, ...children) {
  const focused = document.activeElement;
  const title = focused instanceof HTMLElement && container.contains(focused) && focused.title;
  fill(container, ...children);
  if (title)
    [...container.querySelectorAll("button")].find(each => each.title === title)
      ?.focus({preventScroll: true});
}

/** What a part of the page says when it has nothing to draw. It is no fault. */
export class Nothing extends Error {}

/**
 * The last result of a computation, kept for as long as its inputs are the same objects.
 * @template Result
 */
export class Memo {
  constructor() {
    /** @type {{inputs: unknown[], result: Result} | null} */
    this.last = null;
  }

  /**
   * @param {unknown[]} inputs
   * @param {() => Result} compute
   */
  get(inputs, compute) {
    if (!this.last?.inputs.every((input, index) => input === inputs[index]))
      this.last = {inputs, result: compute()};
    return this.last.result;
  }
}
