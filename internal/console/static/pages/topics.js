/** @import {Topic} from '../types.js' */
import {h} from '../dom.js';
import {bytes, duration, size} from '../format.js';
import {asides, things} from '../hub.js';
import {code, empty, figure} from '../widgets.js';
import {listPage, rateColumn} from './list.js';

/** @param {Topic} topic */
export function retentionOf({retention_seconds, retention_size, compact}) {
  const limits = [retention_seconds && duration(retention_seconds), retention_size && bytes(retention_size)].filter(Boolean);
  return (limits.join(' or ') || 'for ever') + (compact ? ', compacted' : '');
}

export function topicsPage() {
  let all = false;
  return listPage('Topics', {
    items: () => {
      const hidden = asides();
      return things('topic').filter(({name, topic}) => all || topic?.events || !hidden.has(name));
    },
    tools: () => h('label.check', null, h('input', {type: 'checkbox', onchange: event => all = event.target.checked}), 'Empty late and failed topics'),
    columns: [
      rateColumn('Rate'),
      figure('Events', ({topic}) => topic?.events ?? 0),
      {label: 'Size', numeric: true, cell: ({topic}) => topic && size(topic)},
      figure('Partitions', ({topic}) => topic?.partitions.length ?? 0),
      {label: 'Retention', cell: ({topic}) => topic && retentionOf(topic)},
    ],
    none: empty('There are no topics', 'Declare one under ', code('topics'), ' in the Weir file, or run ', code('weir topics create NAME'), '.'),
  });
}
