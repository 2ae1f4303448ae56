// Bars and dot plots.

import { element } from "./dom.js";

const DOTS = 50;
export const LEVELS = Array.from({ length: DOTS }, (_, i) => (2 * i + 1) / (2 * DOTS));

/**
 * A bar from zero for each name and value.
 * @param {[string, number][]} entries
 * @param {(value: number) => string} format
 * @param {string} [marked] the name to stress
 * @param {number} top the least that the scale reaches
 */
export function bars(entries, format, marked, top = 0) {
  const values = entries.map(([, value]) => value);
  const low = Math.min(0, ...values);
  const span = Math.max(top, ...values) - low || 1;
  const rows = entries.map(([name, value]) => {
    const bar = element("i", { className: value < 0 ? "negative" : "" });
    bar.style.marginLeft = `${(100 * (Math.min(value, 0) - low)) / span}%`;
    bar.style.width = `${(100 * Math.abs(value)) / span}%`;
    return element("tr", { className: name === marked ? "marked" : "" },
      element("th", { scope: "row" }, name), element("td", {}, bar),
      element("td", { className: "number" }, format(value)));
  });
  return element("table", { className: "bars" }, element("tbody", {}, ...rows));
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * A quantile dot plot, which shows densities and point masses alike.
 * @param {number[]} quantiles
 * @param {number} chosen gets a line, unless it is NaN
 * @param {string} label
 */
export function dots(quantiles, chosen, label) {
  const [width, margin, bins] = [360, 26, 28];
  const known = [...quantiles, chosen].filter(Number.isFinite);
  const low = Math.min(...known);
  const span = Math.max(...known) - low || 1;
  const step = (width - 2 * margin) / bins;
  const across = (/** @type {number} */ value) => margin + ((value - low) / span) * bins * step;
  const stacks = new Array(bins + 1).fill(0);
  const placed = quantiles.filter(Number.isFinite).map((value) => {
    const bin = Math.round(((value - low) / span) * bins);
    return [margin + bin * step, stacks[bin]++];
  });
  const rise = Math.min(step, 150 / Math.max(...stacks));
  const floor = rise * Math.max(...stacks) + step;
  const figure = shape("svg", { viewBox: `0 0 ${width} ${floor + 22}`, role: "img", "aria-label": label },
    shape("line", { x1: 0, x2: width, y1: floor, y2: floor }),
    ...placed.map(([cx, level]) => shape("circle", { cx, cy: floor - step / 2 - level * rise, r: 0.44 * step })));
  const power = 10 ** Math.floor(Math.log10(span / 5));
  const gap = power * ([1, 2, 5].find((multiple) => span / (multiple * power) <= 5) ?? 10);
  for (let tick = 0; tick <= 5; tick++) {
    const value = (Math.ceil(low / gap) + tick) * gap;
    const text = value.toLocaleString("en", { maximumSignificantDigits: 10 });
    if (value <= low + span) figure.append(shape("text", { x: across(value), y: floor + 16 }, text));
  }
  if (Number.isFinite(chosen)) {
    figure.append(shape("line", { class: "chosen", x1: across(chosen), x2: across(chosen), y1: 0, y2: floor }));
  }
  return figure;
}
