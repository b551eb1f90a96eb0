// Shows JSON by colouring its text. It is not parsed, so long numbers keep their digits, and a cut body still shows.

import {h} from './dom.js';

const TOKEN = /("(?:[^"\\]|\\.)*"?)(\s*:)?|-?\d[\d.eE+-]*|true|false|null|\S/g;

/** Beyond this many characters, text is shown plain. */
const MAX_COLOURED = 20_000;

/** @type {{rawJSON?: (text: string) => object, isRawJSON?: (value: unknown) => boolean}} */
const raw = /** @type {object} */ (JSON);

/** Keeps a number that a double would alter as its text, which JSON.stringify gives back. @param {string} text */
export function parseExactly(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, /** @param {string} _ @param {unknown} value @param {{source: string}} [context] */ (_, value, context) =>
    typeof value === 'number' && context && raw.rawJSON && String(value) !== context.source ? raw.rawJSON(context.source) : value);
}

/** @param {unknown} value @returns {value is Record<string, unknown>} */
export const isObject = value => typeof value === 'object' && value !== null && !Array.isArray(value) && !raw.isRawJSON?.(value);

/** @param {string} text @param {boolean} [indented] @returns {import('./dom.js').Child} */
export function coloured(text, indented) {
  if (text.length > MAX_COLOURED || !/^\s*[{[]/.test(text) || indented && !isJSON(text)) return text;
  /** @type {import('./dom.js').Child[]} */
  const parts = [];
  /** @param {string} plain */
  const add = plain => typeof parts.at(-1) === 'string' ? parts[parts.length - 1] += plain : parts.push(plain);
  let depth = 0, end = 0, previous = '';
  for (const {0: token, 1: string, 2: colon, index} of text.matchAll(TOKEN)) {
    const opened = previous === '{' || previous === '[', closes = token === '}' || token === ']';
    depth += Number(opened) - Number(closes);
    if (!indented) add(text.slice(end, index));
    else if (previous === ',' || opened !== closes) add('\n' + '  '.repeat(Math.min(depth, 20)));
    if (colon) parts.push(h('span.name', null, string), indented ? ': ' : colon);
    else if (string) parts.push(h('span.string', null, token));
    else if (/^[\w-]/.test(token)) parts.push(h('span.number', null, token));
    else add(token);
    [end, previous] = [index + token.length, token];
  }
  return parts.filter(Boolean);
}

/** @param {string} text */
function isJSON(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
