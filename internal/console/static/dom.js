// Pages describe themselves as plain trees, and render changes the document to
// match. Text only ever becomes a text node or an attribute's value, never markup.

/** @typedef {{tag: string, props: Props, children: (Tree | string)[]}} Tree */
/** @typedef {Tree | string | number | boolean | null | undefined | Children} Child */
/** @typedef {{[Symbol.iterator](): Iterator<Child>, length: number} & object} Children */
/** @typedef {{[name: `on${string}`]: ((event: any) => unknown) | undefined, [name: string]: unknown}} Props */

/**
 * Describes an element, as in h('a.button', {href}, 'Open'). Of the props, key
 * names it among its siblings, style maps CSS properties, and on… are handlers.
 * @param {string} selector @param {Props | null} [props] @param {Child[]} children @returns {Tree}
 */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split('.');
  const names = [...classes, props?.class].filter(Boolean).join(' ');
  return {tag, props: {...props, class: names || undefined}, children: flatten(children)};
}

/**
 * What is absent stays as empty text, so that its siblings keep their elements when it comes.
 * @param {Child} child @returns {(Tree | string)[]}
 */
function flatten(child) {
  if (typeof child !== 'object' || child === null) return [child === 0 || child ? String(child) : ''];
  return 'tag' in child ? [child] : [...child].flatMap(flatten);
}

/** @type {WeakMap<Node, Tree>} */
const drawn = new WeakMap();

/** Keeps the elements that it can, and with them focus, scrolling and what is typed.
 * @param {Element} parent @param {(Tree | string)[]} trees */
function render(parent, trees) {
  const present = [...parent.childNodes];
  const keyed = new Map(present.map(node => [drawn.get(node)?.props.key, node]));
  const unkeyed = present.filter(node => drawn.get(node)?.props.key === undefined).values();
  const nodes = trees.map(tree => {
    const key = typeof tree === 'string' ? undefined : tree.props.key;
    const old = key === undefined ? unkeyed.next().value : keyed.get(key);
    keyed.delete(key);
    return typeof tree === 'string' ? patchText(old, tree) : patch(old, tree, parent);
  });
  const kept = new Set(nodes);
  for (const node of present) if (!kept.has(/** @type {Text} */ (node))) node.remove();
  let at = parent.firstChild;
  for (const node of nodes) {
    if (node === at) at = node.nextSibling;
    else parent.insertBefore(node, at);
  }
}

/** @param {Node | undefined} node @param {string} text */
function patchText(node, text) {
  if (!(node instanceof Text)) return new Text(text);
  if (node.data !== text) node.data = text;
  return node;
}

/** @param {Node | undefined} node @param {Tree} tree @param {Element} parent */
function patch(node, tree, parent) {
  const old = node && drawn.get(node);
  const reused = old?.tag === tree.tag;
  const space = tree.tag === 'svg' ? 'http://www.w3.org/2000/svg' : parent.namespaceURI;
  const element = /** @type {HTMLElement} */ (reused ? node : document.createElementNS(space, tree.tag));
  if (old === tree) return element;
  const before = reused ? old.props : {};
  for (const name in {...before, ...tree.props}) {
    if (before[name] !== tree.props[name] && name !== 'key') setProp(element, name, tree.props[name]);
  }
  drawn.set(element, tree);
  render(element, tree.children);
  return element;
}

/** @param {HTMLElement} element @param {string} name @param {any} value */
function setProp(element, name, value) {
  if (name.startsWith('on')) {
    Object.assign(element, {[name]: value && ((/** @type {Event} */ event) => (value(event), redraw()))});
  } else if (name === 'style') {
    element.style.cssText = '';
    for (const property in value) element.style.setProperty(property, value[property]);
  } else if (value === undefined || value === false) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value === true ? '' : value);
  }
}

/** @type {() => Child} */
let root = () => null;
let scheduled = false;

/** @param {() => Child} view */
export function mount(view) {
  root = view;
  redraw();
}

export function drawNow() {
  scheduled = false;
  render(document.body, flatten(root()));
}

export function redraw() {
  if (!scheduled) requestAnimationFrame(drawNow);
  scheduled = true;
}

/** Makes a handler for a form's submit. @param {(fields: Record<string, string>) => unknown} take */
export function submitted(take) {
  return (/** @type {SubmitEvent & {target: HTMLFormElement}} */ event) => {
    event.preventDefault();
    take(Object.fromEntries([...new FormData(event.target)].map(([name, value]) => [name, String(value)])));
  };
}
