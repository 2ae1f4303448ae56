// Shows one of the page's views at a time. The address names it, so Back and Forward work.

import { part } from "./dom.js";

/** @type {Map<string, () => unknown>} */
const refreshers = new Map();
let current = "";

/**
 * Offers a view in the menu.
 * @param {string} name
 * @param {() => unknown} refresh what to do whenever it is shown
 */
export function addView(name, refresh = () => {}) {
  refreshers.set(name, refresh);
  part(`to-${name}`).hidden = false;
}

/** @param {string} name */
export function showView(name) {
  if (name === current) return;
  current = name;
  for (const other of refreshers.keys()) {
    part(`${other}-view`).hidden = other !== name;
    part(`to-${other}`).setAttribute("aria-current", other === name ? "page" : "false");
  }
  if (location.hash !== `#${name}`) history[location.hash ? "pushState" : "replaceState"](null, "", `#${name}`);
  refreshers.get(name)?.();
}

/** @param {string} first the view for an address that names none */
export function followAddress(first) {
  const follow = () => showView(refreshers.has(location.hash.slice(1)) ? location.hash.slice(1) : first);
  addEventListener("hashchange", follow);
  follow();
}
