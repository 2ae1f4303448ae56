// Figures and messages as the page prints and reads them.

/** @type {Record<string, string>} */
const SETTINGS = {
  "--sheet": "Sheet",
  "--decimal": "Decimal mark",
  "--date-format": "Date format",
  "--skip": "Lines above the header",
  "--encoding": "Encoding",
  "--separator": "Separator",
};
const ADVICE_FOR_PROGRAMS = /\s--[a-z]|\bin Python\b/;
const PRINTED_NUMBER = /^-?(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?$/;
const SMALL = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const LARGE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/** @param {Cell | undefined} value */
export function number(value) {
  if (typeof value !== "number") return written(value);
  return (Math.abs(value) < 100 ? SMALL : LARGE).format(value);
}

/** @param {number} share */
export function percent(share) {
  if (share > 0 && share < 0.0005) return "< 0.1%";
  return share < 1 && share >= 0.9995 ? "> 99.9%" : `${(100 * share).toFixed(1)}%`;
}

/**
 * A cell in full, as a field holds it.
 * @param {Cell | undefined} value
 */
export function written(value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  return String(value ?? "").replace(/^(\d{4}-\d\d-\d\d) 00:00:00$/, "$1");
}

/**
 * A number in the page's own spelling, such as 1,050. Other text is left for the server to read.
 * @param {string} text
 */
export function readNumber(text) {
  return PRINTED_NUMBER.test(text) ? Number(text.replaceAll(",", "")) : text || null;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${LARGE.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string | number} time */
export function when(time) {
  return new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
}

/** @param {Answer} answer */
export const choiceOf = (answer) => answer.action ?? answer.quantity ?? null;

/** @param {Answer} answer */
export const choiceText = (answer) => ("action" in answer ? String(answer.action) : number(answer.quantity));

/**
 * The library's message for someone with no command line: its flags become the page's settings.
 * @param {string} message
 */
export function forThePage(message) {
  const [problem, ...rest] = message.split(/(?<=\.) (?=[A-Z])/);
  const settings = Object.keys(SETTINGS).filter((flag) => message.includes(` ${flag}`));
  const names = settings.map((flag) => `“${SETTINGS[flag]}”`).join(" or ");
  const advice = names ? [`You can set ${names} under “How to read the file”.`] : [];
  return [problem, ...rest.filter((sentence) => !ADVICE_FOR_PROGRAMS.test(sentence)), ...advice].join(" ");
}
