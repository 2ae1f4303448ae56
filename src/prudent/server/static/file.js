// A file of cases: listed as `prudent decide` would decide it, downloaded, and recorded as listed.

import { element, input, items, offer, options, part, reveal, select } from "./dom.js";
import { Listing, searcher } from "./listing.js";
import { Latest, Refusal, call, download, messageOf, reporting } from "./server.js";
import { atLine, columnFor, onFile } from "./upload.js";
import { showView } from "./views.js";
import { choiceOf, choiceText, counted, forThePage, number, written } from "./words.js";

const IDENTIFYING_COLUMNS = 3;
const LONGEST_REFERENCE = 255;

/**
 * `cases` are the rows with only the fields that the server reads or keeps. `apart` has the
 * decisions of rows that were edited and recorded by themselves. `repeated` is a column of references
 * that the user has been told are not all new.
 * @typedef {{file: File, reading: Record<string, string>, upload: Upload, cases: Row[],
 *   listed: Decided, identifying: string[], holds: ReturnType<typeof searcher>,
 *   apart: Map<number, number>, recorded: string, recording?: boolean, repeated?: string}} Batch
 */

export class FileView {
  #latest = new Latest();
  #listing = new Listing(part("batch-rows"));
  /** @type {Batch | null} */
  #batch = null;

  /**
   * @param {Model} model
   * @param {(row: FileRow) => void} openRow
   */
  constructor(model, openRow) {
    this.model = model;
    this.openRow = openRow;
    select("batch-action").append(...options(model.actions));
    part("batch-action-part").hidden = !model.actions.length;
    onFile("file", part("file-view"), (file, reading) => this.#read(file, reading));
    part("batch-filters").addEventListener("input", () => this.#filter());
    part("record-file").addEventListener("click", reporting("batch-problem", () => this.#record()));
    for (const format of ["csv", "xlsx"]) {
      part(`download-${format}`).addEventListener("click", reporting("batch-problem", () => this.#download(format)));
    }
  }

  /**
   * @param {File} file
   * @param {Record<string, string>} reading
   */
  async #read(file, reading) {
    this.#batch = null;
    part("batch").hidden = part("batch-problem").hidden = true;
    part("file-state").textContent = `Reading ${file.name}…`;
    const loading = this.#load(file, reading).catch((/** @type {Error} */ error) => error);
    const batch = await this.#latest.only(loading);
    part("file-state").textContent = "";
    if (batch instanceof Error) throw batch;
    this.#batch = batch;
    const others = this.#otherColumns(batch.upload);
    select("batch-reference").replaceChildren(new Option("The file's name and line", ""), ...options(others));
    // Only a field that the server was told to keep is logged without being asked for here.
    const { rows } = batch.upload;
    const naming = others.filter((name) => columnFor(this.model.kept, name) && distinct(rows, name) > rows.length / 2);
    select("batch-reference").value = naming[0] ?? "";
    input("batch-search").value = select("batch-action").value = "";
    this.#listing.reset();
    this.#list(batch);
    reveal("batch");
  }

  /**
   * @param {File} file
   * @param {Record<string, string>} reading
   * @returns {Promise<Batch>}
   */
  async #load(file, reading) {
    const upload = await call("read", file, reading);
    const names = [...this.model.fields.map(({ name }) => name), ...this.model.kept];
    const present = names.flatMap((name) => [columnFor(upload.columns, name)].flatMap((found) => (found ? [[name, found]] : [])));
    const cases = upload.rows.map((row) => Object.fromEntries(present.map(([name, found]) => [name, row[found]])));
    const listed = await decideTogether(cases, upload, []);
    const ids = listed.rows.flatMap(({ id }) => id ?? []);
    const recorded = ids.length ? `This file was recorded earlier, as decisions ${ids[0]} to ${ids.at(-1)}. The list shows the advice given then.` : "";
    const others = this.#otherColumns(upload).toSorted((a, b) => distinct(upload.rows, b) - distinct(upload.rows, a));
    const identifying = (others.length ? others : present.map(([, found]) => found)).slice(0, IDENTIFYING_COLUMNS);
    return { file, reading, upload, cases, listed, identifying, holds: searcher(upload.rows), apart: new Map(), recorded };
  }

  /** @param {Upload} upload */
  #otherColumns({ columns }) {
    const read = [this.model.target, ...this.model.fields.map(({ name }) => name)];
    return columns.filter((name) => !columnFor(read, name));
  }

  /** @param {Batch} batch */
  #list(batch) {
    const { upload, listed: { rows: answers }, apart } = batch;
    const mix = this.model.actions
      .map((action) => ({ action, count: answers.filter((answer) => choiceText(answer) === action).length }))
      .filter(({ count }) => count)
      .map(({ action, count }) => `${number(count)} ${action}`);
    const cost = answers.reduce((sum, answer) => sum + answer.expected_cost, 0) / answers.length;
    part("batch-title").textContent = batch.file.name;
    part("batch-gist").textContent = `${counted(answers.length, "case")}${mix.length ? `: ${mix.join(", ")}` : ""}. `
      + `The expected cost is ${number(cost)} a case.`;
    const notes = [...upload.notes, ...batch.listed.notes].map(forThePage);
    part("batch-notes").replaceChildren(...items([...new Set(notes), ...this.#limitNotes(batch)]));
    const earlier = answers.some(({ id }) => id);
    const remarks = answers.map(({ status, id }, row) => {
      if (apart.has(row)) return `edited, and recorded as decision ${apart.get(row)}`;
      if (earlier && !id) return "not recorded with this file";
      return status === "ok" ? "" : status;
    });
    const opener = (/** @type {number} */ row) => element("button", {
      id: `line-${row}`, className: "plain", ariaLabel: `Open line ${upload.lines[row]}`, onclick: () => this.#open(batch, row),
    }, String(upload.lines[row]));
    const choices = { name: "Choice", cells: answers.map(choiceOf), figure: !this.model.actions.length };
    const [first, ...rest] = batch.identifying.map((name) => ({ name, cells: upload.rows.map((row) => row[name]) }));
    const second = remarks.some(Boolean) ? [{ name: "Second look", cells: remarks }] : [];
    // The choice comes early, so that a phone shows it without scrolling.
    const middle = choices.figure ? [first, ...rest, ...second, choices] : [first, choices, ...rest, ...second];
    this.#listing.show([
      { name: "Line", cells: upload.lines, draw: opener },
      ...middle,
      { name: "Expected cost", cells: answers.map((answer) => answer.expected_cost), figure: true },
    ]);
    this.#showState();
  }

  /** @param {Batch} batch */
  #limitNotes({ listed, recorded }) {
    if (recorded) return [];
    if (listed.groups) return [`The limits hold for each ${this.model.per}, and this file has ${number(listed.groups.length)}.`];
    return Object.entries(listed.slots ?? {})
      .filter(([action]) => listed.prices?.[action] !== 0)
      .map(([action, most]) => `The limit on “${action}” leaves room for ${counted(most, "case")} of this file.`);
  }

  #showState() {
    const batch = this.#batch;
    if (!batch) return;
    offer("record-file", !batch.recorded && !batch.recording && batch.apart.size < batch.cases.length);
    select("batch-reference").disabled = Boolean(batch.recorded);
    part("batch-state").textContent = batch.recording ? "Recording…" : batch.recorded || "The file is not recorded yet.";
  }

  #filter() {
    const batch = this.#batch;
    const [text, action] = [input("batch-search").value, select("batch-action").value];
    if (batch) this.#listing.filter((row) => (!action || choiceText(batch.listed.rows[row]) === action) && batch.holds(row, text));
  }

