// The pieces that pages are made of.

/** @import {Child, Props} from './dom.js' */
/** @import {Thing} from './hub.js' */
import {h} from './dom.js';
import {count, sentence} from './format.js';
import {hub, thing} from './hub.js';

/** A table shows this many rows, until it is asked for all. */
const ROWS = 250;

/** @type {Record<string, string>} */
const ICONS = {
  source: 'M2 8h8M7 5l3 3-3 3M10 3h3v10h-3',
  topic: 'M2.5 4h11M2.5 8h11M2.5 12h7',
  pipeline: 'M2 3h12l-4.5 5.5v4l-3 1.5v-5.5z',
  sink: 'M8 2v8M5 7l3 3 3-3M3 10v3.5h10V10',
  queue: 'M3 4v8M6.5 4v8M10 5.5 13 8l-3 2.5',
  group: 'M6 7a2 2 0 1 0 0-4 2 2 0 0 0 0 4M2 13c0-4.5 8-4.5 8 0M10.5 3.2a2 2 0 0 1 0 3.6M12 9.8c1.3.5 2 1.6 2 3.2',
  theme: 'M8 2a6 6 0 1 0 6 7 4.7 4.7 0 0 1-6-7',
};

/** @param {string} name */
export const icon = name => h('svg.icon', {class: name, viewBox: '0 0 16 16', 'aria-hidden': 'true'}, h('path', {d: ICONS[name]}));

/** @param {string} role @param {string} name */
export const hrefOf = (role, name) => `#/${role}s/${encodeURIComponent(name)}`;

/** @param {string} role @param {string} name */
export const linkTo = (role, name) => h('a.thing', {href: hrefOf(role, name)}, icon(role), h('bdi', null, name));

/** @param {Child} title @param {Child} [about] @param {Child[]} actions */
export const heading = (title, about, ...actions) =>
  h('header.heading', null, h('div', null, h('h1', null, title), h('div.about', null, about)), h('div.actions', null, actions));

/** @param {string} title @param {Child} tools @param {Child[]} content */
export const card = (title, tools, ...content) =>
  h('section.card', {'aria-label': title}, h('header', null, h('h2', null, title), h('div.tools', null, tools)), content);

/** @param {string} label @param {() => unknown} onclick @param {Props} [props] */
export const button = (label, onclick, props) => h('button', {type: 'button', onclick, ...props}, label);

/** @param {string} label @param {Child} control */
export const field = (label, control) => h('label.field', null, h('span', null, label), control);

/** @param {string} name @param {Props} [props] */
export const input = (name, props) => h('input', {name, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...props});

/** @param {Props} props @param {string[][]} options of value and label @param {string} [chosen] */
export const select = (props, options, chosen) =>
  h('select', props, options.map(([value, label]) => h('option', {key: value, value, selected: value === chosen}, label ?? value)));

/** @param {[label: string, value: Child, remark?: Child][]} all */
export const stats = (...all) =>
  h('dl.stats', null, all.map(([label, value, remark]) => h('div', null, h('dt', null, label), h('dd', null, value, h('small', null, remark)))));

/** @param {string} title @param {Child[]} advice */
export const empty = (title, ...advice) => h('div.empty', null, h('strong', null, title), h('p', null, advice));

/** @param {string} text */
export const code = text => h('code', null, text);

export const loading = () => h('div.empty.loading', null, 'Loading…');

/** @param {string} level @param {Child[]} content */
export const notice = (level, ...content) => h('p.notice', {class: level, role: level === 'bad' && 'alert'}, content);

/** Shows what a load ran into, but for a lost hub, which the whole page tells of. @param {{error?: import('./api.js').ApiError}} watched */
export const failure = ({error}) => error && !(error.passing && hub.error?.passing) && notice('bad', sentence(error.message));

/** @param {Thing} [of] */
export const badges = of => h('span.badges', null, of?.trouble.map(({level, label, text}) => h('span.badge', {class: level, title: text}, label)));

/** Shows all that is marked of a thing, but for the counts that its page has anyway. @param {Thing} [of] */
export const troubleOf = of =>
  h('div.notices', null, of?.trouble.filter(({label}) => !/^\d.*(failed|late)$/.test(label)).map(({level, text}) => notice(level, text)));

/** @param {number} share of 1 */
export const bar = share => h('span.bar', {'aria-hidden': 'true'}, h('span', {style: {width: `${Math.round(Math.min(share || 0, 1) * 100)}%`}}));

/** Gives a thing to view, or says why there is none. @param {string} role @param {string} name @param {(found: Thing) => Child} view */
export function about(role, name, view) {
  const found = thing(role, name);
  return found ? view(found) : empty(`There is no ${role} named “${name}”`, 'It may have been renamed or removed. ', h('a', {href: '#/'}, 'See what there is.'));
}

/** @param {string} label @param {(string[] | undefined)[]} lists */
export function topicsIn(label, ...lists) {
  const names = lists.flatMap(list => list ?? []);
  return names.length > 0 && h('span.related', null, label, names.map(name => linkTo('topic', name)));
}

/** @template T @typedef {{label: string, cell: (row: T) => Child, numeric?: boolean}} Column */

/** @template T @param {string} label @param {(row: T) => number} of @param {(n: number) => string} [format] @returns {Column<T>} */
export const figure = (label, of, format = count) => ({label, numeric: true, cell: row => of(row) ? format(of(row)) : h('span.faint', null, format(0))});

/** @type {Set<string>} */
const unfolded = new Set();

/** @template T @param {string} label @param {T[]} rows @param {Column<T>[]} columns @param {(row: T) => Props} [propsOf] */
export function table(label, rows, columns, propsOf) {
  const id = `${location.hash} ${label}`, shown = unfolded.has(id) ? rows : rows.slice(0, ROWS);
  return h('div.table', {role: 'region', 'aria-label': label, tabindex: 0},
    h('table', null,
      h('thead', null, h('tr', null, columns.map(({label, numeric}) => h('th', {scope: 'col', class: numeric && 'numeric'}, label)))),
      h('tbody', null, shown.map(row => h('tr', propsOf?.(row), columns.map(({cell, numeric}) => h('td', {class: numeric && 'numeric'}, cell(row))))))),
    shown.length < rows.length && h('p.more', null, button(`Show all ${count(rows.length)}`, () => unfolded.add(id))));
}

/** A box that narrows a list by name. @param {string} label */
export function finder(label) {
  let text = '';
  return {
    view: () => input('find', {type: 'search', placeholder: label, 'aria-label': label, oninput: event => text = event.target.value.trim().toLowerCase()}),
    /** @param {{name: string}} item */
    accepts: item => item.name.toLowerCase().includes(text),
    get text() { return text; },
  };
}
