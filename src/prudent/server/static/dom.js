// Builds elements. Users' text enters the page only as text nodes.

/** @typedef {Node | string} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties).append(...children);
  return made;
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
function typedPart(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`The page lacks #${id}.`);
  return found;
}

export const part = (/** @type {string} */ id) => typedPart(id, HTMLElement);
export const input = (/** @type {string} */ id) => typedPart(id, HTMLInputElement);
export const select = (/** @type {string} */ id) => typedPart(id, HTMLSelectElement);
export const items = (/** @type {string[]} */ lines) => lines.map((line) => element("li", {}, line));
export const paragraph = (/** @type {string} */ text) => element("p", {}, text);
export const remark = (/** @type {string} */ text) => element("p", { className: "muted" }, text);
export const options = (/** @type {string[]} */ names) => names.map((name) => new Option(name, name));

/**
 * The first `words` columns are text, and the rest numbers. A wide table scrolls by itself.
 * @param {Child[]} header
 * @param {Child[][]} rows
 * @param {number} words
 * @param {number} marked
 */
export function table(header, rows, words, marked = -1) {
  const style = (/** @type {number} */ place) => (place < words ? "" : "number");
  const head = header.map((name, at) => element("th", { scope: "col", className: style(at) }, name));
  const body = rows.map((cells, row) =>
    element("tr", { className: row === marked ? "marked" : "" },
      ...cells.map((cell, at) => element("td", { className: style(at) }, cell))));
  return element("div", { className: "scroll" },
    element("table", {}, element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...body)));
}

/**
 * A button that is unavailable but keeps the keyboard's place.
 * @param {string} id
 * @param {boolean} available
 */
export function offer(id, available) {
  part(id).setAttribute("aria-disabled", String(!available));
}

/** @param {string} id */
export function reveal(id) {
  part(id).hidden = false;
  part(id).focus({ preventScroll: true });
  const { top } = part(id).getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) part(id).scrollIntoView();
}
