// A forecaster's order list, for the stock that the server was given.

import { input, items, part } from "./dom.js";
import { Listing, searcher } from "./listing.js";
import { Latest, call, download, reporting } from "./server.js";
import { counted, forThePage, number, percent } from "./words.js";

/** @type {Record<string, string>} */
const FIGURES = { quantity: "Order", expected_demand: "Expected demand", safety_stock: "Safety stock" };

/** Gives the function that refreshes the list. */
export function offerOrders() {
  const [listing, latest] = [new Listing(part("orders-rows")), new Latest()];
  let holds = searcher([]);
  const filter = () => listing.filter((row) => holds(row, input("orders-search").value));
  part("orders-search").addEventListener("input", filter);
  for (const format of ["csv", "xlsx"]) {
    const save = () => download(`orders.${format}`, "orders", undefined, { format });
    part(`orders-${format}`).addEventListener("click", reporting("orders-problem", save));
  }

  return reporting("orders-problem", async () => {
    const { rows, columns: series, notes, verdict } = await latest.only(call("orders"));
    const cells = (/** @type {string} */ name) => rows.map((row) => row[name]);
    const remarks = cells("status").map((status) => (status === "ok" ? "" : status));
    const ordered = cells("quantity").map(Number).filter((quantity) => quantity > 0);
    const units = ordered.reduce((sum, quantity) => sum + quantity, 0);
    part("orders-gist").textContent = `Order ${number(units)} in all, for ${number(ordered.length)} of ${counted(rows.length, "line")}.`;
    part("orders-notes").replaceChildren(...items(notes.map(forThePage)));
    part("orders-verdict").replaceChildren(...items(verdict));
    holds = searcher(rows);
    const risk = (/** @type {number} */ row) => new Text(rows[row].p_stockout === null ? "" : percent(Number(rows[row].p_stockout)));
    listing.show([
      ...series.map((name) => ({ name, cells: cells(name) })),
      ...(remarks.some(Boolean) ? [{ name: "Second look", cells: remarks }] : []),
      ...Object.entries(FIGURES).map(([name, title]) => ({ name: title, cells: cells(name), figure: true })),
      { name: "Chance of running out", cells: cells("p_stockout"), figure: true, draw: risk },
    ]);
  });
}
