// The public API, with the credentials of whoever has signed in.

import {redraw} from './dom.js';
import {parseExactly} from './json.js';

/** After this long with no answer, the hub counts as lost. */
const PATIENCE = 15_000;
const RETRY = 1000;

/** Has one of the API's codes, or 'lost' if there was no answer. */
export class ApiError extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }

  get passing() { return this.code === 'lost' || this.code === 'unavailable'; }
}

/** @param {unknown} error */
export const asApiError = error => error instanceof ApiError ? error : new ApiError('lost', 'the hub does not answer');

/** Credentials last as long as the tab, and travel only in the Authorization header. */
export const session = {
  get authorization() { return sessionStorage.getItem('authorization') ?? ''; },
  get namespace() { return sessionStorage.getItem('namespace') || new URLSearchParams(location.search).get('namespace') || ''; },

  /** @param {string} authorization @param {string} namespace */
  signIn(authorization, namespace) {
    sessionStorage.setItem('authorization', authorization);
    sessionStorage.setItem('namespace', namespace);
  },

  signOut() {
    sessionStorage.clear();
    location.reload();
  },
};

/** Escapes the names in a path, as in path`topics/${name}`. @param {TemplateStringsArray} texts @param {string[]} names */
export const path = (texts, ...names) => String.raw(texts, ...names.map(encodeURIComponent));

/** A request with a body is a POST, of JSON unless the body is text.
 * @typedef {{query?: Record<string, string | number | boolean>, body?: object | string, signal?: AbortSignal}} Request */

/** @param {string} route @param {Request} request */
async function send(route, {query, body, signal}) {
  const given = Object.entries({namespace: session.namespace, ...query}).filter(([, value]) => value !== '');
  const response = await fetch(`api/v1/${route}?${new URLSearchParams(given)}`, {
    method: body === undefined ? 'GET' : 'POST',
    headers: session.authorization ? {Authorization: session.authorization} : {},
    body: typeof body === 'object' ? JSON.stringify(body) : body,
    cache: 'no-store',
    signal,
  });
  if (response.ok) return response;
  const {error} = await response.json();
  throw new ApiError(error.code, error.message);
}

/** @param {string} route @param {Request} [request] @returns {Promise<any>} */
export const call = async (route, request = {}) => (await send(route, request)).json();

/**
 * Gives an answer's lines as they come, with every digit of their numbers. To stop reading ends the hub's work.
 * @param {string} route @param {Request} request @returns {AsyncGenerator<any>}
 */
export async function* stream(route, request) {
  const {body} = await send(route, request);
  const reader = /** @type {ReadableStream} */ (body).pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let rest = '', piece = await reader.read(); !piece.done; piece = await reader.read()) {
      const lines = (rest + piece.value).split('\n');
      rest = lines.pop() ?? '';
      for (const line of lines) {
        const value = parseExactly(line);
        if (value.error) throw new ApiError(value.error.code, value.error.message);
        yield value;
      }
    }
  } finally {
    reader.cancel().catch(() => {}); // it has failed already
  }
}

/** @template T @typedef {{value?: T, error?: ApiError, refresh: () => void}} Watched */

/**
 * Loads something again and again, until signal ends. One load runs at a time, none in a hidden tab, and the
 * last value stays through an error. A lost hub is asked again whatever the pause, which may be Infinity.
 * @template T @param {AbortSignal} signal @param {() => number} pause in milliseconds
 * @param {(signal: AbortSignal) => Promise<T>} load @returns {Watched<T>}
 */
export function watch(signal, pause, load) {
  /** @type {Watched<T>} */
  const watched = {refresh};
  let current = new AbortController();
  let timer = 0;

  async function refresh() {
    clearTimeout(timer);
    current.abort();
    const attempt = current = new AbortController();
    if (signal.aborted) return;
    if (document.hidden && watched.value !== undefined) {
      timer = setTimeout(refresh, RETRY);
      return;
    }
    const deadline = setTimeout(() => attempt.abort(), PATIENCE);
    const outcome = await load(attempt.signal).then(value => ({value, error: undefined}), error => ({error: asApiError(error)}));
    clearTimeout(deadline);
    if (attempt !== current || signal.aborted) return;
    Object.assign(watched, outcome);
    redraw();
    const wait = watched.error?.passing ? RETRY : pause();
    if (wait < Infinity) timer = setTimeout(refresh, wait);
  }

  signal.addEventListener('abort', () => current.abort());
  timer = setTimeout(refresh);
  return watched;
}
