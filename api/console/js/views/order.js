// One order, and its timeline from the log.

/** @import { Order, OrderEvent } from '../lib/types.js' */
import { getOrder, getOrderEvents } from '../lib/api.js';
import { h, update } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { ordersLink, saleLink } from '../lib/links.js';
import { poll } from '../lib/poll.js';
import { badge, card, facts, moment, userText } from '../parts/basics.js';
import { empty, failure, loading } from '../parts/states.js';

/** @param {OrderEvent} event */
const step = (event) =>
  h('li', {},
    h('div', {},
      h('strong', {}, event.type.replace(/^(Voucher|Order)/, '')),
      h('small', {}, `Version ${count(event.version)}`, event.remaining !== null && `, leaving ${count(event.remaining)} in stock`),
      event.actor && h('small', {}, 'By ', userText(event.actor)),
      event.reference && h('small', {}, 'Reference ', userText(event.reference)),
      event.idempotency_key && h('small', {}, 'Idempotency key ', userText(event.idempotency_key))),
    moment(event.at));

/** @param {Order} order */
const details = (order) =>
  facts([
    ['Status', badge(order.status)],
    ['Voucher', h('a', { href: saleLink(order.voucher_id) }, order.voucher_id)],
    ['Buyer', h('a', { href: ordersLink({ user_id: order.user_id }) }, userText(order.user_id))],
    ['Pay by', order.pay_by ? moment(order.pay_by) : 'No deadline'],
  ]);

/** @type {(voucherID: string, id: string, signal: AbortSignal) => HTMLElement[]} */
export function orderView(voucherID, id, signal) {
  const body = h('div', { class: 'stack' }, h('div', { class: 'card' }, loading()));
  poll({
    signal,
    everyMs: 5000,
    read: () => Promise.all([getOrder(voucherID, id), getOrderEvents(voucherID, id)]),
    onValue: ([order, events]) => update(body,
      card('Order', 'Live', details(order)),
      card('Timeline', 'From the log', h('ol', { class: 'timeline' }, ...events.items.map(step)))),
    onProblem: (problem) => update(body,
      problem.code.endsWith('_not_found')
        ? h('div', { class: 'card' }, empty('No such order', h('a', { href: ordersLink({ order_id: id }) }, 'Look for it in all vouchers')))
        : failure('The order cannot be read', problem, 'Trying again…')),
  });
  return [h('h1', {}, `Order ${id}`), body];
}
