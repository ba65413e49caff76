// Building and updating nodes. A string only ever becomes a text node, never markup.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {Child[]} children */
const nodesOf = (children) =>
  children.flatMap((child) => (child ? [typeof child === 'string' ? document.createTextNode(child) : child] : []));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean>} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) setAttribute(element, name, value === true ? '' : value);
  }
  element.append(...nodesOf(children));
  return element;
}

/** @type {(element: HTMLElement, name: string, value: string) => void} */
function setAttribute(element, name, value) {
  // The Content-Security-Policy refuses a style attribute, and allows the object model.
  if (name === 'style') element.style.cssText = value;
  else element.setAttribute(name, value);
}

/**
 * Makes parent's children look like the given ones while keeping the nodes it can, so that a
 * refresh moves neither focus nor selection. Listeners are not carried over.
 *
 * @param {Element} parent
 * @param {Child[]} children
 */
export function update(parent, ...children) {
  const wanted = nodesOf(children);
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
  wanted.forEach((next, index) => {
    const current = parent.childNodes[index];
    if (!current) parent.append(next);
    else if (current.isEqualNode(next)) return;
    else if (current instanceof HTMLElement && next instanceof HTMLElement && current.tagName === next.tagName) {
      for (const name of current.getAttributeNames()) if (!next.hasAttribute(name)) current.removeAttribute(name);
      for (const { name, value } of next.attributes) setAttribute(current, name, value);
      update(current, ...next.childNodes);
    } else current.replaceWith(next);
  });
}

/** @type {(label: string, onClick: () => void, className?: string) => HTMLButtonElement} */
export function button(label, onClick, className = '') {
  const element = h('button', { type: 'button', class: className }, label);
  element.addEventListener('click', onClick);
  return element;
}
