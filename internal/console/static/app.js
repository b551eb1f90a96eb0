// The frame around the pages, and the choice among them.

/** @import {View, Visit} from './types.js' */
import {session} from './api.js';
import {closeDialog, dialogView} from './dialog.js';
import {drawNow, h, mount, redraw} from './dom.js';
import {sentence} from './format.js';
import {hub} from './hub.js';
import {connectorPage} from './pages/connector.js';
import {flowPage} from './pages/flow.js';
import {groupPage, groupsPage} from './pages/groups.js';
import {pipelinePage, pipelinesPage} from './pages/pipeline.js';
import {queuePage, queuesPage} from './pages/queues.js';
import {limitedView, signInView} from './pages/signin.js';
import {topicPage} from './pages/topic.js';
import {topicsPage} from './pages/topics.js';
import {trialPage} from './pages/trial.js';
import {usagePage} from './pages/usage.js';
import {button, empty, icon, loading} from './widgets.js';

/** A star stands for a name. @type {Map<string, (visit: Visit) => View>} */
const PAGES = new Map(Object.entries({
  '': flowPage,
  'topics': topicsPage, 'topics/*': topicPage,
  'pipelines': pipelinesPage, 'pipelines/*': pipelinePage, 'pipelines/*/try': trialPage,
  'sources/*': connectorPage('source'), 'sinks/*': connectorPage('sink'),
  'groups': groupsPage, 'groups/*': groupPage,
  'queues': queuesPage, 'queues/*': queuePage,
  'usage': usagePage,
}));

const SECTIONS = [['', 'Flow'], ['topics', 'Topics'], ['pipelines', 'Pipelines'], ['groups', 'Groups'], ['queues', 'Queues'], ['usage', 'Usage']];

const noPage = () => () => empty('There is no such page', h('a', {href: '#/'}, 'Go to the flow.'));

/** @type {{hash: string, section: string, left: AbortController, view: View} | undefined} */
let page;

function leave() {
  page?.left.abort();
  page = undefined;
}

/** @param {string} text */
function unescaped(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** A page starts once the hub has let the user in. A topic's page needs no right on the whole namespace. */
function content() {
  const {error, value} = hub, [section, name, ...rest] = location.hash.slice(2).split('/');
  const route = [section, name && '*', ...rest].filter(Boolean).join('/');
  if (error?.code === 'unauthorized' || error?.code === 'not_found' || error?.code === 'invalid') return leave(), signInView(error);
  if (error?.code === 'forbidden' && route !== 'topics/*') return leave(), limitedView(error);
  if (page?.hash !== location.hash) {
    leave();
    if (!value && error?.code !== 'forbidden') return error ? empty('The hub cannot be read', sentence(error.message)) : loading();
    const left = new AbortController(), visit = {name: unescaped(name ?? ''), signal: left.signal};
    page = {hash: location.hash, section, left, view: (PAGES.get(route) ?? noPage)(visit)};
    document.title = [visit.name || SECTIONS.find(([path]) => path === section)?.[1], value?.namespace, 'Weir'].filter(Boolean).join(' · ');
  }
  return page.view();
}

/** @param {string | null} theme null follows the system */
const wear = theme => document.documentElement.style.colorScheme = theme ?? '';

function switchTheme() {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  if ((localStorage.getItem('theme') ?? system) === system) localStorage.setItem('theme', system === 'dark' ? 'light' : 'dark');
  else localStorage.removeItem('theme');
  wear(localStorage.getItem('theme'));
}

const focusMain = () => document.querySelector('main')?.focus({preventScroll: true});

function frame() {
  const main = content(), {error} = hub, lost = error?.passing;
  const banner = lost ? 'The connection to the hub is lost. What you see may be out of date. Reconnecting…' : error?.code === 'internal' && sentence(error.message);
  return [
    button('Skip to the page', focusMain, {class: 'skip'}),
    h('header.top', null,
      h('a.brand', {href: '#/'}, h('img', {src: 'console/icon.svg', alt: ''}), 'Weir', h('span', null, hub.value?.namespace)),
      h('nav', {'aria-label': 'Sections'}, page && hub.value && SECTIONS.map(([path, label]) =>
        h('a', {href: `#/${path}`, 'aria-current': path === page?.section && 'page'}, label))),
      h('div.actions', null,
        (lost || page) && h('span.pulse', {class: lost && 'bad'}, lost ? 'Offline' : 'Live'),
        h('button.quiet', {onclick: switchTheme, 'aria-label': 'Switch between light and dark', title: 'Light or dark'}, icon('theme')),
        session.authorization && error?.code !== 'unauthorized' && button('Sign out', session.signOut, {class: 'quiet'}))),
    h('div.banner', {role: 'alert'}, banner && h('p', null, banner)),
    h('main', {key: page?.hash ?? 'outside', tabindex: -1, class: lost && 'stale'}, main),
    dialogView(),
  ];
}

addEventListener('hashchange', () => {
  closeDialog();
  drawNow();
  scrollTo(0, 0);
  focusMain();
});
addEventListener('resize', redraw);
wear(localStorage.getItem('theme'));
mount(frame);
