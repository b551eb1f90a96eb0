/** @import {ApiError} from '../api.js' */
import {session} from '../api.js';
import {h, submitted} from '../dom.js';
import {sentence} from '../format.js';
import {hub} from '../hub.js';
import {code, field, hrefOf, input, notice} from '../widgets.js';

/** @param {Record<string, string>} fields */
function signIn({token, namespace}) {
  // What is copied from a terminal may be in quotes or on several lines, and a header holds neither those nor other scripts.
  const secret = token.trim().replace(/^["']|["']$/g, '').replace(/^(Authorization:\s*)?(Bearer\s+)?/i, '').replace(/[^ -~]/g, '');
  session.signIn(secret && `Bearer ${secret}`, namespace.trim());
  hub.value = undefined;
  hub.refresh();
}

/** @param {ApiError} refusal */
export function signInView(refusal) {
  const tried = session.authorization || refusal.code !== 'unauthorized';
  return h('form.card.gate', {key: 'sign in', onsubmit: submitted(signIn)},
    h('h1', null, 'Sign in'),
    h('p', null, 'This hub needs a token. Make one with ', code('weir token FILE POLICY'), '. It stays in this tab, and gives you its policy’s rights.'),
    tried && notice('bad', sentence(refusal.message)),
    field('Token or connection string', input('token', {type: 'password', autofocus: true, placeholder: 'SharedAccessSignature sr=…'})),
    field('Namespace, if this address serves several', input('namespace', {value: session.namespace})),
    h('button.primary', null, 'Sign in'));
}

/** For those who have rights on topics, but not on the whole namespace. @param {ApiError} refusal */
export const limitedView = refusal => h('form.card.gate', {key: 'limited', onsubmit: submitted(({topic}) => location.hash = hrefOf('topic', topic.trim()))},
  h('h1', null, 'Open a topic'),
  notice('note', sentence(refusal.message)),
  h('p', null, 'The flow and the lists need ', code('manage'), ' on the whole namespace. You can open a topic that you may read or send to.'),
  field('Topic', input('topic', {required: true, autofocus: true})),
  h('button.primary', null, 'Open'));
