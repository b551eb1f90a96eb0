/** @import {Part, Visit} from '../types.js' */
import {h} from '../dom.js';
import {count, perSecond} from '../format.js';
import {about, card, heading, icon, stats, topicsIn, troubleOf} from '../widgets.js';
import {setAside} from './aside.js';
import {checkpoints} from './groups.js';

/** @param {'source' | 'sink'} role */
export const connectorPage = role => (/** @type {Visit} */ visit) => {
  const failed = role === 'sink' && setAside(visit, 'failed', 'Failed events', 'None. An event that cannot be delivered shows here, with the reason.');
  return () => about(role, visit.name, found => {
    const {link, passed, lag, group} = found, {total, running, done = 0, size} = /** @type {Part} */ (found.part);
    return [
      heading([icon(role), h('bdi', null, visit.name)], [h('span', null, `${link?.kind ?? ''} ${role}`), topicsIn('Reads', link?.from), topicsIn('Writes', link?.to)]),
      troubleOf(found),
      failed
        ? stats(['Reading', perSecond(passed.rate)], ['Delivered', count(total.written)], ['Lag', count(lag)], ['Failed', count(total.failed)])
        : stats(['Rate', perSecond(passed.rate)], ['Events', count(total.written)], ['Skipped', count(total.skipped)],
          ['State', running ? 'Running' : 'Ended', size && `${Math.floor(100 * done / size)}% read`]),
      group && card('Partitions', null, checkpoints(group)),
      failed && failed(),
    ];
  });
};
