// Order search, and its CSV. Both go by all the fields as they are on screen.

/** @import { Order, Page } from '../lib/types.js' */
import { downloadForm } from '../forms/download.js';
import { field, form, input, select } from '../forms/fields.js';
import { exportOrders, findOrder, getOrder, listOrders } from '../lib/api.js';
import { h, update } from '../lib/dom.js';
import { words } from '../lib/format.js';
import { Problem } from '../lib/http.js';
import { go, orderLink, ordersLink, saleLink } from '../lib/links.js';
import { readUntilAnswered } from '../lib/poll.js';
import { badge, heading, moment, pager, table, userText } from '../parts/basics.js';
import { empty, failure, loading } from '../parts/states.js';

/** @typedef {Record<'voucher_id' | 'user_id' | 'status' | 'payment_reference', string>} Filters */

const statuses = ['unpaid', 'paid', 'redeemed', 'lapsed', 'cancelled', 'expired', 'refunded'];

/** @param {Order} order */
const row = (order) => [
  h('a', { class: 'id', href: orderLink(order.voucher_id, order.id) }, order.id),
  h('a', { href: saleLink(order.voucher_id) }, order.voucher_id),
  userText(order.user_id),
  badge(order.status),
  moment(order.created_at),
];

/**
 * An id may be pasted in groups of digits, or as the CSV has it: ="123".
 * @param {string} typed
 */
const bareOrderID = (typed) => typed.normalize('NFKC').replace(/[\s\p{Cf}="#]/gu, '');

/** @type {(id: string, filters: Filters) => Promise<Page<Order>>} */
async function findByID(id, filters) {
  // Both ids together need no Postgres.
  const order = await (filters.voucher_id ? getOrder(filters.voucher_id, id) : findOrder(id));
  const names = /** @type {(keyof Filters)[]} */ (Object.keys(filters));
  const matches = names.every((name) => !filters[name] || filters[name] === order[name]);
  return { items: matches ? [order] : [], next: null };
}

/** @type {(results: HTMLElement, search: {filters: Filters, orderID: string, cursor: string}, signal: AbortSignal) => void} */
function showResults(results, { filters, orderID, cursor }, signal) {
  /** @param {Page<Order>} page */
  const show = ({ items, next }) => update(results,
    items.length === 0
      ? empty('No orders match', 'An order has to match every field that is filled in, exactly. One that is moments old may not be here yet.')
      : table('records', ['Order', 'Voucher', 'Buyer', 'Status', 'Ordered'], items.map(row)),
    pager(cursor && ordersLink(filters), next !== null && ordersLink({ ...filters, cursor: next })));

  readUntilAnswered({
    signal,
    read: () => (orderID ? findByID(orderID, filters) : listOrders({ ...filters, cursor, limit: '50' })),
    onValue: show,
    onProblem(problem) {
      if (problem.code.endsWith('_not_found')) show({ items: [], next: null });
      else if (!problem.isPassing) update(results, failure('That search cannot be run', problem));
      else update(results, failure('The search has no answer', problem, 'A voucher id with an order id finds that order even without Postgres. Trying again…'));
    },
  });
}

/** @type {(query: URLSearchParams, signal: AbortSignal) => HTMLElement[]} */
export function ordersView(query, signal) {
  /** @param {string} name */
  const textInput = (name) => input(name, { value: query.get(name) ?? '', autocapitalize: 'off' });
  const [voucher, buyer, payment, order] = [textInput('voucher_id'), textInput('user_id'), textInput('payment_reference'), textInput('order_id')];
  const status = select('status', [['', 'Any'], ...statuses.map((name) => /** @type {[string, string]} */ ([name, words(name)]))], query.get('status') ?? '');
  const results = h('div', { class: 'card flush' }, loading());

  const filters = () => ({ voucher_id: voucher.value.trim(), user_id: buyer.value.trim(), status: status.value, payment_reference: payment.value.trim() });
  const link = () => ordersLink({ ...filters(), order_id: bareOrderID(order.value) });
  const searched = link();

  async function fetchFile() {
    if (bareOrderID(order.value)) throw new Problem('invalid_request', 'A file cannot be made for one order id. Empty that field first');
    const wanted = filters();
    if (link() !== searched) go(link()); // So that the list shows what the file has.
    return { name: wanted.voucher_id ? `orders-${wanted.voucher_id}.csv` : 'orders.csv', content: await exportOrders(wanted) };
  }

  showResults(results, { filters: filters(), orderID: bareOrderID(order.value), cursor: query.get('cursor') ?? '' }, signal);
  return [
    heading('Orders', 'Newest first. The CSV has every match, not only this page.', downloadForm(fetchFile)),
    form('card search', () => go(link()),
      field('Voucher id', voucher), field('Buyer', buyer), field('Status', status), field('Payment reference', payment), field('Order id', order),
      h('button', { class: 'primary' }, 'Search')),
    results,
  ];
}
