// Lays a graph with no cycles out in layers, so that every edge runs the same way and few cross.

/** A place in a layer. One with no id only lets a long edge pass.
 * @typedef {{id?: string, layer: number, across: number, before: Slot[], after: Slot[]}} Slot */
/** @typedef {{from: string, to: string}} Edge */

const SWEEPS = 6;
/** The room that a passing edge takes, where a node takes 1. */
const PASSAGE = 0.25;
const BETWEEN_ISLANDS = 0.15;

/**
 * @template {Edge} E @param {E[]} edges
 * @returns {{slots: Map<string, Slot>, routes: {edge: E, via: Slot[]}[], layers: number, breadth: number}}
 */
export function layOut(edges) {
  /** @type {Map<string, Slot>} */
  const slots = new Map();
  /** @param {string} id */
  const slot = id => slots.get(id) ?? /** @type {Slot} */ (slots.set(id, {id, layer: 0, across: 0, before: [], after: []}).get(id));
  for (const {from, to} of edges) join(slot(from), slot(to));
  assignLayers([...slots.values()]);
  for (const each of slots.values()) [each.before, each.after] = [[], []];
  const routes = edges.map(edge => ({edge, via: route(slot(edge.from), slot(edge.to))}));
  let breadth = 0;
  for (const island of islands([...slots.values()])) breadth = arrange(island, breadth) + BETWEEN_ISLANDS;
  return {slots, routes, layers: Math.max(0, ...[...slots.values()].map(({layer}) => layer + 1)), breadth: Math.max(breadth - BETWEEN_ISLANDS, 0)};
}

/** @param {Slot} from @param {Slot} to */
function join(from, to) {
  from.after.push(to);
  to.before.push(from);
}

/** Puts each slot after all that lead to it, and one that nothing leads to just before its first reader. @param {Slot[]} slots */
function assignLayers(slots) {
  const waiting = new Map(slots.map(slot => [slot, slot.before.length]));
  const order = slots.filter(slot => !slot.before.length);
  for (const slot of order) {
    for (const next of slot.after) {
      next.layer = Math.max(next.layer, slot.layer + 1);
      waiting.set(next, (waiting.get(next) ?? 0) - 1);
      if (!waiting.get(next)) order.push(next);
    }
  }
  for (const slot of slots) if (!slot.before.length) slot.layer = Math.max(Math.min(...slot.after.map(next => next.layer)) - 1, 0);
}

/** @param {Slot} from @param {Slot} to */
function route(from, to) {
  const via = [from];
  for (let layer = from.layer + 1; layer < to.layer; layer++) via.push({layer, across: 0, before: [], after: []});
  via.push(to);
  via.slice(1).forEach((slot, i) => join(via[i], slot));
  return via;
}

/** @param {Slot[]} slots */
function* islands(slots) {
  const left = new Set(slots);
  for (const first of left) {
    const island = new Set([first]);
    for (const slot of island) {
      left.delete(slot);
      for (const next of [...slot.after, ...slot.before]) island.add(next);
    }
    yield [...island];
  }
}

/** Draws each slot towards its neighbours, from one side and the other in turn. Gives where the island ends.
 * @param {Slot[]} island @param {number} start */
function arrange(island, start) {
  const layers = [...Map.groupBy(island, slot => slot.layer)].sort(([a], [b]) => a - b).map(([, slots]) => slots);
  for (let sweep = 0; sweep <= SWEEPS; sweep++) {
    for (const layer of sweep % 2 ? layers.toReversed() : layers) {
      for (const slot of layer) {
        const near = sweep % 2 ? slot.after : slot.before;
        if (near.length) slot.across = near.reduce((total, {across}) => total + across, 0) / near.length;
      }
      spread(layer.sort((a, b) => a.across - b.across));
    }
  }
  const shift = start - Math.min(...island.map(slot => slot.across - room(slot) / 2));
  for (const slot of island) slot.across += shift;
  return Math.max(...island.map(slot => slot.across + room(slot) / 2));
}

/** @param {Slot} slot */
const room = slot => slot.id ? 1 : PASSAGE;

/** Parts slots that overlap, moving them as little as it can: a run of them is centred on where its members want to be.
 * @param {Slot[]} layer in order */
function spread(layer) {
  /** @type {{slots: Slot[], start: number, size: number}[]} */
  const runs = [];
  for (const slot of layer) {
    let run = {slots: [slot], start: slot.across - room(slot) / 2, size: room(slot)};
    for (let last = runs.at(-1); last && last.start + last.size > run.start; last = runs.at(-1)) {
      const slots = [...last.slots, ...run.slots];
      const start = (last.start * last.slots.length + (run.start - last.size) * run.slots.length) / slots.length;
      run = {slots, start, size: last.size + run.size};
      runs.pop();
    }
    runs.push(run);
  }
  for (let {slots, start} of runs) {
    for (const slot of slots) [slot.across, start] = [start + room(slot) / 2, start + room(slot)];
  }
}
