// How it is going: the limits, the mix of actions, the costs and drift, all from the log.

import { element, items, paragraph, part, remark, table } from "./dom.js";
import { call, fill } from "./server.js";
import { counted, forThePage, number, percent, when } from "./words.js";

export function showOverview() {
  fill(part("overview"), async () => {
    const midnight = new Date().setHours(0, 0, 0, 0) / 1000;
    const found = await call("overview", undefined, { today: String(midnight) });
    const window = found.recent < found.decided ? ` The figures below are for the latest ${number(found.recent)}.` : "";
    const total = `${counted(found.today, "decision")} today, and ${number(found.decided)} in all.${window}`;
    return [paragraph(total), ...limits(found), ...mix(found), ...costs(found)];
  });
  fill(part("drift"), async () => {
    const { drifted, sentences } = await call("drift");
    return [element("ul", { className: drifted ? "notes" : "" }, ...items(sentences.map(forThePage)))];
  });
}

/** @param {Overview} found */
function limits({ limits, per, group, groups, period_ends: ends }) {
  /** @type {(label: string | null, each: Record<string, Limit>) => string[]} */
  const inWords = (label, each) => Object.entries(each).map(([action, limit]) =>
    `${label ? `For the ${per} ${label}: ` : ""}${limitInWords(action, limit, ends)}`);
  const own = per && !group ? [] : inWords(group, limits);
  const others = Object.entries(groups).flatMap(([label, each]) => inWords(label, each));
  // With limits by day, the other groups are mostly days that are over.
  const rest = own.length && others.length
    ? [element("details", {}, element("summary", {}, `Other ${per}s`), ...others.toReversed().map(paragraph))]
    : others.map(paragraph);
  return own.length + others.length ? [element("h3", {}, "The limits"), ...own.map(paragraph), ...rest] : [];
}

/**
 * @param {string} action
 * @param {Limit} limit
 * @param {number | null} ends
 */
function limitInWords(action, limit, ends) {
  const parts = [];
  if (limit.max_count !== null) {
    const span = ends === null ? "" : ` in the period that ends on ${when(1000 * ends)}`;
    parts.push(`“${action}” has used ${number(limit.used_in_period)} of its ${counted(limit.max_count, "place")}${span}.`);
  }
  if (limit.max_share !== null) {
    parts.push(`“${action}” has taken ${number(limit.used)} of ${counted(limit.rows, "case")}, and may never be above ${percent(limit.max_share)} of those so far.`);
  }
  if (limit.full) parts.push("There is no room for the next case.");
  else if (limit.price > 0) parts.push(`The next case gets it only if that saves more than ${number(limit.price)}.`);
  return parts.join(" ");
}

/** @param {Overview} found */
function mix({ actions, overruled }) {
  const changed = remark(`People changed the advice in ${counted(overruled, "case")}.`);
  if (!actions.length) return [changed];
  const rows = actions.map((each) =>
    [each.action, ...[each.advised_today, each.done_today, each.advised, each.done].map(number)]);
  const header = ["Action", "Advised today", "Done today", "Advised in all", "Done in all"];
  return [element("h3", {}, "The mix of actions"), table(header, rows, 1), changed];
}

/** @param {Overview} found */
function costs({ costs: { rows, realised, expected, notes }, recent }) {
  const title = element("h3", {}, "Realised against expected cost");
  const remarks = notes.map((note) => remark(forThePage(note)));
  if (!realised) return [title, ...(notes.length ? remarks : [paragraph("No outcome has been entered yet.")])];
  const interval = realised.lower === null || realised.upper === null
    ? "They are too few to say whether that differs by more than chance."
    : `Allowing for chance, the cost of such cases is between ${number(realised.lower)} and ${number(realised.upper)} (95% interval).`;
  const words = `The ${counted(rows, "case")} with an outcome cost ${number(realised.value)}${rows > 1 ? " each" : ""}, where ${number(expected)} was expected.`;
  const partial = rows < recent ? [remark("Cases with no outcome are left out. If bad news comes sooner than good, these figures lean that way.")] : [];
  return [title, paragraph(`${words} ${interval}`), ...partial, ...remarks];
}
