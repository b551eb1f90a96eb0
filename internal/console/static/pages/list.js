// What the pages that list things of one role have in common.

/** @import {Child} from '../dom.js' */
/** @import {Thing} from '../hub.js' */
/** @import {Column} from '../widgets.js' */
import {sparkline} from '../chart.js';
import {h} from '../dom.js';
import {perSecond} from '../format.js';
import {badges, empty, figure, finder, heading, linkTo, table} from '../widgets.js';

/** @param {string} label @returns {Column<Thing>} */
export const rateColumn = label => ({label, numeric: true, cell: ({passed}) => h('span.rate', null, sparkline(passed), h('span', null, perSecond(passed.rate)))});

/** @type {Column<Thing>} */
export const lagColumn = figure('Lag', thing => thing.lag);

/** @param {string} title @param {{items: () => Thing[], columns: Column<Thing>[], none: Child, tools?: () => Child}} list */
export function listPage(title, {items, columns, none, tools}) {
  const find = finder('Find by name');
  /** @type {Column<Thing>} */
  const name = {label: 'Name', cell: thing => [linkTo(thing.role, thing.name), badges(thing)]};
  return () => {
    const all = items().sort((a, b) => a.name < b.name ? -1 : 1), shown = all.filter(find.accepts);
    const nothing = all.length ? empty(`Nothing is named like “${find.text}”`) : none;
    return [
      heading(title, null, tools?.(), all.length > 0 && find.view()),
      h('section.card.list', null, shown.length ? table(title, shown, [name, ...columns], ({id}) => ({key: id})) : nothing),
    ];
  };
}
