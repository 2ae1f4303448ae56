// One case: typed in, or opened from a file. What is on the screen is what gets recorded.

import { belief, cautions, costBars, gist, otherValues, reasons } from "./answer.js";
import { input, items, offer, options, part, remark, reveal, select } from "./dom.js";
import { LEVELS } from "./figures.js";
import { CaseForm } from "./form.js";
import { Latest, Refusal, call, fill, reporting } from "./server.js";
import { showView } from "./views.js";
import { choiceOf, choiceText, forThePage } from "./words.js";

/**
 * An answer on the screen. `typed` is the form as it stood, and `key` names its recording.
 * @typedef {{row: Row, typed: string, answer: Answer, prices?: Prices, notes: string[],
 *   key: string, id?: number, reference?: string, listed?: boolean, recording?: boolean}} Shown
 */

export class CaseView {
  #latest = new Latest();
  /** @type {Shown | null} */
  #shown = null;
  /** @type {(FileRow & {listed: Shown}) | null} */
  #origin = null;
  /** What has been sent for recording since “New case”, by the form's content. @type {Map<string, Shown>} */
  #sent = new Map();
  /** A reference that the record has already, once the user has been told. */
  #repeated = "";
  #pending = false;
  #variedByHand = false;

  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.form = new CaseForm(part("fields"), model.fields);
    // Another group has other places free, so the answer's prices would not hold for it.
    const varied = model.fields.filter(({ kind, name }) => kind !== "text" && name !== model.per);
    select("vary").append(...options(varied.map(({ name }) => name)));
    part("case").addEventListener("submit", reporting("case-problem", () => this.#decide()));
    part("case").addEventListener("input", () => this.#showState());
    part("record").addEventListener("click", reporting("record-problem", () => this.#record()));
    part("clear").addEventListener("click", () => this.#start({}));
    part("example").addEventListener("click", () => this.#startExample());
    part("back").addEventListener("click", () => this.#origin?.back());
    part("vary").addEventListener("change", () => {
      this.#variedByHand = true;
      this.#showOtherValues();
    });
  }

  /** @param {FileRow} origin */
  open(origin) {
    showView("case");
    this.#start(origin.row);
    input("reference").value = origin.reference;
    const { row, answer, prices, reference } = origin;
    const listed = { row, answer, prices, reference, typed: this.#typed(), notes: [], key: newKey(), listed: true };
    this.#origin = { ...origin, listed };
    part("origin-words").textContent = [origin.title, origin.identity].filter(Boolean).join(": ");
    part("origin").hidden = false;
    this.#show(listed);
  }

  /** @param {Row} row */
  #start(row) {
    this.#latest.cancel();
    this.#sent.clear();
    this.#repeated = "";
    this.#shown = this.#origin = null;
    this.#pending = false;
    this.form.write(row);
    input("reference").value = "";
    for (const id of ["answer", "origin", "example-note", "case-problem"]) part(id).hidden = true;
    this.#showState();
    this.form.focus();
  }

  #startExample() {
    const given = this.model.fields.filter(({ optional }) => !optional);
    this.#start(Object.fromEntries(given.map(({ name, example }) => [name, example])));
    part("example-note").hidden = false;
  }

  #typed() {
    return JSON.stringify(this.form.read());
  }

  async #decide() {
    const typed = this.#typed();
    this.form.clearProblems();
    if (this.form.pointAtPercent()) return;
    const sent = this.#sent.get(typed);
    const settled = sent?.id ? sent : this.#origin?.listed.typed === typed && this.#origin.listed;
    if (settled) {
      this.#latest.cancel();
      this.#pending = false;
      return this.#show(settled);
    }
    // A file's row keeps its other fields, such as its identifier.
    const kept = Object.entries(this.#origin?.row ?? {}).filter(([name]) => this.model.kept.includes(name));
    const row = { ...Object.fromEntries(kept), ...this.form.read() };
    const quantiles = this.model.classes ? undefined : LEVELS;
    this.#pending = true;
    this.#showState();
    const asked = call("decide", { rows: [row], what_if: true, quantiles }).catch((/** @type {Error} */ e) => e);
    const reply = await this.#latest.only(asked);
    this.#pending = false;
    if (reply instanceof Error) {
      this.#shown = null;
      part("answer").hidden = true;
      this.#showState();
      if (reply instanceof Refusal && this.form.pointAt(reply.field, reply.message)) return;
      throw reply;
    }
    const { rows: [answer], read = [row], prices, notes } = reply;
    const respelt = typed === this.#typed() ? this.form.respell(read[0]) : [];
    const now = respelt.length ? this.#typed() : typed;
    // A recording whose reply was lost keeps its key, so that it cannot be logged again.
    const earlier = this.#sent.get(now);
    if (earlier?.id) return this.#show(earlier);
    this.#show({ row: read[0], typed: now, answer, prices, notes: [...respelt, ...notes], key: earlier?.key ?? newKey() });
  }

  /** @param {Shown} shown */
  async #show(shown) {
    const { model } = this;
    const { row, answer, prices } = (this.#shown = shown);
    part("choice").textContent = model.actions.length ? choiceText(answer) : `Choose ${choiceText(answer)}`;
    part("gist").textContent = gist(answer);
    const showNotes = (/** @type {string[]} */ meanings) =>
      part("notes").replaceChildren(...items([...cautions(answer, meanings), ...shown.notes.map(forThePage)]));
    showNotes([]);
    part("record-problem").hidden = true;
    part("belief-title").textContent = `The chances for ${model.target}`;
    part("costs").replaceChildren(...costBars(model, answer));
    this.#showState();
    reveal("answer");
    fill(part("belief"), async () => {
      if (model.classes || !shown.listed) return belief(model, answer);
      return belief(model, (await call("decide", { rows: [row], what_if: true, prices, quantiles: LEVELS })).rows[0]);
    });
    if (this.#variedByHand) this.#showOtherValues();
    else fill(part("other"), async () => [remark("Working…")]);
    await fill(part("reasons"), async () => {
      const { content, meanings, fields } = await reasons({ rows: [row], shown: [choiceOf(answer)] });
      if (this.#shown === shown) showNotes(meanings);
      const weightiest = fields.find((name) => [...select("vary").options].some(({ value }) => value === name));
      if (weightiest && !this.#variedByHand && this.#shown === shown) select("vary").value = weightiest;
      return content;
    });
    if (this.#shown === shown && !this.#variedByHand) this.#showOtherValues();
  }

  #showOtherValues() {
    const shown = this.#shown;
    const field = this.model.fields.find(({ name }) => name === select("vary").value);
    fill(part("other"), async () => (shown && field ? otherValues(this.model, field, shown) : []));
  }

  /** Says whether the answer is that of the form, and offers to record it only then. */
  #showState() {
    const shown = this.#shown;
    const stale = shown !== null && shown.typed !== this.#typed();
    part("case-state").textContent = this.#pending ? "Working…" : "";
    part("answer").classList.toggle("stale", stale || this.#pending);
    part("stale").hidden = !stale || this.#pending;
    offer("record", !!shown && !stale && !this.#pending && !shown.id && !shown.listed && !shown.recording);
    // The reference is part of what was recorded, or is listed.
    const fixed = !stale && shown?.reference !== undefined;
    Object.assign(input("reference"), { readOnly: fixed }, fixed && { value: shown.reference });
    if (!shown) return;
    let words = "Nothing is recorded until then.";
    if (shown.id) words = `This is decision ${shown.id}${this.model.logged ? " in the log" : ". The server keeps no log"}.`;
    else if (shown.recording) words = "Recording…";
    else if (shown.listed) words = this.#origin?.state() ?? "";
    part("recorded").textContent = words;
  }

  async #record() {
    const [shown, origin] = [this.#shown, this.#origin];
    if (!shown) return;
    const reference = input("reference").value.trim() || null;
    shown.recording = true;
    this.#showState();
    try {
      this.#sent.set(shown.typed, shown);
      const body = { rows: [shown.row], key: shown.key, references: [reference], shown: [choiceOf(shown.answer)] };
      shown.id = (await call("decide", { ...body, new_references: reference !== this.#repeated })).rows[0].id;
      shown.reference = reference ?? "";
      this.#repeated = "";
      if (shown.id) origin?.onRecorded(shown.id);
    } catch (error) {
      if (error instanceof Refusal && error.status === 409 && this.#shown === shown) await this.#decide();
      if (!(error instanceof Refusal && error.option === "references")) throw error;
      this.#repeated = reference ?? "";
      throw new Error(`${error.message} Change the reference, or record again to add a second decision for it.`);
    } finally {
      shown.recording = false;
      this.#showState();
    }
  }
}

function newKey() {
  return `page-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
}
