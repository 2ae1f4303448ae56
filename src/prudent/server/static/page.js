// Signs in, and puts the views together.

import { CaseView } from "./case.js";
import { input, items, part } from "./dom.js";
import { FileView } from "./file.js";
import { offerOrders } from "./orders.js";
import { offerOutcomeFiles } from "./outcomes.js";
import { showOverview } from "./overview.js";
import { PastView } from "./past.js";
import { Latest, Refusal, call, reporting, useToken } from "./server.js";
import { addView, followAddress } from "./views.js";

const signingIn = new Latest();

async function open() {
  const token = input("token").value.trim();
  useToken(token);
  try {
    build(await signingIn.only(call("model")));
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 401)) throw error;
    part("sign-in").hidden = false;
    part("token").focus();
    if (token) throw new Error("That is not the server's token.");
  }
}

/** @param {Model} model */
function build(model) {
  part("sign-in").hidden = true;
  part("desk").hidden = part("menu").hidden = false;
  document.title = part("title").textContent = `${model.target}: predict and decide`;
  part("stated").replaceChildren(...items(model.costs));
  const cases = new CaseView(model);
  new FileView(model, (row) => cases.open(row));
  addView("case");
  addView("file");
  if (model.logged) {
    const past = new PastView(model);
    offerOutcomeFiles(model, past.refresh);
    addView("past", past.refresh);
  }
  addView("overview", showOverview);
  if (model.orders) addView("orders", offerOrders());
  followAddress(model.orders ? "orders" : "case");
}

// A file that is dropped outside its place must not replace the page.
for (const name of ["dragover", "drop"]) document.addEventListener(name, (event) => event.preventDefault());
// The second click of a double click would land on what the first has brought up, unseen.
document.addEventListener("click", (event) => {
  if (event.detail < 2 || !(event.target instanceof Element && event.target.matches("button:not(.plain, .sort)"))) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
part("sign-in").addEventListener("submit", reporting("problem", open));
reporting("problem", open)();
