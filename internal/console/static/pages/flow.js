/** @import {Thing} from '../hub.js' */
import {h} from '../dom.js';
import {count, perSecond, plural, size, sum} from '../format.js';
import {edgesOf, edgesThrough, graph, node} from '../graph.js';
import {asides, things} from '../hub.js';
import {severity} from '../trouble.js';
import {card, code, empty, finder, heading, linkTo, stats, table} from '../widgets.js';

/** The page's margins and a card's, in pixels. */
const margins = () => innerWidth < 760 ? 52 : 84;
const MAX_PAGE = 1440;

export function flowPage() {
  const draw = graph(), find = finder('Find a part or topic');
  return () => {
    const all = things(), hidden = asides(), topics = things('topic'), allEdges = edgesOf(all);
    if (!all.length) {
      return [heading('Flow'), card('Dataflow', null, empty('Nothing flows here yet',
        'Add ', code('topics'), ', ', code('sources'), ' or ', code('pipelines'), ' to the Weir file, and send the process SIGHUP. They appear here at once.'))];
    }
    const edges = find.text ? edgesThrough(allEdges, all.filter(find.accepts).map(thing => thing.id)) : allEdges;
    const joined = new Set(allEdges.flatMap(({from, to}) => [from, to]));
    const alone = all.filter(thing => !joined.has(thing.id) && !(thing.topic && hidden.has(thing.name)) && find.accepts(thing));
    const room = Math.min(document.documentElement.clientWidth, MAX_PAGE) - margins();
    return [
      heading('Flow', null, find.view()),
      summary(all, topics),
      (edges.length > 0 || !alone.length) && card('Dataflow', null,
        edges.length ? draw(new Map(all.map(thing => [thing.id, thing])), edges, room) : empty(`Nothing is named like “${find.text}”`)),
      attention(all.filter(find.accepts)),
      alone.length > 0 && card('On their own', `${count(alone.length)} that no part reads or writes`, h('div.tiles', null, alone.map(thing => node(thing)))),
    ];
  };
}

/** @param {Thing[]} all @param {Thing[]} topics */
function summary(all, topics) {
  const rate = topics.some(({passed}) => passed.rate !== undefined) ? sum(topics, ({passed}) => passed.rate ?? 0) : undefined;
  const held = {bytes: sum(topics, ({topic}) => topic?.bytes ?? 0), events: sum(topics, ({topic}) => topic?.events ?? 0)};
  const pipelines = things('pipeline');
  return stats(
    ['Rate', perSecond(rate), 'into all topics'],
    ['Stored', size(held), plural(held.events, 'event')],
    ['Lag', count(sum(all, thing => thing.lag)), 'events yet to be read'],
    ['Pipelines', count(pipelines.length), `${count(pipelines.filter(({part}) => part?.running).length)} running`]);
}

/** @param {Thing[]} all */
function attention(all) {
  const marked = all.filter(thing => thing.trouble.length && !thing.topic).sort((a, b) => severity(b.trouble[0]) - severity(a.trouble[0]));
  return marked.length > 0 && card('Needs attention', null, table('Trouble', marked, [
    {label: 'Where', cell: ({role, name}) => linkTo(role, name)},
    {label: 'What', cell: ({trouble}) => h('ul.troubles', null, trouble.map(({level, text}) => h('li', {class: level}, text)))},
  ], ({id}) => ({key: id})));
}
