// Labelled controls, and forms that send them.

/** @import { Child } from '../lib/dom.js' */
import { h } from '../lib/dom.js';

/** @type {(name: string, attributes?: Record<string, string | boolean>) => HTMLInputElement} */
export const input = (name, attributes = {}) => h('input', { name, autocomplete: 'off', ...attributes });

/** @type {(name: string, choices: [value: string, label: string][], chosen?: string) => HTMLSelectElement} */
export const select = (name, choices, chosen) =>
  h('select', { name }, ...choices.map(([value, label]) => h('option', { value, selected: value === chosen }, label)));

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string | (() => string)} hint A function is asked again whenever its form is edited.
 */
export function field(label, control, hint = '') {
  const note = h('small', {}, typeof hint === 'string' ? hint : hint());
  if (typeof hint !== 'string') {
    queueMicrotask(() => control.closest('form')?.addEventListener('input', () => (note.textContent = hint())));
  }
  return h('label', { class: 'field' }, h('span', {}, label), control, note);
}

/** @param {Child[]} fields */
export const pair = (...fields) => h('div', { class: 'pair' }, ...fields);

/**
 * Opens the sections that hide a control.
 * @param {Element} control
 */
export function reveal(control) {
  control.closest('details')?.setAttribute('open', '');
}

/**
 * A form that ignores a second submission while the first is under way. Its buttons stay enabled,
 * since a disabled one would drop the keyboard's focus.
 * @type {(className: string, submit: () => void | Promise<void>, ...children: Child[]) => HTMLFormElement}
 */
export function form(className, submit, ...children) {
  const element = h('form', { class: className }, ...children);
  // The browser can point at a bad field only if that can be seen.
  element.addEventListener('invalid', (event) => event.target instanceof Element && reveal(event.target), { capture: true });
  element.addEventListener('submit', async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = 'true';
    try {
      await submit();
    } finally {
      element.ariaBusy = null;
    }
  });
  return element;
}
