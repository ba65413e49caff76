// What stands in for content that is loading, absent or out of reach.

import { h } from '../lib/dom.js';
import { plainWords } from '../lib/wording.js';

export const loading = () =>
  h('div', { class: 'loading', role: 'status', 'aria-label': 'Loading' }, h('span'), h('span'), h('span'));

/** @type {(title: string, ...explanation: import('../lib/dom.js').Child[]) => HTMLElement} */
export const empty = (title, ...explanation) => h('div', { class: 'empty' }, h('strong', {}, title), h('p', {}, ...explanation));

/** @type {(title: string, problem: import('../lib/http.js').Problem, advice?: string) => HTMLElement} */
export function failure(title, problem, advice) {
  // The id changes with each retry, so it stays out of what a screen reader announces.
  return h('div', { class: 'notice' },
    h('div', { role: 'alert' }, h('strong', {}, title), h('p', {}, plainWords(problem)), advice && h('p', {}, advice)),
    problem.requestID && h('small', {}, `Request ${problem.requestID}`));
}
