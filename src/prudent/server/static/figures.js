// Tables and charts. Users' text enters the page only as text nodes.

const DOTS = 50;
export const LEVELS = Array.from({ length: DOTS }, (_, i) => (2 * i + 1) / (2 * DOTS));

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const items = (lines) => lines.map((line) => element("li", {}, line));
export const remark = (text) => element("p", { className: "muted" }, text);

export function number(value) {
  if (typeof value !== "number") return String(value ?? "");
  const digits = Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 };
  return value.toLocaleString("en", digits);
}

export function percent(share) {
  if (share > 0 && share < 0.0005) return "< 0.1%";
  return share < 1 && share >= 0.9995 ? "> 99.9%" : `${(100 * share).toFixed(1)}%`;
}

/** The first `words` columns are text, and the rest numbers. */
export function table(header, rows, words, marked = -1) {
  const style = (place) => (place < words ? "" : "number");
  const head = header.map((name, at) => element("th", { scope: "col", className: style(at) }, name));
  const body = rows.map((cells, row) =>
    element("tr", { className: row === marked ? "marked" : "" },
      ...cells.map((cell, at) => element("td", { className: style(at) }, cell))));
  return element("table", {}, element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...body));
}

/** A bar from zero for each [name, value]. */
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

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** A quantile dot plot, which shows densities and point masses alike. `chosen` gets a line. */
export function dots(quantiles, chosen, label) {
  const [width, margin, bins] = [360, 26, 28];
  const known = [...quantiles, chosen].filter(Number.isFinite);
  const low = Math.min(...known);
  const span = Math.max(...known) - low || 1;
  const step = (width - 2 * margin) / bins;
  const across = (value) => margin + ((value - low) / span) * bins * step;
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
  const gap = power * [1, 2, 5, 10].find((multiple) => span / (multiple * power) <= 5);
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
