/** @import {Topic, Visit} from '../types.js' */
import {call, path, watch} from '../api.js';
import {lineChart} from '../chart.js';
import {Counter} from '../counter.js';
import {ask} from '../dialog.js';
import {h} from '../dom.js';
import {count, perSecond, sentence, size} from '../format.js';
import {everStored, thing, things} from '../hub.js';
import {bar, button, card, empty, failure, field, figure, heading, icon, input, linkTo, loading, select, stats, table, troubleOf} from '../widgets.js';
import {plot} from './plot.js';
import {tail} from './tail.js';
import {retentionOf} from './topics.js';

const SPANS = [['60', 'Last minute'], ['900', 'Last 15 minutes'], ['3600', 'Last hour'], ['86400', 'Last day'], ['604800', 'Last week']];

/** @param {Visit} visit */
export function topicPage(visit) {
  const {name, signal} = visit, stored = new Counter(), rate = rateCard(visit);
  const described = watch(signal, () => 1000, async signal => {
    /** @type {Topic} */
    const topic = await call(path`topics/${name}`, {signal});
    stored.note(everStored(topic));
    rate.note(stored);
    return topic;
  });
  const events = tail(visit), chart = plot(visit, events.filter, () => stored.readings.at(-1)?.value);
  const publishing = () => button('Publish an event', () => publish(name, described.value), {class: 'primary'});

  return () => {
    const {value: topic, error} = described, title = [icon('topic'), h('bdi', null, topic?.name ?? name)];
    if (error?.code === 'forbidden') return [heading(title, null, publishing()), empty('You may not read this topic', sentence(error.message))];
    if (error?.code === 'not_found') return empty('This topic does not exist', sentence(error.message), ' ', h('a', {href: '#/topics'}, 'See the topics.'));
    if (!topic) return failure(described) || loading();
    return [
      heading(title, [related('Written by', topic.name, link => [link.to, link.late, link.failed]), related('Read by', topic.name, link => [link.from, link.sides])], publishing()),
      troubleOf(thing('topic', topic.name)),
      stats(['Rate', perSecond(thing('topic', topic.name)?.passed.rate ?? stored.rate)], ['Events', count(topic.events)], ['Size', size(topic)], ['Retention', retentionOf(topic)]),
      h('div.columns', null, rate.view(), partitions(topic)),
      chart(),
      events.view(topic),
    ];
  };
}

/** @param {string} label @param {string} topic @param {(link: import('../types.js').Link) => (string | string[] | undefined)[]} topicsOf */
function related(label, topic, topicsOf) {
  const parts = things().filter(({link}) => link && topicsOf(link).flat().includes(topic));
  return parts.length > 0 && h('span.related', null, label, parts.slice(0, 12).map(({role, name}) => linkTo(role, name)), parts.length > 12 && `and ${parts.length - 12} more`);
}

/** The hub is asked for the past once. The chart then goes on from the topic's offsets, which costs it nothing.
 * @param {Visit} visit */
function rateCard({name, signal}) {
  const draw = lineChart();
  let span = SPANS[0][0];
  /** @type {{at: number, value: number} | undefined} */
  let mark;
  const history = watch(signal, () => Infinity, async signal => {
    /** @type {{start: string, step_seconds: number, events: number[]}} */
    const {start, step_seconds: step, events} = await call(path`topics/${name}/rate`, {query: {span}, signal});
    mark = undefined;
    return {step, points: events.map((n, i) => /** @type {[number, number]} */ ([Date.parse(start) + (i + 1) * step * 1000, n / step]))};
  });
  return {
    /** @param {Counter} stored */
    note({readings}) {
      const now = readings[readings.length - 1], seconds = (now.at - (mark ??= now).at) / 1000;
      if (!history.value || seconds < history.value.step) return;
      const {points} = history.value, at = points[points.length - 1][0] + seconds * 1000;
      points.push([at, Math.max(now.value - mark.value, 0) / seconds]);
      history.value.points = points.filter(([time]) => at - time <= Number(span) * 1000);
      mark = now;
    },
    view: () => card('Rate', select({name: 'span', 'aria-label': 'Span', onchange: event => (span = event.target.value, history.refresh())}, SPANS, span),
      failure(history),
      history.value ? draw('Events a second', [{name: 'arriving', points: history.value.points}], {area: true, format: perSecond}) : !history.error && loading()),
  };
}

/** @param {Topic} topic */
function partitions(topic) {
  const rows = topic.partitions.map(({first, next}, number) => ({number, first, next, held: next - first}));
  const most = Math.max(...rows.map(row => row.held));
  return card('Partitions', count(rows.length), h('div.short', null, table('Offsets', rows, [
    {label: 'Partition', cell: row => [h('span.digit', null, row.number), bar(row.held / most)]},
    figure('Events', row => row.held), figure('First', row => row.first), figure('Next', row => row.next),
  ])));
}

/** @param {string} name @param {Topic} [topic] */
function publish(name, topic) {
  ask({
    title: `Publish to ${name}`,
    action: 'Publish',
    body: [
      h('p', null, 'This is a real event: everything that reads the topic gets it.'),
      field('Body', h('textarea.mono', {name: 'body', rows: 6, required: true, spellcheck: 'false', placeholder: '{"hello": "world"}'})),
      h('div.row', null,
        field('Key', input('key', {placeholder: 'the topic decides'})),
        field('Partition', input('partition', {type: 'number', min: 0, max: topic && topic.partitions.length - 1, placeholder: 'by key'}))),
      field('Headers, one a line', h('textarea.mono', {name: 'headers', rows: 2, spellcheck: 'false', placeholder: 'name: value'})),
    ],
    async run({body, key, partition, headers}) {
      const pairs = headers.split('\n').filter(line => line.trim()).map(line => line.split(/:(.*)/, 2).map(half => half.trim()));
      const record = {
        body_base64: btoa(Array.from(new TextEncoder().encode(body), byte => String.fromCharCode(byte)).join('')),
        headers: Object.fromEntries(pairs.map(([name, value = '']) => [name, value])),
      };
      const {offsets} = await call(path`topics/${name}/events`, {query: {meta: true, key, partition}, body: record});
      const [[into, offset]] = Object.entries(offsets);
      return `Stored in partition ${into} at offset ${offset}.`;
    },
  });
}
