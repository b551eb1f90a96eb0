// Try a change: edit a pipeline, and replay it over history.

/** @import {Finding, Visit} from '../types.js' */
import {call, path, watch} from '../api.js';
import {h, submitted} from '../dom.js';
import {editor, goTo, replaceText} from '../editor.js';
import {dateTime, sentence} from '../format.js';
import {hub, thing} from '../hub.js';
import {about, button, card, empty, failure, field, heading, input, linkTo, loading, select} from '../widgets.js';
import {startReplay} from './replay.js';

/** How long typing must rest before the text is checked. */
const REST = 250;
const STRETCHES = [['', 'All history'], ['300', 'The last 5 minutes'], ['3600', 'The last hour'], ['86400', 'The last day'], ['604800', 'The last week']];

/** @param {Visit} visit */
export function trialPage({name, signal}) {
  const draft = `draft ${hub.value?.namespace} ${name}`;
  let text = '', typing = 0;
  /** @type {ReturnType<typeof startReplay> | undefined} */
  let replay;

  const live = watch(signal, () => Infinity, async signal => {
    /** @type {{yaml: string}} */
    const {yaml} = await call(path`pipelines/${name}`, {signal});
    text = sessionStorage.getItem(draft) ?? yaml;
    checked.refresh();
    return yaml;
  });
  /** @type {import('../api.js').Watched<{yaml: string, valid: boolean, findings: Finding[]} | undefined>} */
  const checked = watch(signal, () => Infinity, async signal => {
    const yaml = text;
    return yaml || live.value ? {yaml, ...await call(path`pipelines/${name}/check`, {body: {yaml}, signal})} : undefined;
  });

  /** @param {string} next */
  function changed(next) {
    text = next;
    if (text === live.value) sessionStorage.removeItem(draft);
    else sessionStorage.setItem(draft, text);
    clearTimeout(typing);
    typing = setTimeout(checked.refresh, REST);
  }

  /** @param {Record<string, string>} fields */
  function run({from, until, flush}) {
    const mistake = checked.value?.yaml === text && checked.value.findings.find(finding => !finding.warning);
    if (mistake || !text.trim()) return goTo(mistake && mistake.line ? mistake : {line: 1, column: 1, message: ''});
    replay?.cancel();
    replay = startReplay(name, {yaml: text, from: from.trim(), until: until.trim()}, !!flush, signal);
  }

  /** A stretch ends at the pipeline's clock, which for old data is far from now. @param {{target: HTMLSelectElement}} event */
  function pickStretch({target: {value, form}}) {
    const clock = Date.parse(thing('pipeline', name)?.part?.clock ?? '') || Date.now();
    const {from, until} = /** @type {HTMLFormElement} */ (form);
    [from.value, until.value] = [value && dateTime(clock - Number(value) * 1000), ''];
  }

  return () => about('pipeline', name, () => {
    if (!live.value) return failure(live) || loading();
    const findings = checked.value?.yaml === text ? checked.value.findings : undefined;
    return [
      heading('Try a change', h('span.related', null, 'Replays', linkTo('pipeline', name), 'as edited here, over its history. Nothing is changed.')),
      h('div.trial', null,
        h('form', {onsubmit: submitted(run)}, card('Definition', button('Revert', () => replaceText(live.value ?? ''), {disabled: text === live.value}),
          editor(text, findings ?? [], changed),
          h('div', {id: 'findings', 'aria-live': 'polite'}, failure(checked) || verdict(findings, text === live.value)),
          h('div.row.stretch', null,
            field('Rows of', select({name: 'stretch', onchange: pickStretch}, STRETCHES)),
            field('From, UTC', input('from', {placeholder: 'the start'})),
            field('Until', input('until', {placeholder: 'the end'}))),
          h('div.row.spread', null,
            h('label.check', null, h('input', {type: 'checkbox', name: 'flush'}), 'Rows of open windows too'),
            h('button.primary', {title: 'Ctrl+Enter'}, 'Replay')))),
        replay?.view(text) ?? card('Result', null,
          empty('Edit the pipeline, then press Replay', 'You get the rows that it would have written, and how they differ from the live ones.'))),
    ];
  });
}

/** @param {Finding[] | undefined} findings @param {boolean} unchanged */
function verdict(findings, unchanged) {
  if (!findings?.length) return h('p.foot', null, findings ? unchanged ? 'This is the live definition.' : 'No mistakes.' : 'Checking…');
  return h('ul.findings', null, findings.map(finding => h('li', {class: finding.warning ? 'warn' : 'bad'},
    finding.line ? button(`Line ${finding.line}`, () => goTo(finding), {class: 'quiet'}) : h('b', null, 'Elsewhere in the file'),
    h('span', null, sentence(finding.message)))));
}
