// One order, its timeline from the log, and the steps that the caller may take.

/** @import { Order, OrderEvent } from '../lib/types.js' */
import { orderSteps } from '../forms/steps.js';
import { getOrder, getOrderEvents } from '../lib/api.js';
import { button, h, update } from '../lib/dom.js';
import { actorName } from '../lib/format.js';
import { ordersLink, saleLink } from '../lib/links.js';
import { money } from '../lib/money.js';
import { poll } from '../lib/poll.js';
import { may } from '../lib/session.js';
import { badge, card, facts, moment, userText } from '../parts/basics.js';
import { empty, failure, loading } from '../parts/states.js';

/** @type {Record<string, string>} */
const stepNames = { OrderUnredeemed: 'Redemption undone', OrderRestated: 'Restored after a loss' };

/** @param {OrderEvent} event */
const step = (event) =>
  h('li', {},
    h('div', {},
      h('strong', {}, stepNames[event.type] ?? event.type.replace(/^(Voucher|Order)/, '')), ' by ', userText(actorName(event.actor)),
      event.ticket && h('small', {}, 'Offered from the waiting list'),
      event.reason && h('small', {}, 'Reason: ', userText(event.reason)),
      event.reference && h('small', {}, 'Reference ', userText(event.reference)),
      event.idempotency_key && h('small', {}, 'Idempotency key ', userText(event.idempotency_key))),
    moment(event.at));

/** @param {Order} order */
const details = (order) =>
  facts([
    ['Status', badge(order.status)],
    ['Voucher', h('a', { href: saleLink(order.voucher_id) }, order.voucher_id)],
    ['Buyer', h('a', { href: ordersLink({ user_id: order.user_id }) }, userText(order.user_id))],
    ['Amount', order.amount > 0 && money(order.amount, order.currency)],
    ['Pay by', order.status === 'unpaid' && (order.pay_by ? moment(order.pay_by) : 'No deadline')],
    ['Payment reference', order.payment_reference && userText(order.payment_reference)],
    ['Use by', order.use_by && moment(order.use_by)],
    ['Shop', order.shop_id && userText(order.shop_id)],
  ]);

/** @type {(voucherID: string, id: string, signal: AbortSignal) => HTMLElement[]} */
export function orderView(voucherID, id, signal) {
  /** @type {Order | null} */
  let current = null;
  const body = h('div', { class: 'stack' }, h('div', { class: 'card' }, loading()));
  const buttons = orderSteps.filter(({ needs }) => may(needs)).map(({ label, from, take }) =>
    ({ from, element: button(label, () => current && take(current, readAgain)) }));

  /** @param {Order | null} order */
  function offerSteps(order) {
    current = order;
    for (const { from, element } of buttons) element.hidden = !order || !from.includes(order.status);
  }

  const readAgain = poll({
    signal,
    everyMs: 5000,
    read: () => Promise.all([getOrder(voucherID, id), getOrderEvents(voucherID, id)]),
    onValue([order, events]) {
      offerSteps(order);
      update(body, card('Order', 'Live', details(order)), card('Timeline', 'From the log', h('ol', { class: 'timeline' }, ...events.items.map(step))));
    },
    onProblem(problem) {
      offerSteps(null);
      update(body, problem.code.endsWith('_not_found')
        ? h('div', { class: 'card' }, empty('No such order', h('a', { href: ordersLink({ order_id: id }) }, 'Look for it in all vouchers')))
        : failure('The order cannot be read', problem, 'Trying again…'));
    },
  });

  offerSteps(null);
  return [h('div', { class: 'heading' }, h('h1', {}, `Order ${id}`), h('div', { class: 'actions' }, ...buttons.map((one) => one.element))), body];
}
