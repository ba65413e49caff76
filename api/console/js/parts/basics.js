// The small pieces that every page is made of.

/** @import { Child } from '../lib/dom.js' */
import { h } from '../lib/dom.js';
import { localTime, utcTime, words } from '../lib/format.js';

/** @param {string} status A voucher's or an order's status, or a verdict. */
export const badge = (status, label = words(status)) => h('span', { class: 'badge', 'data-status': status }, label);

/**
 * Users' text, kept from turning the direction of what surrounds it.
 * @param {string} text
 */
export const userText = (text) => h('bdi', {}, text);

/** @param {string} timestamp */
export function moment(timestamp) {
  const date = new Date(timestamp);
  return h('time', { datetime: timestamp }, localTime(date), h('small', {}, utcTime(date)));
}

/** @type {(title: string, note: string, ...body: Child[]) => HTMLElement} */
export const card = (title, note, ...body) =>
  h('section', { class: 'card', 'aria-label': title }, h('header', {}, h('h2', {}, title), h('small', {}, note)), ...body);

/** @type {(name: string, value: string, note: string) => HTMLElement} */
export const figure = (name, value, note) => h('div', { 'data-figure': name }, h('dt', {}, name), h('dd', {}, h('b', {}, value), h('small', {}, note)));

/** @type {(title: string, note: string, ...actions: Child[]) => HTMLElement} */
export const heading = (title, note, ...actions) => h('div', { class: 'heading' }, h('div', {}, h('h1', {}, title), h('small', {}, note)), ...actions);

/** @param {[string, Child][]} entries Those without a value are left out. */
export const facts = (entries) =>
  h('dl', { class: 'facts' }, ...entries.map(([name, value]) => value && h('div', {}, h('dt', {}, name), h('dd', {}, value))));

/**
 * @param {'records' | 'figures'} kind On a phone, each row of records becomes a block.
 * @param {string[]} columns
 * @param {Child[][]} rows The first cell names its row.
 */
export function table(kind, columns, rows) {
  /** @type {(cell: Child, index: number) => HTMLElement} */
  const cellOf = (cell, index) => (index === 0 ? h('th', { scope: 'row' }, cell) : h('td', { 'data-column': columns[index] ?? '' }, cell));
  return h('table', { class: kind },
    h('thead', {}, h('tr', {}, ...columns.map((column) => h('th', { scope: 'col' }, column)))),
    h('tbody', {}, ...rows.map((cells) => h('tr', {}, ...cells.map(cellOf)))));
}

/** @type {(first: string | false, next: string | false) => Child} */
export const pager = (first, next) =>
  (first || next) && h('nav', { class: 'pager', 'aria-label': 'Pages' },
    first && h('a', { class: 'button', href: first }, 'First page'),
    next && h('a', { class: 'button', href: next }, 'Next page'));