  /**
   * @param {Batch} batch
   * @param {number} row
   */
  #open(batch, row) {
    const { upload, listed, apart } = batch;
    const others = batch.identifying.filter((name) => this.#otherColumns(upload).includes(name));
    this.openRow({
      title: `Line ${upload.lines[row]} of ${batch.file.name}`,
      identity: others.map((name) => `${name} ${written(upload.rows[row][name])}`).join(", "),
      reference: referenceOf(batch, row),
      row: batch.cases[row],
      answer: listed.rows[row],
      prices: listed.prices ?? listed.groups?.find(({ rows }) => rows.includes(row))?.prices,
      state: () => {
        if (apart.has(row)) return `An edited copy of this line is decision ${apart.get(row)}.`;
        return batch.recorded ? "Its file is recorded." : "As it is listed, this case is recorded with its file.";
      },
      onRecorded: (id) => {
        apart.set(row, id);
        if (this.#batch === batch) this.#list(batch);
      },
      back: () => {
        showView("file");
        document.getElementById(`line-${row}`)?.focus();
      },
    });
  }

  /** @param {string} format */
  async #download(format) {
    if (!this.#batch) return;
    const { file, reading, listed } = this.#batch;
    const name = `${file.name.replace(/\.[^.]*$/, "")}-decided.${format}`;
    const shown = new Blob([JSON.stringify(listed.rows.map(choiceOf))]);
    await download(name, "results", new Blob([shown, file]), { ...reading, format, shown: String(shown.size) });
  }

  async #record() {
    const batch = this.#batch;
    if (!batch) return;
    const { cases, upload, listed } = batch;
    const skip = [...batch.apart.keys()];
    const references = cases.map((_, row) => referenceOf(batch, row));
    const column = select("batch-reference").value;
    batch.recording = true;
    this.#showState();
    try {
      const shown = listed.rows.map(choiceOf);
      const body = { rows: cases, key: upload.key, as_file: true, skip, references, shown };
      const { rows } = await call("decide", { ...body, new_references: batch.repeated !== column });
      const where = this.model.logged ? "" : " The server keeps no log.";
      batch.recorded = `Recorded ${counted(rows.length, "case")}, as decisions ${rows[0].id} to ${rows.at(-1)?.id}.${where}`;
    } catch (error) {
      if (error instanceof Refusal && error.option === "references") {
        batch.repeated = column;
        throw new Error(`${messageOf(atLine(error, upload.lines))} Take such rows out of the file, or record it again to keep them all.`);
      }
      if (!(error instanceof Refusal && error.status === 409)) throw atLine(error, upload.lines);
      batch.listed = await decideTogether(cases, upload, skip);
      if (this.#batch === batch) this.#list(batch);
      throw new Error(`${error.message} Check the new list, and record it again.`);
    } finally {
      batch.recording = false;
      this.#showState();
    }
  }
}

/**
 * @param {Row[]} rows
 * @param {Upload} upload
 * @param {number[]} skip
 */
function decideTogether(rows, upload, skip) {
  return call("decide", { rows, what_if: true, as_file: true, skip, key: upload.key }).catch((error) => {
    throw atLine(error, upload.lines);
  });
}

/**
 * @param {Batch} batch
 * @param {number} row
 */
function referenceOf({ file, upload }, row) {
  const column = select("batch-reference").value;
  const own = column && written(upload.rows[row][column]).trim();
  return (own || `${file.name}, line ${upload.lines[row]}`).slice(-LONGEST_REFERENCE);
}

/**
 * @param {Row[]} rows
 * @param {string} name
 */
function distinct(rows, name) {
  return new Set(rows.map((row) => row[name])).size;
}
