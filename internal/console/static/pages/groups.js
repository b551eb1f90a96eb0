/** @import {Group, GroupPartition, Hold, Visit} from '../types.js' */
import {call, path} from '../api.js';
import {ask} from '../dialog.js';
import {h} from '../dom.js';
import {count, dateTime, perSecond, sum} from '../format.js';
import {things} from '../hub.js';
import {about, button, card, code, empty, field, figure, heading, icon, input, linkTo, select, stats, table, topicsIn, troubleOf} from '../widgets.js';
import {lagColumn, listPage, rateColumn} from './list.js';

export const groupsPage = () => listPage('Groups', {
  items: () => things('group'),
  columns: [
    {label: 'Topics', cell: ({link}) => topicsIn('', link?.from)},
    figure('Members', ({group}) => group?.members.length ?? 0), rateColumn('Reading'), lagColumn,
  ],
  none: empty('There are no consumer groups', 'One appears when a Kafka client joins it, or when you run ', code('weir consume TOPIC --group NAME'), '.'),
});

/** Where a group, pipeline or sink stands in each partition. @param {Group} group @param {Hold} [hold] */
export function checkpoints({kind, partitions, members}, hold) {
  const holds = (/** @type {GroupPartition} */ row) => row.topic === hold?.topic && row.partition === hold.partition;
  const clients = new Map(members.map(({id, client}) => [id, client || id]));
  /** @type {import('../widgets.js').Column<GroupPartition>[]} */
  const ofConsumers = [
    figure('End', row => row.next), figure('Expired', row => row.expired),
    {label: 'Owner', cell: ({owner}) => owner ? h('bdi', null, clients.get(owner) ?? owner) : h('span.faint', null, 'none')},
  ];
  return table('Checkpoints', partitions.filter(row => !row.topic.startsWith('__weir.')), [
    {label: 'Topic', cell: row => linkTo('topic', row.topic)},
    {label: 'Partition', cell: row => [h('span.digit', null, row.partition), holds(row) && h('span.badge.note', null, 'holds the clock')]},
    figure('Lag', row => row.lag), figure('Checkpoint', row => row.checkpoint),
    ...kind === 'consumer' ? ofConsumers : [],
  ]);
}

/** @param {Visit} visit */
export const groupPage = ({name}) => () => about('group', name, found => {
  const group = /** @type {Group} */ (found.group), topics = found.link?.from ?? [];
  return [
    heading([icon('group'), h('bdi', null, name)], topicsIn('Reads', topics), topics.length > 0 && button('Reset', () => reset(group, topics))),
    troubleOf(found),
    stats(['Reading', perSecond(found.passed.rate)], ['Lag', count(group.lag)], ['Members', count(group.members.length)],
      ['Expired unread', count(sum(group.partitions, row => row.expired))]),
    card('Members', null, group.members.length ? table('Members of the group', group.members, [
      {label: 'Client', cell: ({client}) => h('bdi', null, client || '–')},
      {label: 'Id', cell: ({id}) => code(id)},
      figure('Partitions', ({id}) => group.partitions.filter(row => row.owner === id).length),
      {label: 'Session ends, UTC', cell: ({expires}) => dateTime(expires)},
    ]) : h('p.foot', null, 'None now. The group keeps its checkpoints for the next one to join.')),
    card('Partitions', null, checkpoints(group)),
  ];
});

/** @param {Group} group @param {string[]} topics */
function reset({name, members}, topics) {
  ask({
    title: `Reset ${name}`,
    action: 'Reset',
    body: [
      h('p', null, members.length ? 'Stop the group’s members first: it cannot be reset while it has any.' : 'The group reads on from the new place: events before it are skipped, and those after it are read, perhaps again.'),
      field('Topic', select({name: 'topic'}, topics.map(topic => [topic]))),
      h('div.row', null,
        field('To', input('to', {required: true, placeholder: 'earliest, latest, an offset or a time'})),
        field('Partition', input('partition', {type: 'number', min: 0, placeholder: 'all'}))),
    ],
    async run({topic, to, partition}) {
      await call(path`topics/${topic}/groups/${name}/reset`, {body: {to: to.trim(), partitions: partition ? [Number(partition)] : []}});
      return `Moved ${name} to ${to}.`;
    },
  });
}
