// Calls to the server, and what the page does while it waits and when they fail.

import { element, part, remark } from "./dom.js";
import { forThePage } from "./words.js";

let token = "";
let waiting = 0;

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{problem?: string, msg: string, loc?: (string | number)[]}} detail
   */
  constructor(status, { problem, msg, loc = [] }) {
    const text = forThePage(problem ?? msg);
    super(text.charAt(0).toUpperCase() + text.slice(1));
    this.status = status;
    this.option = loc[1] ?? null;
    this.row = typeof loc[2] === "number" ? loc[2] : null;
    this.field = typeof loc[3] === "string" ? loc[3] : null;
  }
}

/** @param {string} given */
export function useToken(given) {
  token = given;
}

/**
 * @param {string} route
 * @param {object | undefined} body
 * @param {Record<string, string>} query
 */
async function send(route, body, query) {
  /** @type {RequestInit} */
  const request = { headers: token ? { Authorization: `Bearer ${token}` } : {} };
  if (body) Object.assign(request, { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body) });
  part("waiting").hidden = ++waiting === 0;
  try {
    const response = await fetch(`${route}?${new URLSearchParams(query)}`, request).catch(() => {
      throw new Error("The server does not answer. Check that it is still running.");
    });
    if (response.ok) return await response.blob();
    const reply = await response.json().catch(() => ({}));
    throw new Refusal(response.status, reply.detail?.[0] ?? { msg: `The server failed (${response.status}).` });
  } finally {
    part("waiting").hidden = --waiting === 0;
  }
}

/**
 * @template {keyof Replies} Route
 * @param {Route} route
 * @param {object} [body]
 * @param {Record<string, string>} query
 * @returns {Promise<Replies[Route]>}
 */
export async function call(route, body, query = {}) {
  return JSON.parse(await (await send(route, body, query)).text());
}

/**
 * Saves a route's reply as a file.
 * @param {string} name
 * @param {string} route
 * @param {Blob | undefined} body
 * @param {Record<string, string>} query
 */
export async function download(name, route, body, query) {
  const href = URL.createObjectURL(await send(route, body, query));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Thrown in place of a reply that a later request has made pointless. */
class Overtaken extends Error {}

/** Makes sure that a slow reply never replaces a newer one. */
export class Latest {
  #turn = 0;

  cancel() {
    this.#turn++;
  }

  /**
   * @template Reply
   * @param {Promise<Reply>} reply
   */
  async only(reply) {
    const turn = ++this.#turn;
    await reply.catch(() => {});
    if (turn !== this.#turn) throw new Overtaken();
    return reply;
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * An event handler that shows what went wrong, if anything does, in the element with this id.
 * @param {string} id
 * @param {(event?: Event) => unknown} work
 */
export function reporting(id, work) {
  /** @param {Event} [event] */
  return async (event) => {
    event?.preventDefault();
    if (event?.currentTarget instanceof Element && event.currentTarget.getAttribute("aria-disabled") === "true") return;
    part(id).hidden = true;
    try {
      await work(event);
    } catch (error) {
      if (error instanceof Overtaken) return;
      Object.assign(part(id), { hidden: false, textContent: messageOf(error) });
      part(id).scrollIntoView({ block: "nearest" });
    }
  };
}

/** @type {WeakMap<HTMLElement, symbol>} */
const turns = new WeakMap();

/**
 * Fills a place with what `make` gives, unless it was asked for again meanwhile.
 * @param {HTMLElement} place
 * @param {() => Promise<Node[]>} make
 */
export async function fill(place, make) {
  const turn = Symbol();
  turns.set(place, turn);
  place.replaceChildren(remark("Working…"));
  const content = await make().catch((error) => [remark(messageOf(error))]);
  if (turns.get(place) === turn) place.replaceChildren(...content);
}
