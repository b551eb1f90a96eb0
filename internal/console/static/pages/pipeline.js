/** @import {Part, Step, Visit} from '../types.js' */
import {call, path, stream, watch} from '../api.js';
import {ask} from '../dialog.js';
import {h, submitted} from '../dom.js';
import {colouredYAML} from '../editor.js';
import {count, dateTime, duration, perSecond, plural, sentence, sum} from '../format.js';
import {thing, things} from '../hub.js';
import {fieldsOf, plainColumns} from '../rows.js';
import {about, bar, button, card, code, empty, failure, figure, heading, hrefOf, icon, input, linkTo, loading, stats, table, topicsIn, troubleOf} from '../widgets.js';
import {setAside} from './aside.js';
import {checkpoints} from './groups.js';
import {lagColumn, listPage, rateColumn} from './list.js';

const MAX_STATE_ROWS = 250;
/** A pipeline waits while its state is read, so above this many open windows that is done only when asked. */
const SMALL_STATE = 2000;

/** @param {Part} [part] */
const waitingIn = part => sum(part?.steps ?? [], step => step.waiting ?? 0);

export const pipelinesPage = () => listPage('Pipelines', {
  items: () => things('pipeline'),
  columns: [
    rateColumn('Reading'), lagColumn,
    figure('Read', ({part}) => part?.total.read ?? 0),
    figure('Written', ({part}) => part?.total.written ?? 0),
    figure('Waiting', ({part}) => waitingIn(part)),
    {label: 'Clock, UTC', cell: ({part}) => part?.clock ? dateTime(part.clock) : '–'},
  ],
  none: empty('There are no pipelines', 'A pipeline reads topics, runs steps and writes topics. Add one under ', code('pipelines'), ' in the Weir file.'),
});

/** @param {Visit} visit */
export function pipelinePage(visit) {
  const {name, signal} = visit, state = openWindows(visit);
  /** @type {import('../api.js').Watched<{steps: string[]}>} */
  const definition = watch(signal, () => 10_000, signal => call(path`pipelines/${name}`, {signal}));
  const failed = setAside(visit, 'failed', 'Failed events', 'None. An event that a step cannot process shows here, with the reason.');
  const late = setAside(visit, 'late', 'Late events', 'None. An event that comes after its window has closed shows here, with what set the clock.');
  return () => about('pipeline', name, pipeline => {
    const {link, passed, lag, group} = pipeline, part = /** @type {Part} */ (pipeline.part);
    return [
      heading([icon('pipeline'), h('bdi', null, name)], [topicsIn('Reads', link?.from, link?.sides), topicsIn('Writes', link?.to)],
        h('a.button.primary', {href: `${hrefOf('pipeline', name)}/try`}, 'Try a change')),
      troubleOf(pipeline),
      stats(['Reading', perSecond(passed.rate), `${count(part.total.read)} in all`], ['Written', count(part.total.written)], ['Lag', count(lag)],
        ['Late', count(part.total.late)], ['Failed', count(part.total.failed)]),
      h('div.columns', null,
        card('Steps', null, failure(definition), definition.value ? steps(definition.value.steps, part.steps ?? []) : !definition.error && loading()),
        card('Clock', waitingIn(part) > 0 && button('Flush', () => flush(name)), clock(part), group && h('div.short', null, checkpoints(group, part.held_by)))),
      state(), failed(), late(),
    ];
  });
}

/** @param {string[]} texts @param {Step[]} counted all but the steps that only qualify the next */
function steps(texts, counted) {
  if (!texts.length) return h('p.foot', null, 'It has no steps, so events pass unchanged.');
  const most = Math.max(...counted.flatMap(step => [step.in, step.out]));
  /** @param {string} label @param {number} n */
  const gauge = (label, n) => [h('dt', null, label), h('dd', null, count(n)), bar(n / most)];
  return h('ol.steps', null, texts.map((text, i) => {
    const step = counted.find(({number}) => number === i + 1);
    return h('li', {class: !step && 'qualifier'},
      h('pre', null, text.split('\n').map(line => h('div', null, colouredYAML(line)))),
      step && h('div', null, h('dl', null, gauge('in', step.in), gauge('out', step.out)),
        step.until && h('small', null, `${count(step.waiting ?? 0)} waiting, the first until ${dateTime(step.until)}`)));
  }));
}

/** @param {Part} part */
function clock({clock, held_by: hold, steps}) {
  const due = Math.min(...(steps ?? []).flatMap(({until}) => until ? [Date.parse(until)] : []));
  const at = Date.parse(clock ?? ''), behind = (Date.now() - at) / 1000;
  return h('div.clock', null,
    h('p', null, h('time', null, clock ? `${dateTime(clock)} UTC` : 'Not started'),
      h('small', null, clock ? behind > 0 && `${duration(behind)} behind the wall clock.` : 'No event has moved the clock yet.',
        due > at && due < Infinity && ` The next result is due when it has gone ${duration((due - at) / 1000)} further.`)),
    h('p.hold', null, hold
      ? [h('b', null, `Held by partition ${hold.partition}`), ' of ', linkTo('topic', hold.topic), '. ', sentence(hold.advice)]
      : 'Nothing is waiting for it.'));
}

/** @param {string} pipeline */
function flush(pipeline) {
  ask({
    title: `Flush ${pipeline}?`,
    action: 'Flush',
    body: h('p', null, 'Every open window is emitted now, here and in the pipelines downstream. An event that comes later for such a window opens it again, and gives a second row.'),
    run: () => call('flush', {body: {pipelines: [pipeline]}}).then(() => `Flushed ${pipeline}.`),
  });
}

/** @param {Visit} visit */
function openWindows({name, signal}) {
  const waiting = () => waitingIn(thing('pipeline', name)?.part);
  let key = '', asked = false, more = false;
  const state = watch(signal, () => more || waiting() > SMALL_STATE ? Infinity : 2000, async signal => {
    if (!asked && waiting() > SMALL_STATE) return undefined;
    const rows = [];
    more = false;
    for await (const {row} of stream(path`pipelines/${name}/state`, {query: {key}, signal})) {
      if (more = rows.length === MAX_STATE_ROWS) break;
      rows.push({step: `Step ${row.step}, ${row.name}`, fields: fieldsOf(row.state)});
    }
    return [...Map.groupBy(rows, row => row.step)].map(([step, rows]) => ({step, rows: rows.map(row => row.fields)}));
  });
  const look = submitted(fields => {
    [key, asked] = [fields.key.trim(), true];
    state.refresh();
  });
  function content() {
    if (!state.value) return !asked && waiting() > SMALL_STATE ? h('p.foot', null, `${plural(waiting(), 'window')} and rows wait. The pipeline pauses while they are read, so press Show to see them.`) : !state.error && loading();
    if (!state.value.length) return h('p.foot', null, key ? `Nothing is open for “${key}”. A key is the group’s value, or a JSON array for a group of several fields.` : 'Nothing is open.');
    return state.value.map(({step, rows}, _, all) => [all.length > 1 && h('h3', null, step), h('div.short', null, table(step, rows, plainColumns(rows)))]);
  }
  return () => card('Open windows',
    h('form.row', {role: 'search', onsubmit: look}, input('key', {placeholder: 'A group’s key', 'aria-label': 'A group’s key'}), h('button', null, 'Show')),
    failure(state), h('div', null, content()), more && h('p.foot', null, `The first ${MAX_STATE_ROWS}. Name a key to see another.`));
}
