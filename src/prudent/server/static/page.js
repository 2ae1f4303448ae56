// The form, and the calls that fill the page. All but "Record" are what-ifs, which take no slot.

import { LEVELS, bars, dots, element, items, number, percent, remark, table } from "./figures.js";

const MOST_BARS = 10;
const MOST_VALUES = 20;
const ROWS_AT_A_TIME = 50;
// For a model that keeps no typical values, these multiples of the case's own are tried.
const MULTIPLES = [0, 0.25, 0.5, 0.75, 1.25, 1.5, 2];

const part = (id) => document.getElementById(id);
const inputs = new Map();
let model, token, shown;
// The other fields of a row from a file, such as its identifier, which are recorded with it.
let extras = {};

async function call(route, body) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const sent = body && { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body) };
  const response = await fetch(route, { headers, ...sent }).catch(() => {
    throw new Error("The server does not answer. Check that it is still running.");
  });
  const reply = await response.json().catch(() => ({}));
  if (response.ok) return reply;
  const [{ msg, loc }] = reply.detail ?? [{ msg: `The server failed (${response.status}).`, loc: [] }];
  throw Object.assign(new Error(msg), { status: response.status, field: loc?.[3] });
}

/** An event handler that shows what went wrong, if anything does. */
const handler = (work) => async (event) => {
  event?.preventDefault();
  part("problem").hidden = true;
  try {
    await work(event);
  } catch (error) {
    Object.assign(part("problem"), { hidden: false, textContent: error.message });
  }
};

/** Fills a part with what `make` gives, unless the part was asked for again meanwhile. */
async function fill(id, make) {
  const place = part(id);
  const turn = (place.turn = Symbol());
  place.replaceChildren(remark("Working…"));
  const content = await make().catch((error) => [remark(error.message)]);
  if (place.turn === turn) place.replaceChildren(...content);
}

async function open() {
  try {
    model = await call("model");
  } catch (error) {
    if (error.status !== 401) throw error;
    part("sign-in").hidden = false;
    part("token").focus();
    if (token) throw new Error("That is not the server's token.");
    return;
  }
  part("sign-in").hidden = true;
  document.querySelector("main").hidden = false;
  document.title = part("title").textContent = `${model.target}: predict and decide`;
  part("stated").replaceChildren(...items(model.costs));
  part("fields").replaceChildren(...model.fields.map(control));
  const varied = model.fields.filter((field) => field.kind !== "text");
  part("vary").replaceChildren(...varied.map((field) => new Option(field.name, field.name)));
  part("vary").addEventListener("input", () => (part("vary").picked = true));
  showState(model);
}

function showState({ decided, limits }) {
  const used = Object.entries(limits).map(([action, limit]) =>
    ` Given “${action}”: ${number(limit.used)}${limit.price ? `; a slot is now worth ${number(limit.price)}` : ""}.`);
  part("state").textContent = `Decisions so far: ${number(decided)}.${used.join("")}`;
}

function control(field, place) {
  const listed = ["category", "boolean"].includes(field.kind) && field.values.length > 0;
  const tag = listed ? "select" : field.kind === "text" ? "textarea" : "input";
  const input = element(tag, { id: `field-${place}`, autocomplete: "off" });
  if (listed) input.append(new Option("", ""), ...field.values.map((value) => new Option(value, value)));
  if (field.kind === "date") input.placeholder = "2024-12-31";
  setValue(input, field.optional ? null : field.example);
  input.addEventListener("input", () => (extras = {}));
  inputs.set(field.name, input);
  const label = element("label", { htmlFor: input.id }, field.name + (field.optional ? " (can be tested)" : ""));
  return element("div", { className: field.kind === "text" ? "wide" : "" }, label, input);
}

function setValue(input, value) {
  const text = written(value);
  // A file's row may hold a category that the model never saw.
  if (input.options && ![...input.options].some((option) => option.value === text)) input.append(new Option(text, text));
  input.value = text;
}

const written = (value) => String(value ?? "").replace(/^(\d{4}-\d\d-\d\d) 00:00:00$/, "$1");
const choiceOf = (answer) => (model.actions.length ? String(answer.action) : number(answer.quantity));

