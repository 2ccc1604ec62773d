// Pages describe what they show, and `patch` changes only what differs. An element that stays keeps its focus, scroll
// position and selection. Text only ever becomes a text node, so nothing from the hub can become markup.

/**
 * Attributes, but for: `key`, which follows an element through a reordering; `vars`, CSS custom properties, since the
 * content security policy forbids style attributes; `value`; and `on…` handlers.
 * @typedef {Record<string, unknown>} Props
 */
/** @typedef {{tag: string, props: Props, children: Child[]}} View */
/** @typedef {View | string | number | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */

/** @type {WeakMap<Node, string>} */
const identities = new WeakMap();
/** @type {WeakMap<Node, Props>} */
const applied = new WeakMap();

/**
 * @param {string} tag
 * @param {Props} props
 * @param {Children} children
 * @returns {View}
 */
export function h(tag, props = {}, ...children) {
  return { tag, props, children };
}

/**
 * @param {HTMLElement} root
 * @param {Child} content
 */
export function patch(root, content) {
  const focused = document.activeElement;
  patchChildren(root, [content]);
  // Moving an element blurs it.
  if (focused instanceof HTMLElement && focused.isConnected && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
}

/**
 * A child without a key is known by its place, in which absent siblings count too. So a notice that comes or goes does
 * not replace the field after it.
 * @param {Children} children
 * @param {string} place
 * @param {Map<string, View | string>} found
 */
function identify(children, place, found) {
  children.forEach((child, index) => {
    if (Array.isArray(child)) {
      identify(child, `${place}${index}.`, found);
    } else if (child && typeof child === "object") {
      const keyed = `${child.tag}=${child.props.key}`;
      found.set(child.props.key === undefined || found.has(keyed) ? `${child.tag}@${place}${index}` : keyed, child);
    } else if (child || child === 0) {
      found.set(`@${place}${index}`, String(child));
    }
  });
  return found;
}

/**
 * @param {HTMLElement} parent
 * @param {Children} children
 */
function patchChildren(parent, children) {
  const wanted = identify(children, "", new Map());
  /** @type {Map<string, ChildNode>} */
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const identity = identities.get(node);
    if (identity && wanted.has(identity)) kept.set(identity, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [identity, child] of wanted) {
    let node = kept.get(identity);
    if (!node) {
      node = typeof child === "string" ? document.createTextNode(child) : document.createElement(child.tag);
      identities.set(node, identity);
    }
    if (typeof child === "string") {
      if (node.nodeValue !== child) node.nodeValue = child;
    } else if (node instanceof HTMLElement) {
      patchProps(node, child.props);
      patchChildren(node, child.children);
    }
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {HTMLElement} element
 * @param {Props} props
 */
function patchProps(element, props) {
  const before = applied.get(element) ?? {};
  for (const name in { ...before, ...props }) {
    const value = props[name];
    if (name === "value" && element instanceof HTMLInputElement) {
      if (element.value !== value) element.value = String(value ?? "");
    } else if (name === "key" || value === before[name]) {
      continue;
    } else if (name === "vars") {
      for (const [property, to] of Object.entries(value ?? {})) element.style.setProperty(`--${property}`, String(to));
    } else if (name.startsWith("on")) {
      Reflect.set(element, name, value ?? null);
    } else if (value === undefined || value === false) {
      element.removeAttribute(name);
    } else {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  applied.set(element, props);
}

/** Asks for the page to be described again, after a change of something that it shows. */
export function redraw() {
  dispatchEvent(new Event("redraw"));
}
