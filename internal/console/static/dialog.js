// Every change is asked for in a dialog, which shows its refusal in place.

/** @import {Child} from './dom.js' */
import {asApiError} from './api.js';
import {drawNow, h, redraw, submitted} from './dom.js';
import {sentence} from './format.js';
import {hub} from './hub.js';
import {button, notice} from './widgets.js';

const TOAST_LIFE = 6000;

/** run gives what to say once it is done. @typedef {{title: string, body: Child, action: string, run: (fields: Record<string, string>) => Promise<string>}} Question */

/** @type {Question & {busy?: boolean, refusal?: string} | undefined} */
let open;
let toast = '';
let fading = 0;

const element = () => document.querySelector('dialog');

/** @param {Question} question */
export function ask(question) {
  open = question;
  drawNow();
  element()?.showModal();
}

export const closeDialog = () => element()?.close();

/** @param {Record<string, string>} fields */
async function answer(fields) {
  const question = open;
  if (!question || question.busy) return;
  question.busy = true;
  try {
    toast = await question.run(fields);
    if (open === question) closeDialog();
    clearTimeout(fading);
    fading = setTimeout(() => (toast = '', redraw()), TOAST_LIFE);
    hub.refresh();
  } catch (cause) {
    const error = asApiError(cause);
    question.refusal = error.code === 'lost' ? 'The hub did not answer, so this may or may not have been done.' : sentence(error.message);
  }
  question.busy = false;
  redraw();
}

export const dialogView = () => [
  h('dialog', {'aria-labelledby': 'question', onclose: event => event.target.open || (open = undefined)}, open && h('form', {onsubmit: submitted(answer)},
    h('h2', {id: 'question'}, open.title),
    h('div.stack', null, open.body),
    open.refusal && notice('bad', open.refusal),
    h('div.actions', null, button('Cancel', closeDialog), h('button.primary', {'aria-busy': String(!!open.busy)}, open.action)))),
  h('div.toast', {role: 'status'}, toast && h('p', null, toast)),
];
