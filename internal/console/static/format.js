// Numbers and times in words. Times are in UTC, as all that Weir writes.

const whole = new Intl.NumberFormat('en');
const compact = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3});
const precise = new Intl.NumberFormat('en', {maximumSignificantDigits: 6});

/** @param {number} n */
export const count = n => whole.format(n);
/** @param {number} n */
export const short = n => compact.format(n);
/** @param {number} n */
export const number = n => n !== 0 && (Math.abs(n) >= 1e12 || Math.abs(n) < 1e-6) ? n.toExponential(3) : precise.format(n);
/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;
/** @param {number | undefined} n */
export const perSecond = n => n === undefined ? '–' : `${short(n < 10 ? Math.round(n * 10) / 10 : Math.round(n))}/s`;

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4), scaled = n / 1024 ** power;
  return `${Number(scaled.toFixed(scaled < 10 ? 1 : 0))} ${['B', 'KB', 'MB', 'GB', 'TB'][power]}`;
}

/** Kafka does not tell how much its topics take. @param {{bytes: number, events: number}} held */
export const size = held => held.events && !held.bytes ? '–' : bytes(held.bytes);

/** @param {number} seconds */
export function duration(seconds) {
  const [length, unit] = /** @type {const} */ ([[86400, 'd'], [3600, 'h'], [60, 'min']]).find(([length]) => seconds >= length) ?? [1, 's'];
  return `${count(Number((seconds / length).toFixed(seconds < 10 * length ? 1 : 0)))} ${unit}`;
}

/** @param {string | number} at */
export const dateTime = at => new Date(at).toISOString().slice(0, 19).replace('T', ' ');

/** Gives the time of day, or the date too if that is not today. @param {string} at */
export function moment(at) {
  const text = new Date(at).toISOString();
  return text.startsWith(new Date().toISOString().slice(0, 10)) ? text.slice(11, 23) : dateTime(at);
}

/** Makes a sentence of one of the hub's messages. @param {string} text */
export const sentence = text => text.replace(/^[a-z]/, first => first.toUpperCase()).replace(/[^.?]$/, '$&.');

/** @param {string} text @param {number} most */
export const cut = (text, most) => text.length > most ? text.slice(0, most) + '…' : text;

/** @template T @param {T[]} items @param {(item: T) => number} of */
export const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
