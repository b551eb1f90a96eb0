/** @import {Queue, Visit} from '../types.js' */
import {h} from '../dom.js';
import {count, perSecond, plural} from '../format.js';
import {things} from '../hub.js';
import {about, code, empty, figure, heading, icon, stats, topicsIn, troubleOf} from '../widgets.js';
import {setAside} from './aside.js';
import {listPage, rateColumn} from './list.js';

export const queuesPage = () => listPage('Queues', {
  items: () => things('queue'),
  columns: [
    {label: 'Topic', cell: ({link}) => topicsIn('', link?.from)},
    rateColumn('Acknowledged'),
    figure('Backlog', ({queue}) => queue?.backlog ?? 0),
    figure('Waiting', ({queue}) => queue?.waiting ?? 0),
    figure('Locked', ({queue}) => queue?.locked ?? 0),
    figure('Dead letters', ({queue}) => queue?.failed ?? 0),
  ],
  none: empty('There are no queues', 'A queue hands a topic’s events to workers one by one. Add one under ', code('queues'), ' in the Weir file.'),
});

/** @param {Visit} visit */
export function queuePage(visit) {
  const deadLetters = setAside(visit, 'failed', 'Dead letters', 'None. An event that runs out of attempts shows here, with the last reason.');
  return () => about('queue', visit.name, found => {
    const queue = /** @type {Queue} */ (found.queue);
    return [
      heading([icon('queue'), h('bdi', null, queue.name)],
        [topicsIn('Reads', [queue.from]), h('span', null, `Locks for ${queue.lock}, ${plural(queue.attempts, 'attempt')}${queue.fifo ? ', each key in order' : ''}`)]),
      troubleOf(found),
      stats(['Backlog', count(queue.backlog), 'yet to be looked at'], ['Waiting', count(queue.waiting), 'for a worker'],
        ['Locked', count(queue.locked), 'by a worker'], ['Delayed', count(queue.delayed), 'until their next attempt']),
      stats(['Delivered', count(queue.delivered), 'attempts in all'], ['Acknowledged', count(queue.acked), perSecond(found.passed.rate)],
        ['Failed', count(queue.failed), 'became dead letters'], ['Expired', count(queue.expired), 'removed by retention']),
      deadLetters(),
    ];
  });
}
