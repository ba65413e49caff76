// Labelled controls, and forms that send them.

/** @import { Child } from '../lib/dom.js' */
import { h } from '../lib/dom.js';
import { utcTime, viewerZone } from '../lib/format.js';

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

/** @param {Date} date */
const wallClock = (date) => new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);

/**
 * A time that is entered in the viewer's zone and echoed in UTC.
 * @param {{label: string, name: string, whenEmpty: string, initial?: string | null}} options
 */
export function timeField({ label, name, whenEmpty, initial = null }) {
  const control = input(name, { type: 'datetime-local', step: '1', max: '9999-12-31T23:59:59', value: initial ? wallClock(new Date(initial)) : '' });
  const untouched = control.value;
  // The control knows no fractions of a second, nor which of an hour that repeats is meant.
  const value = () => (control.value === untouched ? initial : control.value ? new Date(control.value).toISOString() : null);
  const echo = () => {
    const chosen = value();
    return chosen ? utcTime(new Date(chosen)) : whenEmpty;
  };
  return { element: field(`${label} (${viewerZone})`, control, echo), value };
}

/**
 * A form that ignores a second submission while the first is under way. Its buttons stay enabled,
 * since a disabled one would drop the keyboard's focus.
 * @type {(className: string, submit: () => void | Promise<void>, ...children: Child[]) => HTMLFormElement}
 */
export function form(className, submit, ...children) {
  const element = h('form', { class: className }, ...children);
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
