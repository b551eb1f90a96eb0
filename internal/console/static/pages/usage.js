/** @import {Meter, Usage, Visit} from '../types.js' */
import {call, watch} from '../api.js';
import {lineChart} from '../chart.js';
import {Counter} from '../counter.js';
import {h} from '../dom.js';
import {bytes, count, dateTime, duration, perSecond} from '../format.js';
import {bar, card, failure, figure, heading, loading, stats, table} from '../widgets.js';

/** What one throughput unit gives in a second. @type {{name: string, unit: number, of: (meter: Meter) => number}[]} */
const ALLOWANCES = [
  {name: 'events in', unit: 1000, of: meter => meter.in.events},
  {name: 'bytes in', unit: 1 << 20, of: meter => meter.in.bytes},
  {name: 'bytes out', unit: 2 << 20, of: meter => meter.out.bytes},
];

/** @param {number} n */
const units = n => n.toFixed(n < 100 ? 2 : 0);

/** @param {Visit} visit */
export function usagePage({signal}) {
  const draw = lineChart(), allowances = ALLOWANCES.map(allowance => ({...allowance, counter: new Counter()}));
  const usage = watch(signal, () => 1500, async signal => {
    /** @type {Usage} */
    const read = await call('usage', {signal});
    for (const {counter, of} of allowances) counter.note(of(read.total));
    return read;
  });
  return () => {
    if (!usage.value) return failure(usage) || loading();
    const {since, throughput_units: limit, total, policies, publishers} = usage.value;
    const [eventsIn, bytesIn, bytesOut] = allowances.map(({counter}) => counter.rate ?? 0);
    const used = Math.max(...allowances.map(({counter, unit}) => (counter.rate ?? 0) / unit));
    const lines = allowances.map(({name, counter, unit}) => ({name, points: counter.rates.map(([at, rate]) => /** @type {[number, number]} */ ([at, rate / unit]))}));
    return [
      heading('Usage', `What clients have sent and read since ${dateTime(since)} UTC. Sources, pipelines and sinks are not metered.`),
      failure(usage),
      stats(['Throughput units used', [units(used), limit > 0 && bar(used / limit)], limit ? `of ${count(limit)}` : 'no limit is set'],
        ['In', perSecond(eventsIn), `${bytes(bytesIn)}/s`], ['Out', `${bytes(bytesOut)}/s`, `${bytes(total.out.bytes)} in all`],
        ['Throttled', count(total.throttled), `readers slowed for ${duration(total.slowed_seconds)}`]),
      card('Throughput units', 'One is 1,000 events or 1 MB in, and 2 MB out, a second',
        lines[0].points.length ? draw('Throughput units used', lines, {area: true, span: 60_000, format: units}) : loading()),
      meters('Policy', {'all clients': total, ...policies}),
      Object.keys(publishers ?? {}).length > 0 && meters('Publisher', publishers),
    ];
  };
}

/** @param {string} label @param {Record<string, Meter>} all */
function meters(label, all) {
  const rows = Object.entries(all).map(([name, meter]) => ({name, ...meter})).sort((a, b) => b.in.bytes - a.in.bytes);
  return card(`By ${label.toLowerCase()}`, null, table(label, rows, [
    {label, cell: ({name}) => h('bdi', null, name)},
    figure('Events in', row => row.in.events), figure('Bytes in', row => row.in.bytes, bytes),
    figure('Events out', row => row.out.events), figure('Bytes out', row => row.out.bytes, bytes),
    figure('Throttled', row => row.throttled),
  ]));
}
