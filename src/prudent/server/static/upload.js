// Choosing a file, and the settings that say how to read it.

import { element, input, part } from "./dom.js";
import { Refusal, reporting } from "./server.js";

/**
 * Calls `read` whenever a file is chosen or dropped on the view, or a setting is changed.
 * @param {string} name that of the file's input; its `-reading` and `-problem` parts are beside it
 * @param {HTMLElement} view
 * @param {(file: File, reading: Record<string, string>) => Promise<void>} read
 */
export function onFile(name, view, read) {
  const template = part("reading");
  const settings = element("form", {}, template instanceof HTMLTemplateElement ? template.content.cloneNode(true) : "");
  part(`${name}-reading`).append(settings);
  /** @type {File | undefined} */
  let chosen;

  const again = reporting(`${name}-problem`, () => {
    const given = [...new FormData(settings)].filter(([, value]) => value !== "");
    return chosen && read(chosen, Object.fromEntries(given.map(([key, value]) => [key, String(value)])));
  });

  /** @param {File | undefined} file */
  async function choose(file) {
    if (!file) return;
    // A copy, so that what is downloaded later is what was read, even if the file is saved again.
    chosen = new File([await file.arrayBuffer()], file.name);
    input(name).value = "";
    await again();
  }

  settings.addEventListener("change", again);
  settings.addEventListener("submit", again);
  input(name).addEventListener("change", () => choose(input(name).files?.[0]));
  view.addEventListener("drop", (event) => choose(event.dataTransfer?.files[0]));
}

/**
 * The error with the file's own line, and the field, in front.
 * @param {unknown} error
 * @param {number[]} lines of the rows that were sent
 * @param {Record<string, string>} columns the file's names for the fields, where they differ
 */
export function atLine(error, lines, columns = {}) {
  if (!(error instanceof Refusal) || error.row === null) return error;
  const field = error.field ? `, ${Object.hasOwn(columns, error.field) ? columns[error.field] : error.field}` : "";
  return new Error(`Line ${lines[error.row]}${field}: ${error.message}`);
}

/**
 * The file's column of this name, whatever its letter case.
 * @param {string[]} columns
 * @param {string} name
 */
export function columnFor(columns, name) {
  return columns.find((each) => each === name) ?? columns.find((each) => each.toLowerCase() === name.toLowerCase());
}
