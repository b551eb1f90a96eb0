// Lists of events, each of which opens to show all of it.

/** @import {Child, Tree} from './dom.js' */
/** @import {Clip, Effort, Found, Glimpse} from './types.js' */
import {asApiError, call, path} from './api.js';
import {h, redraw} from './dom.js';
import {bytes, cut, moment, plural} from './format.js';
import {coloured} from './json.js';
import {button, failure, notice} from './widgets.js';

const LINE = 280;
/** What is fetched of an event that is opened, and how much of that is shown, in bytes. */
const [FETCHED, SHOWN, SHOWN_BINARY] = [4 << 20, 64 << 10, 1 << 10];

/** @param {Clip} clip */
const bytesOf = ({text, base64}) => base64 ? Uint8Array.from(atob(base64), c => c.charCodeAt(0)) : new TextEncoder().encode(text);

/** @param {string} base64 @param {number} most bytes */
const startOf = (base64, most) => [...atob(base64.slice(0, Math.ceil(most / 3) * 4)).slice(0, most)];

/** @param {string[]} characters */
const hex = characters => characters.map(c => c.charCodeAt(0).toString(16).padStart(2, '0')).join(' ');

/** @param {string} base64 */
function hexDump(base64) {
  const all = startOf(base64, SHOWN_BINARY);
  return Array.from({length: Math.ceil(all.length / 16)}, (_, i) => {
    const line = all.slice(16 * i, 16 * i + 16);
    return `${(16 * i).toString(16).padStart(4, '0')}  ${hex(line).padEnd(47)}  ${line.join('').replace(/[^ -~]/g, '·')}`;
  }).join('\n');
}

/** @param {Clip | null} clip @param {number} [most] @returns {Child} */
function inBrief(clip, most = LINE) {
  if (!clip?.size) return h('span.faint', null, clip ? 'empty' : 'no key');
  if (clip.base64) return [h('span.badge', null, `binary, ${bytes(clip.size)}`), ' ', hex(startOf(clip.base64, 24))];
  return [clip.cut && [h('span.badge', null, bytes(clip.size)), ' '], coloured(cut(clip.text ?? '', most))];
}

/** @param {Glimpse} event @param {string} name */
const header = (event, name) => event.headers.find(([other]) => other.text === name)?.[1].text;

/** @param {string} topic @param {Glimpse} event */
function save(topic, {partition, offset, body}) {
  const href = URL.createObjectURL(new Blob([bytesOf(body)], {type: 'application/octet-stream'}));
  Object.assign(document.createElement('a'), {href, download: `${topic}-${partition}-${offset}.bin`}).click();
  URL.revokeObjectURL(href);
}

/** @param {string} topic @param {Glimpse} event */
function inFull(topic, event) {
  const {body} = event, shown = Math.min(body.base64 ? SHOWN_BINARY : SHOWN, body.cut ? bytesOf(body).length : Infinity);
  /** @type {Child[][]} */
  const facts = [['time', event.time], ['arrived', event.arrived], ['key', inBrief(event.key, 2000)], ['size', bytes(body.size)],
    ...event.headers.slice(0, 200).map(header => header.map(clip => inBrief(clip, 2000)))];
  const hidden = (event.more_headers ?? 0) + Math.max(event.headers.length - 200, 0);
  return h('div.full', null,
    h('dl', null, facts.map(([name, value]) => [h('dt', null, name), h('dd', null, value)]), hidden > 0 && h('dt', null, plural(hidden, 'more header'))),
    h('div', null,
      h('pre', {tabindex: 0, class: body.base64 && 'dump'}, body.base64 ? hexDump(body.base64) : coloured((body.text ?? '').slice(0, SHOWN), true)),
      h('p.foot', null, body.size > shown && `The first ${bytes(shown)} of ${bytes(body.size)}. `, !body.cut && button('Save the body', () => save(topic, event)))));
}

/** Makes the view of a list of a topic's events. @param {string} topic @param {() => void} [opened] is told when one is */
export function eventList(topic, opened) {
  /** Rows are built once, as an event never changes. @type {Map<string, Tree>} */
  let rows = new Map();

  /** @param {Glimpse} event @param {Child} [content] */
  function row(event, content) {
    const key = `${event.partition}/${event.offset}`, reason = header(event, 'weir-reason'), step = header(event, 'weir-step');
    /** @param {{target: HTMLDetailsElement}} toggled */
    const ontoggle = async ({target}) => {
      if (!target.open || content) return;
      opened?.();
      rows.set(key, row(event, inFull(topic, event)));
      if (!event.body.cut && !event.key?.cut && !event.more_headers && !event.headers.flat().some(clip => clip.cut)) return;
      const query = {partition: event.partition, from: event.offset, max: 1, clip: FETCHED};
      const fetched = await call(path`topics/${topic}/search`, {query}).then(
        (/** @type {Found} */ {events: [whole]}) => inFull(topic, whole?.offset === event.offset ? whole : event),
        error => [failure({error: asApiError(error)}), inFull(topic, event)]);
      rows.set(key, row(event, fetched));
      redraw();
    };
    return h('details.event', {key, ontoggle},
      h('summary', null,
        h('time', null, moment(event.time)), h('span.place', {title: `Partition ${event.partition}, offset ${event.offset}`}, key), h('bdi.key', null, inBrief(event.key, 60)), h('bdi.body', null, inBrief(event.body)),
        reason && h('bdi.reason', null, step && h('b', null, `Step ${step}: `), reason)),
      content);
  }

  /** @param {Glimpse[]} events */
  return events => {
    rows = new Map(events.map(event => {
      const key = `${event.partition}/${event.offset}`;
      return [key, rows.get(key) ?? row(event)];
    }));
    return h('div.events', null,
      h('div.legend', {key: 'legend', 'aria-hidden': 'true'}, ['Time, UTC', 'Place', 'Key', 'Body'].map(label => h('span', null, label))),
      [...rows.values()]);
  };
}

/** Says what went wrong with a look's expressions. @param {Effort} [effort] */
export const doubts = effort => h('div.notices', null,
  effort?.unseen?.map(name => notice('warn', `No event examined has the field “${name}”.`)),
  effort?.failure && notice('note', `${plural(effort.failed, 'event')} had to be left out, the first for this reason: ${effort.failure}`));
