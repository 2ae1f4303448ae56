// A long table that can be sorted and filtered. Only the rows that were asked for are drawn.

import { element, remark, table } from "./dom.js";
import { counted, number, written } from "./words.js";

const ROWS_AT_A_TIME = 50;
const TEXT_ORDER = new Intl.Collator("en", { numeric: true, sensitivity: "base" });

/**
 * A column's cells by row. `draw` makes something other than text of one.
 * @typedef {{name: string, cells: Cell[], figure?: boolean, draw?: (row: number) => Node}} Column
 */

export class Listing {
  /** @type {Column[]} */
  #columns = [];
  /** @type {(row: number) => boolean} */
  #wanted = () => true;
  #sorted = { by: -1, direction: 1 };
  #drawn = ROWS_AT_A_TIME;

  /** @param {HTMLElement} place */
  constructor(place) {
    this.place = place;
  }

  /** @param {Column[]} columns those of figures last */
  show(columns) {
    this.#columns = columns;
    this.#draw();
  }

  reset() {
    this.#wanted = () => true;
    this.#sorted = { by: -1, direction: 1 };
    this.#drawn = ROWS_AT_A_TIME;
  }

  /** @param {(row: number) => boolean} wanted */
  filter(wanted) {
    this.#wanted = wanted;
    this.#drawn = ROWS_AT_A_TIME;
    this.#draw();
  }

  #draw() {
    const { by, direction } = this.#sorted;
    const all = this.#columns[0]?.cells ?? [];
    const rows = [...all.keys()].filter(this.#wanted);
    const cells = this.#columns[by]?.cells;
    if (cells) rows.sort((a, b) => direction * compare(cells[a], cells[b]));
    const header = this.#columns.map(({ name }, at) =>
      element("button", { className: "sort", type: "button", onclick: () => this.#sort(at) }, name));
    const body = rows.slice(0, this.#drawn).map((row) => this.#columns.map((column) => drawn(column, row)));
    const drawing = table(header, body, this.#columns.filter(({ figure }) => !figure).length);
    drawing.querySelectorAll("th")[by]?.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    const tally = Object.assign(remark(`Showing ${number(body.length)} of ${counted(rows.length, "row")}.`), { role: "status" });
    const more = element("button", { className: "plain", hidden: body.length === rows.length, onclick: () => this.#more() }, "Show more rows");
    this.place.replaceChildren(drawing, element("div", { className: "buttons" }, more, tally));
  }

  /** @param {number} by */
  #sort(by) {
    this.#sorted = { by, direction: this.#sorted.by === by ? -this.#sorted.direction : 1 };
    this.#draw();
    this.place.querySelectorAll("thead th")[by].querySelector("button")?.focus();
  }

  #more() {
    const first = this.#drawn;
    this.#drawn += Math.max(ROWS_AT_A_TIME, Math.min(first, 500));
    this.#draw();
    const row = this.place.querySelectorAll("tr")[first + 1];
    (row.querySelector("button") ?? Object.assign(row, { tabIndex: -1 })).focus();
  }
}

/**
 * @param {Column} column
 * @param {number} row
 */
function drawn({ cells, figure, draw }, row) {
  if (draw) return draw(row);
  return figure ? number(cells[row]) : element("span", { className: "cell" }, written(cells[row]));
}

/**
 * @param {Cell} a
 * @param {Cell} b
 */
function compare(a, b) {
  return typeof a === "number" && typeof b === "number" ? a - b : TEXT_ORDER.compare(written(a), written(b));
}

/**
 * A test of whether a row holds some text, in any of its cells.
 * @param {Row[]} rows
 */
export function searcher(rows) {
  const texts = rows.map((row) => Object.values(row).map(written).join("\n").toLowerCase());
  return (/** @type {number} */ row, /** @type {string} */ text) => texts[row].includes(text.trim().toLowerCase());
}
