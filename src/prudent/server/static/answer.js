// The parts of an answer: the choice, the chances, the costs, the reasons and other values.

import { element, items, paragraph, remark, table } from "./dom.js";
import { LEVELS, bars, dots } from "./figures.js";
import { call } from "./server.js";
import { choiceText, number, percent, written } from "./words.js";

const MOST_BARS = 10;
const MOST_VALUES = 20;
// For a model that keeps no typical values, these multiples of the case's own are tried.
const MULTIPLES = [0.25, 0.5, 0.75, 1.25, 1.5, 2];

/**
 * @param {[string, number][]} entries
 * @param {(value: number) => number} size
 */
const largest = (entries, size) => entries.toSorted((a, b) => size(b[1]) - size(a[1])).slice(0, MOST_BARS);

/**
 * @param {string[]} classes
 * @param {Answer} answer
 */
const chances = (classes, answer) => largest(classes.map((label) => [label, answer[`p_${label}`]]), (p) => p);

/** @param {Answer} answer */
export function gist({ expected_cost: cost, margin, runner_up: other, next_test: test, test_value: value }) {
  const sentences = [cost < 0 ? `The expected gain is ${number(-cost)}.` : `The expected cost is ${number(cost)}.`];
  if (other != null && margin != null) {
    sentences.push(margin < 0
      ? `“${other}” would cost ${number(-margin)} less, but it is limited and there is no room for this case.`
      : `The next best, “${other}”, costs ${number(margin)} more.`);
  }
  if (test) sentences.push(`Test ${test} first: it should save ${number(value)}.`);
  return sentences.join(" ");
}

/**
 * Why a case deserves a second look, if it does.
 * @param {Answer} answer
 * @param {string[]} meanings what its status means, which comes with the reasons
 */
export function cautions({ status }, meanings = []) {
  return status === "ok" ? [] : [[`This case deserves a second look: ${status}.`, ...meanings].join(" ")];
}

/**
 * @param {Model} model
 * @param {Answer} answer
 */
export function costBars(model, answer) {
  if (!model.actions.length) return [];
  const costs = largest(model.actions.map((action) => [action, answer[`cost_${action}`]]), (cost) => -cost);
  return [element("h3", {}, "Each action's expected cost"), bars(costs, number, choiceText(answer))];
}

/**
 * @param {Model} model
 * @param {Answer} answer for a number, it is drawn if it has the quantiles at `LEVELS`
 */
export function belief(model, answer) {
  if (model.classes) return [bars(chances(model.classes, answer), percent, String(answer.prediction), 1)];
  // The mean of a lifetime rests on a tail that was never seen.
  const centre = model.censored ? `The median is ${number(answer.median)}` : `The mean is ${number(answer.mean)}`;
  const words = `${centre}, with a 90% chance of ${number(answer.lower)} to ${number(answer.upper)}.`;
  if (!(`q_${LEVELS[0]}` in answer)) return [paragraph(words)];
  const legend = `Each dot is a 2% chance${model.actions.length ? "" : ", and the line is the choice"}.`;
  const quantiles = LEVELS.map((level) => answer[`q_${level}`]);
  return [dots(quantiles, answer.quantity ?? NaN, words), remark(`${words} ${legend}`)];
}

/**
 * The reasons, and the fields in order of how much they count.
 * @param {object} body of a request to explain one case
 */
export async function reasons(body) {
  const { rows: [why] } = await call("explain", body);
  const contributions = largest(Object.entries(why.contributions), Math.abs);
  const signed = (/** @type {number} */ value) => (value > 0 ? "+" : "") + number(value);
  const content = [
    paragraph(why.summary),
    element("ul", {}, ...items(why.reasons)),
    bars(contributions, signed),
    remark(`Each bar is a field's part in ${why.explains}.`),
    ...(why.changed ? [remark(why.changed)] : []),
  ];
  return { content, meanings: why.meanings, fields: contributions.map(([name]) => name) };
}

/**
 * The case with other values in one field. All are decided at the prices that the answer had,
 * so the table agrees with it whatever has been recorded since.
 * @param {Model} model
 * @param {Field} field
 * @param {{row: Row, answer: Answer, prices?: Prices}} shown
 */
export async function otherValues(model, field, { row, answer, prices }) {
  const own = row[field.name] ?? null;
  const multiples = typeof own === "number" ? MULTIPLES.map((m) => Number((m * own).toPrecision(6))) : [];
  const tried = (field.values.length ? field.values : multiples).slice(0, MOST_VALUES);
  const others = [...new Set(tried)].filter((value) => written(value) !== written(own));
  if (!others.length) return [remark("There are no other values to try.")];
  const rows = others.map((value) => ({ ...row, [field.name]: value }));
  // A forecaster would take rows of one series and day as parts of one plan.
  const requests = model.forecaster ? rows.map((each) => [each]) : [rows];
  const replies = await Promise.all(requests.map((some) => call("decide", { rows: some, what_if: true, prices })));
  const answers = replies.flatMap((reply) => reply.rows);
  const cases = [{ value: own, answer }, ...others.map((value, at) => ({ value, answer: answers[at] }))];
  if (field.kind === "number") cases.sort((a, b) => Number(a.value) - Number(b.value));
  const likeliest = model.classes && chances(model.classes, answer)[0][0];
  const centre = model.censored ? "median" : "mean";
  const cells = cases.map(({ value, answer: other }) => [
    written(value) || "not known",
    choiceText(other),
    number(other.expected_cost),
    likeliest ? percent(other[`p_${likeliest}`]) : number(other[centre]),
  ]);
  const last = likeliest ? `Chance of ${likeliest}` : `${model.censored ? "Median" : "Mean"} ${model.target}`;
  return [table([field.name, "Choice", "Expected cost", last], cells, 2, cases.findIndex((each) => each.answer === answer))];
}
