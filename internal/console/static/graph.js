// The dataflow as a picture: links laid over a drawing of the edges.

/** @import {Thing} from './hub.js' */
/** @import {Slot} from './layout.js' */
import {h} from './dom.js';
import {perSecond, short} from './format.js';
import {layOut} from './layout.js';
import {hrefOf, icon} from './widgets.js';

/** An edge is dashed where it is a step's second input, or carries late or failed events.
 * @typedef {import('./layout.js').Edge & {dashed?: boolean}} Edge */

const NODE_HEIGHT = 70;
const [NARROWEST, WIDEST] = [136, 200];
const [LAYER_GAP, NODE_GAP] = [32, 18];
/** On a screen with less room than this, the flow runs downwards. */
const UPRIGHT_BELOW = 700;

/** @param {Thing[]} things @returns {Edge[]} */
export function edgesOf(things) {
  const known = new Set(things.map(thing => thing.id));
  const read = new Set(things.flatMap(({link}) => [...link?.from ?? [], ...link?.sides ?? []]));
  return things.flatMap(({id, link}) => link ? [
    ...(link.from ?? []).map(topic => ({from: `topic/${topic}`, to: id})),
    ...(link.sides ?? []).map(topic => ({from: `topic/${topic}`, to: id, dashed: true})),
    ...(link.to ?? []).map(topic => ({from: id, to: `topic/${topic}`})),
    ...[link.late, link.failed].filter(topic => topic && read.has(topic)).map(topic => ({from: id, to: `topic/${topic}`, dashed: true})),
  ] : []).filter(({from, to}) => known.has(from) && known.has(to));
}

/** Keeps the edges that lead to one of the ids, or on from one. @param {Edge[]} edges @param {string[]} ids */
export function edgesThrough(edges, ids) {
  /** @param {'from' | 'to'} near @param {'from' | 'to'} far */
  const reach = (near, far) => {
    const reached = new Set(ids), leaving = Map.groupBy(edges, edge => edge[near]);
    for (const id of reached) for (const edge of leaving.get(id) ?? []) reached.add(edge[far]);
    return reached;
  };
  const downstream = reach('from', 'to'), upstream = reach('to', 'from');
  return edges.filter(({from, to}) => downstream.has(from) || upstream.has(to));
}

/** @param {Thing} thing */
function remarkOn({topic, part, role, lag}) {
  if (topic) return `${short(topic.events)} ${topic.events === 1 ? 'event' : 'events'}`;
  if (role !== 'source') return `lag ${short(lag)}`;
  if (part?.running) return part.size ? `${Math.floor(100 * (part.done ?? 0) / part.size)}% read` : '';
  return part?.trouble ? '' : 'ended';
}

/** @param {Thing} thing @param {Record<string, string>} [style] */
export function node(thing, style) {
  const {id, role, name, link, passed, trouble: [worst]} = thing;
  const title = [name, ...thing.trouble.map(trouble => trouble.text)].join('\n');
  return h('a.node', {key: id, href: hrefOf(role, name), class: `${role} ${worst?.level ?? ''}`, style, title},
    h('span.role', null, icon(role), link?.kind ? `${link.kind} ${role}` : role),
    h('bdi.label', null, name),
    h('span.figures', null, h('b', null, perSecond(passed.rate)), h('span', null, remarkOn(thing))),
    worst && h('span.badge', {class: worst.level}, worst.label));
}

function centreFirstNode() {
  const first = /** @type {HTMLElement | null} */ (document.querySelector('.graph .node')), box = first?.closest('.graph');
  if (first && box) box.scrollLeft = first.offsetLeft + (first.offsetWidth - box.clientWidth) / 2;
}

/** Makes a graph's view, which lays it out anew only when its edges change. */
export function graph() {
  let shape = '', upright = false, laid = layOut(/** @type {Edge[]} */ ([]));
  /** @param {Map<string, Thing>} things @param {Edge[]} edges @param {number} room in pixels */
  return (things, edges, room) => {
    const next = JSON.stringify(edges);
    if (next !== shape) [shape, laid] = [next, layOut(edges)];
    if (upright !== (upright = room < UPRIGHT_BELOW)) requestAnimationFrame(centreFirstNode);
    const fitting = upright ? room / laid.breadth - NODE_GAP : (room + LAYER_GAP) / laid.layers - LAYER_GAP;
    const width = Math.floor(Math.min(Math.max(fitting, NARROWEST), WIDEST));
    const [length, girth] = upright ? [NODE_HEIGHT, width] : [width, NODE_HEIGHT];
    const gap = upright ? LAYER_GAP : Math.min(Math.max((room - width * laid.layers) / (laid.layers - 1), LAYER_GAP), 3 * LAYER_GAP);
    /** Turns distances along the flow and across it into x and y. @param {number} along @param {number} across */
    const xy = (along, across) => (upright ? [across, along] : [along, across]).map(Math.floor);
    /** @param {Slot} slot @param {number} along from the start of its layer @param {number} [across] from its middle */
    const spot = (slot, along, across = 0) => xy(slot.layer * (length + gap) + along, slot.across * (girth + NODE_GAP) + across);

    /** @param {{edge: Edge, via: Slot[]}} route */
    const draw = ({edge, via}) => {
      const end = via[via.length - 1];
      const curves = via.slice(1).map((slot, i) =>
        `${i ? 'L' : 'M'}${spot(via[i], length)}C${spot(via[i], length + gap * 0.6)} ${spot(slot, -gap * 0.6)} ${spot(slot, -5)}`);
      const rate = Math.min(...[edge.from, edge.to].map(id => things.get(id)?.passed.rate ?? 0));
      return h('g.edge', {class: `${rate > 0 ? 'flowing' : ''} ${edge.dashed ? 'dashed' : ''}`},
        h('path', {d: curves.join(''), 'stroke-width': (1.25 + Math.min(Math.log10(1 + rate), 5) * 0.35).toFixed(1)}),
        h('path.head', {d: `M${spot(end, 0)}L${spot(end, -7, -4)}L${spot(end, -7, 4)}Z`}));
    };
    const nodes = [...laid.slots].sort(([, a], [, b]) => a.layer - b.layer || a.across - b.across).map(([id, slot]) => {
      const [left, top] = spot(slot, 0, -girth / 2);
      return node(/** @type {Thing} */ (things.get(id)), {left: `${left}px`, top: `${top}px`, width: `${width}px`});
    });
    const [wide, high] = xy(laid.layers * (length + gap) - gap, laid.breadth * (girth + NODE_GAP));
    return h('div.graph', null, h('div', {style: {width: `${wide}px`, height: `${high}px`}},
      h('svg', {width: wide, height: high, 'aria-hidden': 'true'}, laid.routes.map(draw)), nodes));
  };
}