/** The form as a row. A test that was not taken is left out, as from a file that lacks it. */
function filledIn() {
  const given = model.fields.filter(({ name, optional }) => !optional || inputs.get(name).value.trim());
  return Object.fromEntries(given.map(({ name, kind }) => {
    const text = inputs.get(name).value.trim();
    const numeric = kind === "number" && /^-?\d+(\.\d+)?$/.test(text);
    return [name, numeric ? Number(text) : text || null];
  }));
}

async function decideCase() {
  const row = { ...extras, ...filledIn() };
  for (const input of inputs.values()) input.removeAttribute("aria-invalid");
  const options = model.classes ? {} : { quantiles: LEVELS };
  const reply = await call("decide", { rows: [row], what_if: true, ...options }).catch((error) => {
    part("answer").hidden = true;
    inputs.get(error.field)?.setAttribute("aria-invalid", "true");
    inputs.get(error.field)?.focus();
    throw new Error(error.message.replace(", row 0", ""));
  });
  const key = `page-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
  shown = { row, key, answer: reply.rows[0] };
  part("record").ariaDisabled = "false";
  part("recorded").textContent = "Until then this is a what-if, which takes no slot.";
  showChoice(reply);
  showBelief(shown.answer);
  part("answer").hidden = false;
  part("answer").focus();
  await showReasons({ rows: [row] });
  await showOtherValues();
}

function showChoice({ rows: [answer], notes }) {
  part("choice").textContent = model.actions.length ? choiceOf(answer) : `Choose ${choiceOf(answer)}`;
  const gist = [`The expected cost is ${number(answer.expected_cost)}.`];
  if (answer.margin < 0) {
    gist.push(`“${answer.runner_up}” would cost ${number(-answer.margin)} less, but is limited, and no slot can be spared.`);
  } else if (answer.runner_up != null) {
    gist.push(`The next best, “${answer.runner_up}”, costs ${number(answer.margin)} more.`);
  }
  if (answer.next_test) gist.push(`Test ${answer.next_test} first: it should save ${number(answer.test_value)}.`);
  part("gist").textContent = gist.join(" ");
  const flag = answer.status === "ok" ? [] : [`This case deserves a second look: ${answer.status}.`];
  part("notes").replaceChildren(...items([...flag, ...notes]));
  part("costs-part").hidden = !model.actions.length;
  const costs = model.actions.map((action) => [action, answer[`cost_${action}`]]);
  part("costs").replaceChildren(bars(largest(costs, (cost) => -cost), number, choiceOf(answer)));
}

const largest = (entries, size) => [...entries].sort((a, b) => size(b[1]) - size(a[1])).slice(0, MOST_BARS);
const chances = (answer) => largest(model.classes.map((label) => [label, answer[`p_${label}`]]), (p) => p);

function showBelief(answer) {
  part("belief-title").textContent = `The distribution of ${model.target}`;
  if (model.classes) {
    part("belief").replaceChildren(bars(chances(answer), percent, String(answer.prediction), 1));
    return;
  }
  const words = `The mean is ${number(answer.mean)}, with a 90% chance of ${number(answer.lower)} to ${number(answer.upper)}.`;
  const legend = `Each dot is a 2% chance${model.actions.length ? "" : ", and the line is the choice"}.`;
  const quantiles = LEVELS.map((level) => answer[`q_${level}`]);
  part("belief").replaceChildren(dots(quantiles, answer.quantity, words), remark(`${words} ${legend}`));
}

function showReasons(body) {
  return fill("reasons", async () => {
    const { rows: [why] } = await call("explain", body);
    const contributions = largest(Object.entries(why.contributions), Math.abs);
    const offered = [...part("vary").options].map((option) => option.value);
    const first = contributions.find(([name]) => offered.includes(name));
    if (first && !part("vary").picked) part("vary").value = first[0];
    const signed = (value) => (value > 0 ? "+" : "") + number(value);
    return [
      element("p", {}, why.summary), element("ul", {}, ...items(why.reasons)),
      bars(contributions, signed), remark(`Each column's contribution to ${why.explains}.`),
    ];
  });
}

