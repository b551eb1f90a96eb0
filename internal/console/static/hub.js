// What the hub is doing: one snapshot that all pages share, taken every second or few.

/** @import {Group, Link, Part, Queue, Status, Topic} from './types.js' */
import {call, watch} from './api.js';
import {Counter} from './counter.js';
import {sum} from './format.js';
import {findTrouble} from './trouble.js';

/**
 * A topic, part or consumer group. Its id is as in 'topic/gps'.
 * @typedef {object} Thing
 * @property {string} id
 * @property {string} role
 * @property {string} name
 * @property {Counter} passed the events that it has taken or, for a source, made
 * @property {Counter} lagged
 * @property {number} lag
 * @property {number} clockMoved when its clock was last seen to move
 * @property {import('./trouble.js').Trouble[]} trouble the worst first
 * @property {Link} [link]
 * @property {Topic} [topic]
 * @property {Part} [part]
 * @property {Queue} [queue]
 * @property {Group} [group]
 */
/** @typedef {{namespace: string, things: Map<string, Thing>, links: Link[], linked: number}} Snapshot */

const GRAPH_LIFE = 10_000;
let took = 0;

/** A hub that is slow to answer, or has much to tell, is asked less often. */
const pause = () => hub.error?.code === 'unauthorized' ? Infinity : Math.min(Math.max(1000, 5 * took, 10 * (hub.value?.things.size ?? 0)), 3000);

/** @type {import('./api.js').Watched<Snapshot>} */
export const hub = watch(new AbortController().signal, pause, async signal => {
  const began = performance.now(), last = hub.value;
  /** @type {Status} */
  const status = await call('status', {signal});
  const fresh = last && !hub.error && began - last.linked < GRAPH_LIFE;
  const [groups, queues, links] = await Promise.all([call('groups', {signal}), call('queues', {signal}), fresh ? last.links : call('graph', {signal})]);
  took = performance.now() - began;
  return {namespace: status.namespace, things: gather(status, groups, queues, links, last?.things), links, linked: fresh ? last.linked : began};
});

/** @param {Topic} topic */
export const everStored = topic => sum(topic.partitions, partition => partition.next);

/** @param {Status} status @param {Group[]} groups @param {Queue[]} queues @param {Link[]} links @param {Map<string, Thing>} [before] */
function gather(status, groups, queues, links, before) {
  /** @type {Map<string, Thing>} */
  const things = new Map();
  /** @param {string} role @param {string} name @param {number} passed @param {number} lag @param {Partial<Thing>} facts */
  const add = (role, name, passed, lag, facts) => {
    const id = `${role}/${name}`, old = before?.get(id);
    const clockMoved = old && old.part?.clock === facts.part?.clock ? old.clockMoved : performance.now();
    const thing = {id, role, name, lag, clockMoved, passed: old?.passed ?? new Counter(), lagged: old?.lagged ?? new Counter(), trouble: [], ...facts};
    thing.passed.note(passed);
    thing.lagged.note(lag);
    things.set(id, thing);
  };
  for (const topic of status.topics) add('topic', topic.name, everStored(topic), 0, {topic});
  for (const part of status.parts) add(part.role, part.name, part.role === 'source' ? part.total.written : part.total.read, part.lag, {part});
  for (const queue of queues) add('queue', queue.name, queue.acked, queue.backlog + queue.waiting, {queue});
  for (const group of groups) {
    if (group.kind === 'consumer') {
      const from = [...new Set(group.partitions.map(partition => partition.topic))];
      add('group', group.name, sum(group.partitions, partition => partition.checkpoint), group.lag, {group, link: {name: group.name, role: 'group', from}});
    } else {
      Object.assign(things.get(group.name) ?? {}, {group});
    }
  }
  for (const link of links) Object.assign(things.get(`${link.role}/${link.name}`) ?? {}, {link});
  findTrouble(things);
  return things;
}

/** @param {string} [role] */
export const things = role => [...hub.value?.things.values() ?? []].filter(thing => !role || thing.role === role);

/** @param {string} role @param {string} name */
export const thing = (role, name) => hub.value?.things.get(`${role}/${name}`);

/** The topics that parts have for their late and failed events. */
export const asides = () => new Set(hub.value?.links.flatMap(link => [link.late, link.failed]));
