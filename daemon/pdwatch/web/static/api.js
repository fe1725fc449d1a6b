// What the page knows, and how it asks for more.

import { forgetToken, token } from "./session.js";

const RETRY_S = 1.5;

export const state = {
  words: null,
  /** The service's last answer. While `stale` gives a cause, it is out of date. */
  plant: null,
  stale: null,
  /** Set by main.js: draws the page again. */
  redraw: () => {},
};

class Refusal extends Error {
  constructor(status, cause) {
    super(`${cause[0].toUpperCase()}${cause.slice(1)}${/[.?]$/.test(cause) ? "" : "."}`);
    this.status = status;
  }
}

export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return `/api/${path}${given.length ? "?" : ""}${new URLSearchParams(given)}`;
}

export async function request(url, { timeoutS = 20, ...options } = {}) {
  const answer = await fetch(url, { ...options, signal: AbortSignal.timeout(1000 * timeoutS) }).catch(() => {
    throw new Refusal(0, "the dashboard's server does not answer");
  });
  if (answer.ok) return answer;
  const body = await answer.json().catch(() => ({ error: `the server answered ${answer.status}` }));
  throw new Refusal(answer.status, body.error);
}

export const get = async (path, query, options) => (await request(address(path, query), options)).json();

export async function change(path, fields, method = "POST") {
  const headers = { Authorization: `Bearer ${token()}`, "Content-Type": "application/json" };
  try {
    return await (await request(address(path), { method, headers, body: JSON.stringify(fields) })).json();
  } catch (error) {
    if (error.status === 401) forgetToken();
    throw error;
  }
}

/** An answer that a view keeps. It is asked for again when its query changes, or after `everyS`. */
export class Resource {
  value = null;
  error = null;
  #url = null;
  #askedMs = 0;
  #busy = false;

  want(path, query, everyS = Infinity) {
    const url = address(path, query);
    const ageS = (performance.now() - this.#askedMs) / 1000;
    if (this.#busy || (url === this.#url && ageS < (this.error ? RETRY_S : everyS))) return;
    this.#busy = true;
    this.#url = url;
    this.#askedMs = performance.now();
    get(path, query)
      .then((value) => Object.assign(this, { value, error: null }))
      .catch((error) => (this.error = error))
      .finally(() => {
        this.#busy = false;
        state.redraw();
      });
  }

  expire() {
    this.#url = null;
  }
}
