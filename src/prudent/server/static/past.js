// Past decisions: finding them, settling or overruling them, and entering how they ended.

import { belief, cautions, costBars, gist, reasons } from "./answer.js";
import { element, input, items, options, part, remark, reveal, select, table } from "./dom.js";
import { Latest, call, fill, reporting } from "./server.js";
import { number, readNumber, when, written } from "./words.js";

const TYPING_PAUSE_MS = 200;

export class PastView {
  #latest = new Latest();
  /** @type {Entry[]} */
  #entries = [];
  /** @type {Entry | null} */
  #open = null;
  #typing = 0;

  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.refresh = reporting("past-problem", () => this.#find([]));
    this.done = model.actions.length ? select("done-action") : input("done-quantity");
    this.outcome = model.classes ? select("outcome-class") : input("outcome-number");
    for (const control of [this.done, this.outcome]) control.closest("div")?.removeAttribute("hidden");
    select("done-action").append(...options(model.actions));
    select("outcome-class").append(...options(["", ...(model.classes ?? [])]));
    select("past-action").append(...options(model.actions));
    part("past-action-part").hidden = !model.actions.length;
    part("running-part").hidden = !model.censored;
    for (const label of document.querySelectorAll(".outcome-name")) {
      label.textContent = model.survived ? `${model.target} reached` : model.target;
    }
    part("queues").append(...Object.keys(model.limits).map((action) =>
      element("button", { className: "plain", onclick: reporting("past-problem", () => this.#workThrough(action)) }, `Work through “${action}”`)));
    part("past-filters").addEventListener("input", () => {
      clearTimeout(this.#typing);
      this.#typing = setTimeout(this.refresh, TYPING_PAUSE_MS);
    });
    part("past-filters").addEventListener("submit", this.refresh);
    part("past-more").addEventListener("click", reporting("past-problem", () => this.#more()));
    part("review").addEventListener("submit", reporting("review-problem", () => this.#saveReview()));
    part("outcome").addEventListener("submit", reporting("outcome-problem", () => this.#saveOutcome()));
  }

  /** @param {Entry[]} earlier the entries that are listed already */
  async #find(earlier) {
    const filters = {
      search: input("past-search").value,
      action: select("past-action").value || null,
      state: select("past-state").value,
    };
    const { rows, more } = await this.#latest.only(call("find", { ...filters, before: earlier.at(-1)?.id }));
    this.#entries = [...earlier, ...rows];
    part("past-more").hidden = !more;
    this.#list();
  }

  async #more() {
    const first = this.#entries.length;
    await this.#find(this.#entries);
    part("past-rows").querySelectorAll("button")[first]?.focus();
  }

  /** @param {string} action */
  async #workThrough(action) {
    input("past-search").value = "";
    select("past-action").value = action;
    select("past-state").value = "unreviewed";
    await this.#find([]);
    if (this.#entries.length) this.#show(this.#entries[0]);
  }

  #list() {
    const rows = this.#entries.map((entry) => [
      element("button", { className: "plain", ariaLabel: `Open decision ${entry.id}`, onclick: () => this.#show(entry) }, String(entry.id)),
      element("span", { className: "cell" }, entry.reference ?? ""),
      number(entry.advised),
      entry.reviewed ? number(entry.done) : "",
      outcomeText(entry),
    ]);
    const marked = this.#entries.findIndex(({ id }) => id === this.#open?.id);
    const header = ["No.", "Reference", "Advised", "Done", "Outcome"];
    part("past-rows").replaceChildren(rows.length ? table(header, rows, header.length, marked) : remark("No decision matches."));
  }

  /** @param {Entry} entry */
  #show(entry) {
    const { model } = this;
    this.#open = entry;
    this.#list();
    part("entry-title").textContent = `Decision ${entry.id}${entry.reference ? `: ${entry.reference}` : ""}`;
    part("entry-gist").textContent = `The advice on ${when(entry.time)} was “${number(entry.advised)}”. ${gist(entry.answer)}`;
    part("entry-notes").replaceChildren(...items(cautions(entry.answer)));
    this.done.value = String(entry.done);
    input("note").value = entry.note ?? "";
    part("review-hint").textContent = Object.hasOwn(model.limits, entry.advised)
      ? `If “${entry.advised}” was carried out, leave it chosen and put what came of it in the note. Another action counts as done in its place.` : "";
    this.outcome.value = String(entry.outcome ?? "");
    input("running").checked = entry.censored;
    for (const id of ["review-problem", "outcome-problem"]) part(id).hidden = true;
    for (const id of ["review-state", "outcome-state"]) part(id).textContent = "";
    const fields = Object.entries(entry.fields).map(([name, value]) => [name, written(trimmed(value)) || "not known"]);
    part("entry-details").replaceChildren(
      element("h3", {}, "The case"), table(["Field", "Value"], fields, 2),
      element("h3", {}, `The chances for ${model.target}`), ...belief(model, entry.answer), ...costBars(model, entry.answer));
    fill(part("entry-reasons"), async () => {
      const { content, meanings } = await reasons({ id: entry.id });
      if (this.#open === entry) part("entry-notes").replaceChildren(...items(cautions(entry.answer, meanings)));
      return content;
    });
    reveal("entry");
  }

  /** @param {Entry} entry */
  async #reload(entry) {
    Object.assign(entry, (await call("find", { id: entry.id })).rows[0]);
    this.#entries = this.#entries.map((each) => (each.id === entry.id ? entry : each));
    this.#list();
  }

  async #saveReview() {
    const entry = this.#open;
    if (!entry) return;
    const done = this.model.actions.length ? this.done.value : readNumber(this.done.value.trim());
    await call("reviews", { rows: [{ id: entry.id, done, note: input("note").value }] });
    const saved = `Decision ${entry.id} is saved as “${number(done)}”.`;
    await (select("past-state").value === "unreviewed" ? this.#find([]) : this.#reload(entry));
    if (this.#open !== entry) return;
    if (select("past-state").value !== "unreviewed") {
      part("review-state").textContent = saved;
      return;
    }
    const next = this.#entries.find(({ id }) => id < entry.id) ?? this.#entries[0];
    if (next) this.#show(next);
    part("review-state").textContent = `${saved} ${next ? "This is the next." : "No more are waiting."}`;
  }

  async #saveOutcome() {
    const entry = this.#open;
    if (!entry) return;
    const text = this.outcome.value.trim();
    const outcome = this.model.classes ? text || null : readNumber(text);
    const censored = this.model.censored ? input("running").checked : undefined;
    await call("outcomes", { rows: [{ id: entry.id, outcome, censored }] });
    await this.#reload(entry);
    if (this.#open === entry) part("outcome-state").textContent = text ? "The outcome is saved." : "The outcome is cleared.";
  }
}

/**
 * Summaries of related tables have more digits than anyone could read.
 * @param {Cell} value
 */
function trimmed(value) {
  return typeof value === "number" && /\.\d{10}/.test(String(value)) ? Number(value.toPrecision(7)) : value;
}

/** @param {Entry} entry */
function outcomeText({ outcome, censored }) {
  return outcome === null ? "" : `${outcome}${censored ? " so far" : ""}`;
}
