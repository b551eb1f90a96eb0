// The events that a part has set aside, with their reasons.

/** @import {Found, Visit} from '../types.js' */
import {call, path, watch} from '../api.js';
import {ask} from '../dialog.js';
import {h} from '../dom.js';
import {eventList} from '../events.js';
import {plural} from '../format.js';
import {thing} from '../hub.js';
import {button, card, failure, hrefOf, loading} from '../widgets.js';

const SHOWN = 20;

/** @param {Visit} visit to the part @param {'late' | 'failed'} kind @param {string} title @param {string} none */
export function setAside({name, signal}, kind, title, none) {
  const topic = `${name}.${kind}`, list = eventList(topic);
  const newest = watch(signal, () => 2000, async signal => /** @type {Found} */ (
    await call(path`topics/${topic}/search`, {query: {newest: true, max: SHOWN}, signal})).events.reverse());
  return () => {
    const events = newest.value, held = Math.max(thing('topic', topic)?.topic?.events ?? 0, events?.length ?? 0);
    return card(title,
      !!events?.length && [h('a', {href: hrefOf('topic', topic)}, `Open ${plural(held, 'event')}`), kind === 'failed' && button('Redrive', () => redrive(name))],
      failure(newest),
      events ? events.length ? h('div.short', null, list(events)) : h('p.foot', null, none) : !newest.error && loading());
  };
}

/** @param {string} part */
function redrive(part) {
  ask({
    title: `Redrive ${part}?`,
    action: 'Redrive',
    body: h('p', null, `Each failed event that has not been redriven goes to ${part} once more, and to no other reader. Mend the cause first: what fails again comes back here.`),
    async run() {
      const {count} = await call(path`parts/${part}/redrive`, {body: {}});
      return count ? `Fed ${plural(count, 'event')} to ${part} again.` : 'No failed event was waiting to be redriven.';
    },
  });
}
