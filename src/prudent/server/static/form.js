// The fields of one case.

import { element, options } from "./dom.js";
import { number, readNumber, written } from "./words.js";

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */

export class CaseForm {
  /** @type {Map<string, {field: Field, control: Control, problem: HTMLElement}>} */
  #parts = new Map();

  /**
   * @param {HTMLElement} place
   * @param {Field[]} fields
   */
  constructor(place, fields) {
    for (const [at, field] of fields.entries()) {
      const control = Object.assign(controlFor(field), { id: `field-${at}`, autocomplete: "off" });
      const problem = element("p", { id: `field-${at}-problem`, className: "problem", role: "alert", hidden: true });
      const label = element("label", { htmlFor: control.id }, field.name + (field.optional ? " (can be tested)" : ""));
      control.setAttribute("aria-describedby", problem.id);
      place.append(element("div", { className: field.kind === "text" ? "wide" : "" }, label, control, problem));
      this.#parts.set(field.name, { field, control, problem });
    }
  }

  /**
   * The form as a row. A test that was not taken is left out, as from a file that lacks it.
   * @returns {Row}
   */
  read() {
    /** @type {[string, Cell][]} */
    const cells = [];
    for (const { field, control } of this.#parts.values()) {
      const text = control.value.trim();
      if (text || !field.optional) cells.push([field.name, field.kind === "number" ? readNumber(text) : text || null]);
    }
    return Object.fromEntries(cells);
  }

  /** @param {Row} row */
  write(row) {
    this.clearProblems();
    for (const [name, { control }] of this.#parts) {
      const text = Object.hasOwn(row, name) ? written(row[name]) : "";
      if (control instanceof HTMLSelectElement) {
        control.querySelector(".unseen")?.remove();
        // A file's row may hold a category that the model never saw.
        if (![...control.options].some((option) => option.value === text)) {
          control.append(Object.assign(new Option(text, text), { className: "unseen" }));
        }
      }
      control.value = text;
    }
  }

  /**
   * Points at a percentage where the model's values are not fractions, as 16% would be read as 0.16.
   * False if there is none.
   */
  pointAtPercent() {
    return [...this.#parts.values()].some(({ field, control }) =>
      field.kind === "number" && control.value.includes("%") && field.values.some((value) => Math.abs(Number(value)) > 1)
      && this.pointAt(field.name, `Type the number without “%”. It is usually ${usualRange(field.values)}.`));
  }

  /**
   * Puts in the form each number that was not typed as it was read, and says so.
   * @param {Row} row as the server read it
   */
  respell(row) {
    const notes = [];
    for (const [name, { field, control }] of this.#parts) {
      const [text, value] = [control.value.trim(), row[name]];
      if (field.kind !== "number" || typeof value !== "number") continue;
      // Trailing zeros are harmless, unless the point could be a thousands mark.
      if (readNumber(text) === value && !/^-?[1-9]\d{0,2}\.\d\d0$/.test(text)) continue;
      control.value = String(value);
      notes.push(`${name}: “${text}” was read as ${value.toLocaleString("en", { maximumFractionDigits: 20 })}.`);
    }
    return notes;
  }

  focus() {
    [...this.#parts.values()][0]?.control.focus();
  }

  clearProblems() {
    for (const { control, problem } of this.#parts.values()) {
      control.removeAttribute("aria-invalid");
      problem.hidden = true;
    }
  }

  /**
   * Puts a message under a field. False if there is no such field.
   * @param {string | null} name
   * @param {string} message
   */
  pointAt(name, message) {
    const found = this.#parts.get(name ?? "");
    if (!found) return false;
    Object.assign(found.problem, { hidden: false, textContent: `${name}: ${message}` });
    found.control.setAttribute("aria-invalid", "true");
    found.control.focus();
    found.control.scrollIntoView({ block: "center" });
    return true;
  }
}

/** @param {Cell[]} values */
function usualRange(values) {
  return values.length > 1 ? `${number(values[0])} to ${number(values.at(-1))}` : "";
}

/**
 * @param {Field} field
 * @returns {Control}
 */
function controlFor({ kind, values }) {
  if (kind === "text") return element("textarea", { rows: 3 });
  if ((kind === "category" || kind === "boolean") && values.length) {
    return element("select", {}, ...options(["", ...values.map(written)]));
  }
  // A phone's keypad for decimals may have no minus sign.
  const keypad = kind === "number" && !values.some((value) => Number(value) < 0);
  const placeholder = kind === "date" ? "YYYY-MM-DD" : kind === "time" ? "HH:MM" : kind === "number" ? usualRange(values) : "";
  return element("input", { inputMode: keypad ? "decimal" : "text", placeholder });
}
