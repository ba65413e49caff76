// What was paid, refunded and redeemed, by day and shop.

/** @import { SettlementItem, Sum } from '../lib/types.js' */
import { downloadForm } from '../forms/download.js';
import { field, form, input } from '../forms/fields.js';
import { exportSettlement, getSettlement } from '../lib/api.js';
import { h, update } from '../lib/dom.js';
import { plural, viewerZone, wallClock } from '../lib/format.js';
import { go, settlementLink } from '../lib/links.js';
import { money } from '../lib/money.js';
import { readUntilAnswered } from '../lib/poll.js';
import { ownShop } from '../lib/session.js';
import { card, figure, heading, table, userText } from '../parts/basics.js';
import { empty, failure, loading } from '../parts/states.js';

const steps = /** @type {const} */ (['paid', 'refunded', 'redeemed']);
const days = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeZone: 'UTC' });

/** @type {(items: SettlementItem[], step: typeof steps[number]) => Sum} */
const total = (items, step) => items.reduce((sum, item) => ({ count: sum.count + item[step].count, amount: sum.amount + item[step].amount }), { count: 0, amount: 0 });

/** @type {(currency: string, items: SettlementItem[]) => HTMLElement} */
function totals(currency, items) {
  const [paid, refunded, redeemed] = [total(items, 'paid'), total(items, 'refunded'), total(items, 'redeemed')];
  return card(currency ? `Total in ${currency}` : 'Total without a currency', '', h('dl', { class: 'headline sums' },
    figure('Paid', money(paid.amount, currency), plural(paid.count, 'order')),
    figure('Refunded', money(refunded.amount, currency), plural(refunded.count, 'order')),
    figure('Paid less refunds', money(paid.amount - refunded.amount, currency), ''),
    figure('Redeemed', money(redeemed.amount, currency), `${plural(redeemed.count, 'order')}, after undos`)));
}

/** @param {SettlementItem} item */
const row = (item) => [
  days.format(new Date(item.day)),
  item.shop_id ? userText(item.shop_id) : 'None',
  ...steps.map((step) => h('div', {}, money(item[step].amount, item.currency), h('small', {}, plural(item[step].count, 'order')))),
];

/** @param {SettlementItem[]} items */
function report(items) {
  if (items.length === 0) return [h('div', { class: 'card' }, empty('Nothing to settle', 'Nothing was paid, refunded or redeemed on these days.'))];
  const currencies = [...new Set(items.map((item) => item.currency))].sort((a, b) => Number(!a) - Number(!b) || a.localeCompare(b));
  return [
    ...currencies.map((currency) => totals(currency, items.filter((item) => item.currency === currency))),
    h('div', { class: 'card flush' }, table('records', ['Day', 'Shop', 'Paid', 'Refunded', 'Redeemed'], items.map(row))),
  ];
}

/** @type {(query: URLSearchParams, signal: AbortSignal) => HTMLElement[]} */
export function settlementView(query, signal) {
  const today = wallClock(new Date()).slice(0, 10);
  const from = input('from', { type: 'date', required: true, value: query.get('from') ?? `${today.slice(0, 8)}01` });
  const to = input('to', { type: 'date', required: true, value: query.get('to') ?? today });
  const timezone = input('timezone', { required: true, value: query.get('timezone') ?? viewerZone });
  const shop = input('shop_id', { value: query.get('shop_id') ?? '', placeholder: 'All', autocapitalize: 'off' });
  const results = h('div', { class: 'stack' }, h('div', { class: 'card' }, loading()));

  const filters = () => ({ from: from.value, to: to.value, timezone: timezone.value.trim(), shop_id: shop.value.trim() });
  const searched = filters();

  async function fetchFile() {
    const wanted = filters();
    if (settlementLink(wanted) !== settlementLink(searched)) go(settlementLink(wanted)); // So that the page shows what the file has.
    return { name: `settlement-${wanted.from}-to-${wanted.to}.csv`, content: await exportSettlement(wanted) };
  }

  readUntilAnswered({
    signal,
    read: () => getSettlement(searched),
    onValue: ({ items }) => update(results, ...report(items)),
    onProblem: (problem) => update(results, failure('The report cannot be made', problem, problem.isPassing ? 'Trying again…' : '')),
  });

  return [
    heading('Settlement', 'Each payment, refund and redemption counts on its own day. The CSV has amounts in minor units, such as cents.', downloadForm(fetchFile)),
    form('card search', () => go(settlementLink(filters())),
      field('From', from), field('To', to), field('Time zone', timezone), !ownShop() && field('Shop', shop), h('button', { class: 'primary' }, 'Show')),
    results,
  ];
}
