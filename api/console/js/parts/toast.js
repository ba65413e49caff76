// A short word that something has been done. It outlives the page on which it was asked for.

import { h } from '../lib/dom.js';

const shownMs = 6000;

export const toasts = h('div', { class: 'toasts', role: 'status' });

/** @param {string} text */
export function toast(text) {
  const element = h('p', {}, text);
  toasts.replaceChildren(element);
  setTimeout(() => element.remove(), shownMs);
}
