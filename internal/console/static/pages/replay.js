// One trial replay: its difference from the live rows, and then its rows.

/** @import {Child} from '../dom.js' */
/** @import {Counts, Difference} from '../types.js' */
import {ApiError, asApiError, path, stream} from '../api.js';
import {h, redraw} from '../dom.js';
import {count, plural, sentence} from '../format.js';
import {thing} from '../hub.js';
import {cell, columnsOf, fieldsOf, plainColumns} from '../rows.js';
import {button, card, empty, notice, table} from '../widgets.js';

/** So many rows and differences are kept. Beyond MAX_COUNTED, differences are not even counted. */
const [MAX_KEPT, MAX_COUNTED, MAX_NOTICES] = [500, 100_000, 20];

/** @typedef {{kind: 'added' | 'removed' | 'changed', live: Map<string, unknown>, replayed: Map<string, unknown>}} Change */

/** @param {string} pipeline @param {{yaml: string, from: string, until: string}} request @param {boolean} flush @param {AbortSignal} left */
export function startReplay(pipeline, request, flush, left) {
  const cancelled = new AbortController(), signal = AbortSignal.any([cancelled.signal, left]);
  const tally = {added: 0, removed: 0, changed: 0}, differing = () => tally.added + tally.removed + tally.changed;
  const changes = /** @type {Change[]} */ ([]), rows = /** @type {Map<string, unknown>[]} */ ([]), notices = /** @type {Set<string>} */ (new Set());
  const live = () => thing('pipeline', pipeline)?.part?.total, comparable = !!live()?.read;
  let doing = '', progress = 0, tab = comparable ? 'Differences' : 'Rows', compared = false, listed = false;
  /** @type {Counts | undefined} */
  let counts;
  /** @type {ApiError | undefined} */
  let error;

  /** @param {string} label @param {object} options @param {(line: any) => boolean} take says whether to go on */
  async function pass(label, options, take) {
    [doing, progress] = [label, 0];
    for await (const line of stream(path`pipelines/${pipeline}/replay`, {body: {...request, ...options}, signal})) {
      redraw();
      if (line.counts) return counts ??= line.counts;
      if (line.progress) progress = line.progress.done / (line.progress.total || 1);
      else if (line.notice) notices.size < MAX_NOTICES && notices.add(line.notice);
      else if (!take(line)) return;
    }
    throw new ApiError('lost', 'the hub went away before the replay had finished');
  }

  /** @param {{difference: Difference}} line */
  function takeDifference({difference: {live, replayed}}) {
    const kind = live === undefined ? 'added' : replayed === undefined ? 'removed' : 'changed';
    tally[kind]++;
    if (changes.length < MAX_KEPT) changes.push({kind, live: fieldsOf(live), replayed: fieldsOf(replayed)});
    return differing() < MAX_COUNTED;
  }

  (async () => {
    try {
      if (comparable) await pass('Comparing with the live rows…', {diff: true}, takeDifference);
      compared = comparable;
      await pass('Gathering the rows…', {flush}, ({body}) => rows.push(fieldsOf(body)) < MAX_KEPT);
      listed = true;
    } catch (cause) {
      if (!signal.aborted) error = asApiError(cause);
    }
    doing = '';
    redraw();
  })();

  function differences() {
    if (!comparable) return empty('There is nothing to compare with', 'The live pipeline has read no event yet.');
    if (!changes.length) return compared && empty('No row differs', 'As far as the live pipeline has come, this definition writes exactly the same.');
    const more = differing() >= MAX_COUNTED ? `more than ${count(MAX_COUNTED)}` : count(differing());
    return [
      table('Differences', changes, [
        {label: 'Row', cell: ({kind}) => h('span.badge', {class: kind}, kind)},
        ...columnsOf(changes.flatMap(({live, replayed}) => [replayed, live]), compare),
      ], ({kind}) => ({class: kind})),
      differing() > changes.length && h('p.foot', null, `The first ${MAX_KEPT} of ${more}. Narrow the stretch to see others.`),
    ];
  }

  function result() {
    if (!rows.length) return listed && empty('It writes no rows in this stretch', flush ? 'Try a wider one.' : 'Try a wider one, or take the rows of open windows too.');
    return [table('Rows', rows, plainColumns(rows)), rows.length === MAX_KEPT && h('p.foot', null, `The first ${MAX_KEPT}. Narrow the stretch to see others.`)];
  }

  return {
    cancel: () => cancelled.abort(),
    /** @param {string} yaml as it is now */
    view: yaml => card('Result',
      doing ? button('Cancel', () => cancelled.abort()) : h('div.tabs', {role: 'group', 'aria-label': 'Show'},
        ['Differences', 'Rows'].map(label => button(label, () => tab = label, {'aria-pressed': String(tab === label)}))),
      h('div.notices', {'aria-live': 'polite'},
        doing && h('label.working', null, doing, h('progress', {value: progress || undefined})),
        cancelled.signal.aborted && notice('note', 'Cancelled.'),
        error && notice('bad', sentence(error.message.replace(/--(from|until)/g, '$1'))),
        yaml !== request.yaml && notice('note', 'The definition has been edited since this replay.'),
        !!counts?.failed && notice('warn', `${plural(counts.failed, 'event')} failed in the replay. Live, ${count(live()?.failed ?? 0)} have.`),
        [...notices].map(text => notice('warn', sentence(text))),
        compared && h('p.tally', null,
          Object.entries(tally).map(([kind, n]) => h('span.badge', {class: n > 0 && kind}, `${count(n)} ${kind}`)),
          counts && `${plural(counts.read, 'event')} read, ${plural(counts.written, 'row')} written, ${count(counts.late)} late`)),
      h('div.tall', null, tab === 'Rows' ? result() : differences())),
  };
}

/** @param {Change} change @param {string} name @returns {Child} */
function compare({kind, live, replayed}, name) {
  const [before, after] = [live.get(name), replayed.get(name)];
  if (kind !== 'changed' || JSON.stringify(before) === JSON.stringify(after)) return cell(kind === 'removed' ? before : after);
  return [before !== undefined && h('del', null, cell(before)), ' ', after !== undefined && h('ins', null, cell(after))];
}
