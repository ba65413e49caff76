// Trouble that needs an operator: what has happened, and what to do.

/** @import { Child } from '../lib/dom.js' */
import { h } from '../lib/dom.js';
import { words } from '../lib/format.js';
import { saleLink } from '../lib/links.js';
import { isTrouble } from '../lib/troubles.js';

/** @type {(severity: 'alarm' | 'notice', title: string, ...body: Child[]) => HTMLElement} */
export const banner = (severity, title, ...body) =>
  h('div', { class: severity }, h('strong', { role: 'alert' }, title), ...body);

/**
 * Each word is a box of its own, or a line would break inside "--repair".
 * @param {string} text
 */
export const command = (text) => h('code', {}, ...text.split(/( )/).map((word) => (word === ' ' ? word : h('span', {}, word))));

/**
 * The reconciler puts commands in backquotes.
 * @param {string} text
 */
export const advice = (text) =>
  h('p', { class: 'advice' }, h('b', {}, 'What to do: '), ...text.split('`').map((part, index) => (index % 2 ? command(part) : part)));

/** @type {(report: import('../lib/types.js').Report, options?: {linked: boolean}) => Child} */
export function reportAlarm(report, { linked } = { linked: false }) {
  const id = report.voucher_id;
  if (!isTrouble(report)) return null;
  return banner('alarm',
    report.verdict === 'halted' ? `Halted: ${id} needs an operator before it can sell` : `Drift: the stores disagree about ${id}`,
    h('ul', {}, ...report.findings.map(({ store, detail }) => h('li', {}, h('b', {}, `${words(store)}: `), detail))),
    report.advice && advice(report.advice),
    linked && h('p', {}, h('a', { href: saleLink(id) }, `Open ${id}`)));
}
