// Calls to the daemon. The secret goes in a header and never in a cookie, which other ports' pages would share.

const SECRET = "taskward-secret";
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 5000;

/** The daemon has answered, and said no. */
export class Refusal extends Error {
  /**
   * @param {Response} response
   * @param {string} message
   */
  constructor(response, message) {
    super(message);
    this.status = response.status;
    /** Only the `listen` port asks for the daemon's own token. */
    this.wantsToken = response.headers.has("www-authenticate");
  }
}

function secret() {
  return sessionStorage.getItem(SECRET) ?? localStorage.getItem(SECRET);
}

export function hasSecret() {
  return secret() !== null;
}

/**
 * @param {string} path
 * @param {RequestInit} options
 */
async function call(path, options) {
  const response = await fetch(`api/${path}`, { ...options, headers: { authorization: `Bearer ${secret() ?? ""}` } });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw new Refusal(response, body?.error?.message ?? `the daemon answered ${response.status}`);
}

/**
 * @param {string} path
 * @param {object} body
 */
export async function post(path, body = {}) {
  return (await call(path, { method: "POST", body: JSON.stringify(body) })).json();
}

/**
 * @param {string} path
 * @param {AbortSignal | null} signal
 */
export async function get(path, signal = null) {
  return (await call(path, { signal })).json();
}

/**
 * @param {string} id
 * @param {Record<string, string | number>} query
 * @param {AbortController} visit
 * @returns {Promise<import("./wire.js").Output>}
 */
export function readOutput(id, query, { signal }) {
  const fields = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
  return get(`tasks/${id}/output?${fields}`, signal);
}

/** @param {unknown} error What a call to the daemon threw. */
export function explain(error) {
  return error instanceof Refusal ? error.message : "the daemon did not answer";
}

/**
 * Trades a link's code for a key, which all tabs share.
 * @param {string} code
 */
export async function signIn(code) {
  localStorage.setItem(SECRET, (await post("sign-in", { code })).key);
}

/**
 * The token can start any command, so it lasts only as long as this tab.
 * @param {string} token
 */
export function useToken(token) {
  sessionStorage.setItem(SECRET, token);
}

/** @param {Response} response */
async function* jsonLines(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let begun = "";
  for (let piece = await reader?.read(); piece?.value !== undefined; piece = await reader?.read()) {
    const parts = piece.value.split("\n");
    const rest = parts.pop();
    for (const part of parts) {
      yield JSON.parse(begun + part);
      begun = "";
    }
    begun += rest;
  }
}

/**
 * @template Frame
 * @typedef {object} Listener
 * @property {(frame: Frame, isFirst: boolean) => void} frame `isFirst` is true again after each reconnection.
 * @property {() => void} lost Another try will follow.
 * @property {(refusal: Refusal) => void} refused No other try will.
 */

/**
 * Reads a stream, and opens it again whenever it breaks, until the function that this returns is called.
 *
 * A hidden tab lets its streams go. That lets the daemon rest, and a browser has only six connections for all tabs.
 * @template Frame
 * @param {() => string} path Called for each try.
 * @param {Listener<Frame>} listener
 * @returns {() => void}
 */
export function follow(path, listener) {
  let attempt = new AbortController();
  let pause = FIRST_PAUSE_MS;

  async function connect() {
    attempt.abort();
    if (document.hidden) return;
    attempt = new AbortController();
    const { signal } = attempt;
    try {
      let isFirst = true;
      for await (const frame of jsonLines(await call(path(), { signal }))) {
        if (signal.aborted) return;
        listener.frame(frame, isFirst);
        if (!isFirst) pause = FIRST_PAUSE_MS;
        isFirst = false;
      }
    } catch (error) {
      if (error instanceof Refusal && error.status < 500 && !signal.aborted) {
        stop();
        listener.refused(error);
      }
    }
    if (signal.aborted) return;
    listener.lost();
    setTimeout(() => signal.aborted || connect(), pause);
    pause = Math.min(2 * pause, LONGEST_PAUSE_MS);
  }

  function stop() {
    attempt.abort();
    document.removeEventListener("visibilitychange", connect);
  }

  document.addEventListener("visibilitychange", connect);
  connect();
  return stop;
}
