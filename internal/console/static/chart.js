// Line charts over time. The drawing stretches to its box, and the labels lie over it as text.

import {h} from './dom.js';
import {dateTime, number, short} from './format.js';

/** A point is a time in milliseconds and a value, and may have the range that the value stands for.
 * @typedef {{name: string, points: [time: number, value: number, low?: number, high?: number][]}} Line */

const SIDE = 1000;
const FEW_POINTS = 40;
const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const TIME_STEPS = [1, 10, 100, 250, ...[SECOND, MINUTE].flatMap(unit => [1, 2, 5, 10, 15, 30].map(n => n * unit)),
  ...[1, 2, 3, 6, 12].map(n => n * HOUR), ...[1, 2, 7, 14, 30, 90, 365].map(n => n * DAY)];

/** @param {number} least */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find(n => n * power >= least) ?? 10);
}

/** @param {number} from @param {number} to @param {number} step */
function multiples(from, to, step) {
  const first = Math.ceil(from / step - 1e-9);
  return Array.from({length: Math.floor(to / step + 1e-9) - first + 1}, (_, i) => (first + i) * step + 0);
}

/** @param {number} at @param {number} step */
function timeLabel(at, step) {
  const text = new Date(at).toISOString();
  if (step >= 3 * HOUR) return step >= DAY ? text.slice(0, 10) : `${text.slice(5, 10)} ${text.slice(11, 16)}`;
  return step >= SECOND ? text.slice(11, step >= MINUTE ? 16 : 19) : text.slice(14, 23);
}

/** @param {Line[]} lines @param {boolean} [fromZero] @param {number} [span] the least, in milliseconds */
function scalesOf(lines, fromZero, span = 0) {
  const points = lines.flatMap(line => line.points);
  const times = [...new Set(points.map(([time]) => time))].sort((a, b) => a - b);
  const margin = times.length > 1 || span ? 0 : SECOND, end = times[times.length - 1] + margin, start = Math.min(times[0] - margin, end - span);
  const values = [...points.flatMap(([, value, low = value, high = value]) => [low, high]), ...fromZero ? [0] : []];
  const least = Math.min(...values), most = Math.max(...values);
  const step = roundStep(most / 4 - least / 4 || Math.abs(most) / 4 || 0.25);
  const bottom = Math.floor(least / step) * step, top = Math.max(Math.ceil(most / step) * step, bottom + step);
  const timeStep = TIME_STEPS.find(step => step >= (end - start) / 5) ?? roundStep((end - start) / 5);
  return {
    times, timeStep, timeTicks: multiples(start, end, timeStep), ticks: multiples(bottom, top, step),
    tickLabel: Math.max(-bottom, top) < 100 * step && Math.max(-bottom, top) < 1e15 ? short : number,
    x: (/** @type {number} */ time) => (time - start) / (end - start),
    y: (/** @type {number} */ value) => (top - value) / (top - bottom || 1),
  };
}

/** Makes a chart's view. Pointing, or the arrow keys, pick the time whose values its legend shows. */
export function lineChart() {
  /** @type {number | undefined} */
  let picked;
  /** @param {string} label @param {Line[]} lines with a point each, at least @param {{area?: boolean, span?: number, format?: (n: number) => string}} [options] */
  return (label, lines, {area, span, format = number} = {}) => {
    const {times, timeStep, timeTicks, ticks, tickLabel, x, y} = scalesOf(lines, area, span);
    const at = picked ?? times[times.length - 1];
    /** @param {number} time @param {number} value */
    const spot = (time, value) => `${(x(time) * SIDE).toFixed(1)} ${(y(value) * SIDE).toFixed(1)}`;
    /** @param {Line} line @param {number} i */
    const draw = ({points}, i) => {
      const path = points.map(([time, value]) => spot(time, value));
      const highs = points.map(([time, value, , high = value]) => spot(time, high));
      const lows = points.map(([time, value, low = value]) => spot(time, area ? 0 : low)).reverse();
      return h('g', {class: `line-${i}`},
        (area || points.some(([, , low, high]) => low !== high)) && h('path.band', {d: `M${[...highs, ...lows].join('L')}Z`}),
        h('path.stroke', {d: `M${path.join('L')}`}),
        points.length <= (area ? 1 : FEW_POINTS) && h('path.dots', {d: path.map(place => `M${place}h0`).join('')}));
    };
    /** @param {PointerEvent & {currentTarget: Element}} event */
    const point = ({clientX, currentTarget}) => {
      const {left, width} = currentTarget.getBoundingClientRect(), share = (clientX - left) / width;
      picked = nearest(times, time => x(time) - share);
    };
    /** @param {KeyboardEvent} event */
    const step = ({key}) => {
      if (key === 'ArrowLeft') picked = times.findLast(time => time < at) ?? at;
      if (key === 'ArrowRight') picked = times.find(time => time > at) ?? at;
    };
    const release = () => picked = undefined;
    return h('figure.chart', null,
      h('div.plot', {
        role: 'img', 'aria-label': label, tabindex: 0, style: {'--label': `${Math.max(...ticks.map(tick => tickLabel(tick).length))}ch`},
        onpointermove: point, onkeydown: step, onpointerleave: release, onblur: release,
      },
      ticks.map(tick => h('span.level', {style: {top: `${y(tick) * 100}%`}}, h('span', null, tickLabel(tick)))),
      timeTicks.map(tick => h('span.tick', {style: {left: `${x(tick) * 100}%`}}, timeLabel(tick, timeStep))),
      h('svg', {key: 'lines', viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: 'none'},
        lines.map(draw), picked !== undefined && h('path.cursor', {d: `M${x(at) * SIDE} 0v${SIDE}`}))),
      h('figcaption', null, h('time', null, `${dateTime(at)} UTC`), lines.map(({name, points}, i) =>
        h('span.entry', {class: `line-${i}`}, h('bdi', null, name), ' ', h('b', null, format(nearest(points, ([time]) => time - at)[1]))))));
  };
}

/** @template T @param {T[]} items @param {(item: T) => number} distance */
const nearest = (items, distance) => items.reduce((best, item) => Math.abs(distance(item)) < Math.abs(distance(best)) ? item : best);

/** @param {import('./counter.js').Counter} counter */
export function sparkline(counter) {
  const rates = counter.rates.slice(-30).map(([, rate]) => rate), top = Math.max(...rates);
  const spots = rates.map((rate, i) => `${30 - rates.length + i} ${(10 - 10 * rate / top).toFixed(1)}`);
  return h('svg.spark', {viewBox: '0 0 29 10', preserveAspectRatio: 'none', 'aria-hidden': 'true'}, top > 0 &&
    [h('path.band', {d: `M${30 - rates.length} 10L${spots.join('L')}V10`}), h('path', {d: `M${spots.join('L')}`})]);
}
