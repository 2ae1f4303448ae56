// Enters many outcomes from a file.

import { items, options, part, select } from "./dom.js";
import { Latest, call, reporting } from "./server.js";
import { atLine, columnFor, onFile } from "./upload.js";
import { counted, forThePage, readNumber, written } from "./words.js";

const LINES_SHOWN = 5;
const NAMES_OF_DECISIONS = ["id", "key", "reference"];

/**
 * @param {Model} model
 * @param {() => unknown} onSaved
 */
export function offerOutcomeFiles(model, onSaved) {
  const latest = new Latest();
  /** @type {Upload | null} */
  let upload = null;

  onFile("outcomes", part("outcomes-part"), async (file, reading) => {
    part("outcomes-columns").hidden = true;
    part("outcomes-state").textContent = "";
    const { columns, rows, notes } = (upload = await latest.only(call("read", file, { ...reading, cases: "false" })));
    const named = (/** @type {string[]} */ ...names) => names.map((name) => columnFor(columns, name)).find(Boolean) ?? "";
    for (const id of ["outcomes-name", "outcomes-value"]) select(id).replaceChildren(...options(["", ...columns]));
    select("outcomes-name").value = named("decision_id", "reference", ...model.kept);
    select("outcomes-by").value = named("decision_id") ? "id" : "reference";
    select("outcomes-value").value = named("outcome", model.target);
    part("outcomes-notes").replaceChildren(...items(notes.map(forThePage)));
    part("outcomes-state").textContent = `${file.name} has ${counted(rows.length, "row")}. Nothing is saved yet.`;
    part("outcomes-columns").hidden = false;
  });

  part("outcomes-columns").addEventListener("submit", reporting("outcomes-problem", async () => {
    if (!upload) return;
    const { rows: typed, written: cells, lines, columns } = upload;
    const [name, by, value] = ["name", "by", "value"].map((role) => select(`outcomes-${role}`).value);
    // An empty cell is no news, and must not clear an outcome that was entered before.
    const known = [...typed.keys()].filter((at) => typed[at][value] !== null && written(cells[at][value]).trim());
    if (!known.length) throw new Error(`The column “${value}” is empty.`);
    const facts = [...model.outcome_fields, ...model.kept].flatMap((fact) => columnFor(columns, fact) ?? [])
      .filter((fact) => ![name, ...NAMES_OF_DECISIONS].includes(fact));
    const rows = known.map((at) => {
      const naming = written(cells[at][name]).trim();
      return {
        ...Object.fromEntries(facts.map((fact) => [fact, typed[at][fact]])),
        [by]: by === "id" ? readNumber(naming) : naming,
        outcome: (model.classes ? cells : typed)[at][value],
      };
    });
    const { unmatched = [] } = await call("outcomes", { rows, partial: true }).catch((error) => {
      throw atLine(error, known.map((at) => lines[at]), { [by]: name, outcome: value });
    });
    const empty = typed.length - known.length;
    part("outcomes-state").textContent = `Saved ${counted(known.length - unmatched.length, "outcome")}.${empty ? ` ${counted(empty, "row")} had none.` : ""}`;
    part("outcomes-columns").hidden = true;
    onSaved();
    if (!unmatched.length) return;
    const first = unmatched.slice(0, LINES_SHOWN).map(({ row, problem }) => `Line ${lines[known[row]]}, ${name}: ${problem}`);
    throw new Error(`${counted(unmatched.length, "row")} could not be saved. ${first.join(" ")}${unmatched.length > first.length ? " …" : ""}`);
  }));
}
