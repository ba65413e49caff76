// Order search, and its CSV.

/** @import { Order, Page } from '../lib/types.js' */
import { field, form, input, select } from '../forms/fields.js';
import { exportOrders, findOrder, listOrders } from '../lib/api.js';
import { h, update } from '../lib/dom.js';
import { words } from '../lib/format.js';
import { problemOf } from '../lib/http.js';
import { go, orderLink, ordersLink, saleLink } from '../lib/links.js';
import { poll } from '../lib/poll.js';
import { badge, moment, pager, table, userText } from '../parts/basics.js';
import { empty, failure, loading } from '../parts/states.js';

const statuses = ['unpaid', 'paid', 'redeemed', 'lapsed', 'cancelled', 'expired', 'refunded'];

/** @param {Order} order */
const row = (order) => [
  h('a', { class: 'id', href: orderLink(order.voucher_id, order.id) }, order.id),
  h('a', { href: saleLink(order.voucher_id) }, order.voucher_id),
  userText(order.user_id),
  badge(order.status),
  moment(order.created_at),
];

/** @type {(filters: Record<string, string>, outcome: HTMLElement) => HTMLElement} */
function downloadForm(filters, outcome) {
  async function download() {
    update(outcome, h('small', { role: 'status' }, 'Preparing the file…'));
    try {
      // A plain link could not carry the key.
      const href = URL.createObjectURL(await exportOrders(filters));
      h('a', { href, download: filters.voucher_id ? `orders-${filters.voucher_id}.csv` : 'orders.csv' }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
      update(outcome);
    } catch (error) {
      update(outcome, failure('Nothing was downloaded', problemOf(error)));
    }
  }
  return form('actions', download, h('button', {}, 'Download CSV'));
}

/** @type {(query: URLSearchParams, signal: AbortSignal) => import('../lib/dom.js').Child[]} */
export function ordersView(query, signal) {
  /** @param {string} name */
  const given = (name) => query.get(name) ?? '';
  const filters = { voucher_id: given('voucher_id'), user_id: given('user_id'), status: given('status') };
  const [orderID, cursor] = [given('order_id'), given('cursor')];

  const voucher = input('voucher_id', { value: filters.voucher_id, autocapitalize: 'off' });
  const buyer = input('user_id', { value: filters.user_id, autocapitalize: 'off' });
  const status = select('status', [['', 'Any'], ...statuses.map((name) => /** @type {[string, string]} */ ([name, words(name)]))], filters.status);
  const order = input('order_id', { value: orderID, inputmode: 'numeric' });
  const results = h('div', { class: 'card flush' }, loading());
  const outcome = h('div');

  function search() {
    const [voucherID, id] = [voucher.value.trim(), order.value.trim()];
    // Both ids together need no Postgres.
    if (voucherID && id) go(orderLink(voucherID, id));
    else go(ordersLink(id ? { order_id: id } : { voucher_id: voucherID, user_id: buyer.value, status: status.value }));
  }

  /** @param {Page<Order>} page */
  const show = ({ items, next }) => update(results,
    items.length === 0
      ? empty('No orders match', 'Ids have to match exactly. An order that is moments old may not be here yet.')
      : table('records', ['Order', 'Voucher', 'Buyer', 'Status', 'Ordered'], items.map(row)),
    pager(cursor && ordersLink(filters), next !== null && ordersLink({ ...filters, cursor: next })));

  // Results hold still once they are there, so only an outage is waited out.
  const answered = new AbortController();
  poll({
    signal: AbortSignal.any([signal, answered.signal]),
    everyMs: 2000,
    read: async () => (orderID ? { items: [await findOrder(orderID)], next: null } : listOrders({ ...filters, cursor, limit: '50' })),
    onValue(page) {
      answered.abort();
      show(page);
    },
    onProblem(problem) {
      if (!problem.isPassing) answered.abort();
      if (problem.code === 'order_not_found') show({ items: [], next: null });
      else if (!problem.isPassing) update(results, failure('That search cannot be run', problem));
      else update(results, failure('The search has no answer', problem, 'A voucher id with an order id opens that order even without Postgres. Trying again…'));
    },
  });

  return [
    h('div', { class: 'heading' },
      h('div', {}, h('h1', {}, 'Orders'), h('small', {}, 'From Postgres, newest first. The CSV has every match, not only this page.')),
      !orderID && downloadForm(filters, outcome)),
    outcome,
    form('card search', search,
      field('Voucher id', voucher), field('Buyer', buyer), field('Status', status), field('Order id', order),
      h('button', { class: 'primary' }, 'Search')),
    results,
  ];
}