function showOtherValues() {
  const { row, answer } = shown;
  const field = model.fields.find(({ name }) => name === part("vary").value);
  return fill("other", async () => {
    if (!field) return [remark("Edit the case, and show its decision again.")];
    const own = row[field.name] ?? null;
    const multiples = typeof own === "number" ? MULTIPLES.map((m) => Number((m * own).toPrecision(6))) : [];
    const others = (field.values.length ? field.values : multiples).slice(0, MOST_VALUES);
    const values = [own, ...others.filter((value) => written(value) !== written(own))];
    if (field.kind === "number") values.sort((a, b) => a - b);
    // One request each, or the variants would compete for the same slots.
    const replies = await Promise.allSettled(values.map((value) =>
      call("decide", { rows: [{ ...row, [field.name]: value }], what_if: true })));
    const likeliest = model.classes && chances(answer)[0][0];
    const cells = replies.map(({ value: reply, reason }, at) => {
      const [name, other] = [written(values[at]) || "not known", reply?.rows[0]];
      if (!other) return [name, reason.message, "", ""];
      const belief = model.classes ? percent(other[`p_${likeliest}`]) : number(other.mean);
      return [name, choiceOf(other), number(other.expected_cost), belief];
    });
    const header = [field.name, "Choice", "Expected cost", model.classes ? `Chance of ${likeliest}` : "Mean"];
    return [table(header, cells, 2, values.indexOf(own))];
  });
}

async function record() {
  const { row, key, answer } = shown;
  const reply = await call("decide", { rows: [row], key });
  const [decided] = reply.rows;
  if (shown.key === key) {
    const changed = choiceOf(decided) !== choiceOf(answer);
    part("record").ariaDisabled = "true";
    part("recorded").textContent = `Decision ${decided.id} ${model.logged ? "is in the log" : "is counted"}.`
      + (changed ? " Slots have changed since the what-if, and so has the action." : "");
    showChoice(reply);
    if (changed) showReasons({ id: decided.id });
  }
  showState(await call("model"));
}

async function decideFile(file) {
  if (!file) return;
  part("batch").hidden = true;
  const { rows, notes } = await call("read", file);
  const answers = (await call("decide", { rows, what_if: true })).rows;
  const counts = new Map();
  for (const { action } of model.actions.length ? answers : []) counts.set(action, (counts.get(action) ?? 0) + 1);
  const mix = [...counts].map(([action, count]) => `${action} ${number(count)}`).join(", ");
  const cost = answers.reduce((sum, answer) => sum + answer.expected_cost, 0) / answers.length;
  part("batch-title").textContent = file.name;
  part("batch-gist").textContent = `Rows: ${number(rows.length)}${mix && ` (${mix})`}. The expected cost is `
    + `${number(cost)} a row. Nothing is recorded. Choose a row to see it as a case on its own.`;
  part("batch-notes").replaceChildren(...items(notes));
  const line = (answer, at) => [
    element("button", { className: "plain", ariaLabel: `Row ${at + 1}`, onclick: handler(() => openRow(rows[at])) }, at + 1),
    choiceOf(answer), answer.status, number(answer.expected_cost),
  ];
  const list = (count) => {
    part("batch-rows").replaceChildren(table(["Row", "Choice", "Status", "Expected cost"], answers.slice(0, count).map(line), 3));
    part("more").hidden = count >= answers.length;
    part("more").onclick = () => {
      list(count + ROWS_AT_A_TIME);
      part("batch-rows").querySelectorAll("button")[count].focus();
    };
  };
  list(ROWS_AT_A_TIME);
  part("answer").hidden = true;
  part("batch").hidden = false;
  part("batch").focus();
}

function openRow(row) {
  extras = Object.fromEntries(Object.entries(row).filter(([name]) => !inputs.has(name)));
  for (const [name, input] of inputs) setValue(input, row[name]);
  return decideCase();
}

part("sign-in").addEventListener("submit", handler(() => {
  token = part("token").value.trim();
  return open();
}));
part("case").addEventListener("submit", handler(decideCase));
part("vary").addEventListener("change", handler(showOtherValues));
part("record").addEventListener("click", handler(record));
part("file").addEventListener("change", handler(({ target }) => decideFile(target.files[0]).finally(() => (target.value = ""))));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", handler((event) => decideFile(event.dataTransfer.files[0])));
handler(open)();
