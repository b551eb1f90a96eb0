// A text area for YAML. Its own text is transparent, and lies over a copy with colours and marks.

/** @import {Child} from './dom.js' */
/** @import {Finding} from './types.js' */
import {h} from './dom.js';

/** @param {string} line @param {Finding[]} [findings] on it @returns {Child} */
export function colouredYAML(line, findings = []) {
  const characters = [...line], classes = characters.map(() => '');
  /** @param {number} from @param {string} text @param {string} name */
  const paint = (from, text, name) => [...text].forEach((_, i) => classes[from + i] += ` ${name}`);
  for (const {0: text, 1: comment, 2: string, 3: key, index} of line.matchAll(/((?<!\S)#.*)|("[^"]*"|'[^']*')|([\w$.-]+)(?=:(?: |$))|\b\d[\w.]*/g)) {
    paint([...line.slice(0, index)].length, text, comment ? 'faint' : string ? 'string' : key ? 'name' : 'number');
  }
  for (const {column, warning} of findings) {
    const from = Math.min(column - 1, characters.length);
    if (from === characters.length) {
      characters.push(' ');
      classes.push('');
    }
    paint(from, /^(?:[\p{L}\p{N}_$.-]+|.)/u.exec(characters.slice(from).join(''))?.[0] ?? '', warning ? 'doubtful' : 'wrong');
  }
  const starts = classes.flatMap((name, i) => name === classes[i - 1] ? [] : [i]);
  return starts.map((start, i) => h('span', {class: classes[start].trim()}, characters.slice(start, starts[i + 1]).join('')));
}

const textArea = () => /** @type {HTMLTextAreaElement} */ (document.querySelector('.editor textarea'));

/** Puts the caret at a finding. @param {Finding} finding */
export function goTo({line, column}) {
  const area = textArea(), lines = area.value.split('\n');
  const at = [...lines.slice(0, line - 1), [...lines[line - 1] ?? ''].slice(0, column - 1).join('')].join('\n').length;
  area.focus();
  area.setSelectionRange(at, at);
}

/** Replaces the text in a way that can be undone. @param {string} text */
export function replaceText(text) {
  textArea().focus();
  textArea().select();
  document.execCommand('insertText', false, text);
}

/** Enter keeps the indentation. Tab is left to move on, as YAML has no use for it.
 * @param {KeyboardEvent & {target: HTMLTextAreaElement}} event */
function onkeydown(event) {
  const {value, selectionStart, form} = event.target;
  if (event.key !== 'Enter' || event.isComposing) return;
  event.preventDefault();
  if (event.ctrlKey || event.metaKey) return form?.requestSubmit();
  const line = value.slice(0, selectionStart).split('\n').pop() ?? '';
  const indent = /:$/.test(line) ? line.search(/[^ -]/) + 2 : line.search(/\S|$/);
  document.execCommand('insertText', false, '\n' + ' '.repeat(indent));
}

/** @param {string} text @param {Finding[]} findings @param {(text: string) => void} changed */
export function editor(text, findings, changed) {
  const lines = text.split('\n').map((line, i) => {
    const here = findings.filter(finding => finding.line === i + 1);
    return h('div', {class: here.length > 0 && (here.every(finding => finding.warning) ? 'warn' : 'bad')}, colouredYAML(line, here));
  });
  return h('div.editor', null, h('div', null,
    h('pre', {'aria-hidden': 'true'}, lines),
    h('textarea', {
      name: 'yaml', 'aria-label': 'The pipeline’s YAML', 'aria-describedby': 'findings', 'aria-invalid': String(findings.some(finding => !finding.warning)),
      spellcheck: 'false', autocapitalize: 'off', autocomplete: 'off', onkeydown, oninput: event => changed(event.target.value),
    }, text)));
}
