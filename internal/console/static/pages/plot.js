// A chart of any number in a topic's events, by group over time.

/** @import {Chart, Found, Visit} from '../types.js' */
import {call, path, watch} from '../api.js';
import {lineChart} from '../chart.js';
import {h} from '../dom.js';
import {doubts} from '../events.js';
import {count, cut, plural} from '../format.js';
import {isObject} from '../json.js';
import {card, code, empty, failure, field, input, loading, select} from '../widgets.js';

const SAMPLE = {newest: true, max: 30, clip: 32 << 10};
const [MAX_FIELDS, MAX_DEPTH, FEW_GROUPS] = [100, 3, 10];
const AMOUNTS = [1000, 10_000, 100_000].map(n => [String(n), plural(n, 'event')]);
const OTHER = '…';
const RESERVED = /^(and|or|not|in|let|if|else|true|false|nil|matches|contains|startsWith|endsWith)$/;

/** @param {string[]} names */
const expressionOf = names => names.map((name, i) =>
  /^[A-Za-z_]\w*$/.test(name) && !RESERVED.test(name) ? (i ? '.' : '') + name : `${i ? '' : '$event'}[${JSON.stringify(name)}]`).join('');

/** Gives the values seen of each field, under the expression that reads it. @param {Found} sample */
function fieldsIn(sample) {
  /** @type {Map<string, unknown[]>} */
  const fields = new Map();
  /** @param {unknown} value @param {string[]} names */
  const visit = (value, names) => {
    if (isObject(value) && names.length < MAX_DEPTH) return Object.entries(value).forEach(([name, member]) => visit(member, [...names, name]));
    const expression = expressionOf(names);
    if (typeof value === 'object' || !expression || !fields.has(expression) && fields.size >= MAX_FIELDS) return;
    fields.set(expression, [...fields.get(expression) ?? [], value]);
  };
  for (const {body} of sample.events) {
    try {
      visit(JSON.parse(body.text ?? ''), []);
    } catch { /* a body that is not JSON has no fields */ }
  }
  return [...fields];
}

/** Sorts the fields by what they are good for, and guesses what a person wants to see first. @param {Found} sample */
function survey(sample) {
  const fields = fieldsIn(sample);
  /** @param {(values: unknown[]) => boolean} fits */
  const those = fits => fields.filter(([, values]) => fits(values)).map(([name]) => name);
  const times = those(values => values.every(value => typeof value === 'number' ? value > 1e9 : /^\d{4}-\d\d-\d\d/.test(String(value))));
  const numbers = those(values => values.some(value => typeof value === 'number'));
  const labels = those(values => typeof values[0] === 'string').filter(name => !times.includes(name));
  const few = those(values => new Set(values).size <= FEW_GROUPS);
  const windowed = times.includes('window_start');
  const first = {
    value: numbers.find(name => !times.includes(name)) ?? numbers[0] ?? '',
    by: labels.find(name => windowed || few.includes(name)) ?? '',
    time: windowed ? 'window_start' : '',
  };
  return {numbers, times, all: fields.map(([name]) => name), first};
}

/** Asks the hub again only if the query or the topic has changed. @param {string} route @param {() => number | undefined} stored */
function onChange(route, stored) {
  let asked = '', answer = /** @type {any} */ (undefined);
  /** @param {Record<string, string | number | boolean>} query @param {AbortSignal} signal */
  return async (query, signal) => {
    const asking = JSON.stringify([query, stored()]);
    if (asking !== asked) [answer, asked] = [await call(route, {query, signal}), asking];
    return answer;
  };
}

/** @param {Visit} visit @param {() => string} filter @param {() => number | undefined} stored counts the topic's events */
export function plot({name, signal}, filter, stored) {
  const sample = onChange(path`topics/${name}/search`, stored), drawing = onChange(path`topics/${name}/chart`, stored);
  const draw = lineChart();
  /** @type {Record<string, string>} */
  const chosen = {max: AMOUNTS[1][0]};
  /** The choices that are typed, and not picked. @type {Set<string>} */
  const typed = new Set();
  let where = '';

  /** @type {import('../api.js').Watched<ReturnType<typeof survey>>} */
  const fields = watch(signal, () => chosen.value ? 30_000 : 2000, async signal => {
    const found = survey(await sample(SAMPLE, signal));
    if (!chosen.value && !typed.size && found.first.value) {
      Object.assign(chosen, found.first);
      chart.refresh();
    }
    return found;
  });
  /** @type {import('../api.js').Watched<Chart | undefined>} */
  const chart = watch(signal, () => chart.error?.code === 'invalid' ? Infinity : Math.max(3000, Number(chosen.max) / 10),
    async signal => chosen.value ? drawing({...chosen, where}, signal) : undefined);

  /** @param {string} label @param {string} key @param {string[][]} options */
  function choice(label, key, options) {
    /** @param {{target: HTMLInputElement}} event */
    const onchange = ({target: {value}}) => {
      if (value === OTHER) return typed.add(key);
      if (!value) typed.delete(key);
      chosen[key] = value;
      chart.refresh();
    };
    const listed = options.some(([value]) => value === (chosen[key] ?? '')) ? options : [...options, [chosen[key] ?? '']];
    return field(label, typed.has(key) ? input(key, {class: 'mono', value: chosen[key], placeholder: 'an expression', onchange})
      : select({name: key, onchange}, key === 'max' ? options : [...listed, [OTHER, 'An expression…']], chosen[key]));
  }

  /** @param {Chart} drawn */
  function picture({lines, groups, effort}) {
    if (!lines.length) return empty('There is nothing to draw', `None of the ${plural(effort.examined, 'event')} examined has a number there.`);
    return [
      draw(`${chosen.value} over time`, lines.map(({group, points}) =>
        ({name: cut(group, 40) || chosen.value, points: points.map(({time, mean, min, max}) => [Date.parse(time), mean, min, max])}))),
      h('p.foot', null, `From ${effort.left ? 'the newest' : 'all'} ${plural(effort.examined, 'event')}`, where && [', where ', code(where)], '.',
        groups > lines.length && ` The ${lines.length} largest of ${count(groups)} groups; a filter picks others.`),
    ];
  }

  return () => {
    if (where !== filter()) {
      where = filter();
      chart.refresh();
    }
    const {numbers = [], times = [], all = []} = fields.value ?? {};
    const named = (/** @type {string[]} */ names) => names.map(name => [name, cut(name, 40)]);
    const waiting = fields.value && !chosen.value ? h('p.foot', null, 'The newest events have no numeric field. An expression can make a number, such as ', code('len($body)'), '.') : loading();
    return card('Chart', fields.value && h('div.row', null,
      choice('Value', 'value', named(numbers)),
      choice('By', 'by', [['', 'nothing'], ['$key', 'the key'], ['$partition', 'the partition'], ...named(all)]),
      choice('Over', 'time', [['', 'the record’s time'], ...named(times)]),
      choice('Newest', 'max', AMOUNTS)),
    failure(chart) || failure(fields) || [doubts(chart.value?.effort), chart.value ? picture(chart.value) : waiting]);
  };
}
