// A topic's events: the newest as they come, or pages from some place on.

/** @import {Effort, Found, Glimpse, Topic, Visit} from '../types.js' */
import {call, path, watch} from '../api.js';
import {h, submitted} from '../dom.js';
import {doubts, eventList} from '../events.js';
import {count, plural} from '../format.js';
import {button, card, code, empty, failure, field, input, loading, select} from '../widgets.js';

const PAGE = 50;
/** The hub picks so many of what is new each second, so a busy topic costs the page no more than a quiet one. */
const NEWS = 20;
const KEPT = 100;

/** @param {Visit} visit */
export function tail({name, signal}) {
  let query = {where: '', from: '', partition: ''}, cursor = '', paused = false;
  let examined = 0, passedOver = 0;
  /** @type {Glimpse[] | undefined} */
  let events;
  /** @type {Effort | undefined} */
  let effort;
  const list = eventList(name, () => paused = true);
  const live = () => !query.from;

  /** @type {import('../api.js').Watched<boolean>} */
  const reading = watch(signal, () => live() && !paused && reading.error?.code !== 'invalid' ? 1000 : Infinity, async signal => {
    /** @type {Found} */
    const found = await call(path`topics/${name}/search`, {query: {...query, from: cursor || query.from, newest: live(), max: live() && events ? NEWS : PAGE}, signal});
    if (signal.aborted || live() && paused) return true;
    passedOver = live() && events ? found.effort.left : 0;
    if (found.effort.examined || !effort || !live()) effort = found.effort;
    events = live() ? [...found.events.reverse(), ...events ?? []].slice(0, KEPT) : found.events;
    [cursor, examined] = [found.next, (live() ? examined : 0) + found.effort.examined];
    return true;
  });

  /** @param {Record<string, string>} fields */
  function show({where, from, partition}) {
    query = {where: where.trim(), from: from.trim(), partition};
    [cursor, paused, examined, events, effort, reading.error] = ['', false, 0, undefined, undefined, undefined];
    reading.refresh();
  }

  function backToLive() {
    /** @type {HTMLInputElement} */ (document.querySelector('.search [name=from]')).value = '';
    show({...query, from: ''});
  }

  function nothing() {
    if (query.where && examined) return empty('No event matches', `Of the ${plural(examined, 'event')} examined, the filter accepts none.`);
    if (!live()) return empty('There are no events from there on', 'Try an earlier offset or time, or ', code('earliest'), '.');
    return empty('No events yet', 'They show here as they arrive. Send one with “Publish an event”, or with ', code(`weir publish ${name}`), '.');
  }

  function footing() {
    if (!live()) return [`Oldest first. ${effort?.left ? `${plural(effort.left, 'more event')} to examine.` : 'This is the end.'} `, !!effort?.left && button('Next page', reading.refresh)];
    if (paused) return 'Paused, newest first.';
    return passedOver ? `Newest first. Too many to show: ${count(passedOver)} were passed over in the last second.` : 'Following, newest first.';
  }

  return {
    filter: () => reading.error?.code === 'invalid' ? '' : query.where,
    /** @param {Topic} topic */
    view: topic => card('Events',
      live() ? button(paused ? 'Resume' : 'Pause', () => (paused = !paused) || reading.refresh()) : button('Back to live', backToLive),
      h('form.row.search', {role: 'search', onsubmit: submitted(show)},
        field('Filter', input('where', {class: 'mono', placeholder: 'an expression, such as $key == "a" && n > 1'})),
        field('Jump to', input('from', {class: 'mono', placeholder: 'offset, or 2026-03-04 09:30', title: 'An offset, a time of arrival in UTC, or earliest'})),
        field('Partition', select({name: 'partition'}, [['', 'All'], ...topic.partitions.map((_, i) => [String(i)])])),
        h('button', null, 'Show')),
      failure(reading),
      doubts(effort),
      events ? events.length ? list(events) : nothing() : !reading.error && loading(),
      events && h('p.foot', null, footing())),
  };
}
