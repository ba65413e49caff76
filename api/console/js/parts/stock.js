// Where a voucher's units are.

/** @import { Voucher } from '../lib/types.js' */
import { h } from '../lib/dom.js';
import { count, words } from '../lib/format.js';
import { badge } from './basics.js';

const holders = /** @type {const} */ (['redeemed', 'lapsed', 'paid', 'unpaid']);

/** @param {Voucher} voucher */
export const sold = (voucher) => holders.reduce((sum, status) => sum + voucher.stock_breakdown[status], 0);

/**
 * The API calls both a draft and an archive hidden. One that has sold something is an archive.
 * @param {Voucher} voucher
 */
export function statusBadge(voucher) {
  if (voucher.status === 'hidden') return badge('hidden', sold(voucher) > 0 ? 'Archived' : 'Draft');
  return voucher.voided_by ? badge('paused', 'Voided') : badge(voucher.status);
}

/** @param {Voucher} voucher */
export const stockSummary = (voucher) =>
  voucher.stock === null ? `${count(sold(voucher))} sold, no stock limit` : `${count(voucher.remaining)} of ${count(voucher.stock)} left`;

/** @param {Voucher} voucher */
export function stockBar(voucher) {
  const whole = Math.max(voucher.stock ?? sold(voucher), 1);
  return h('div', { class: 'bar', role: 'img', 'aria-label': stockSummary(voucher) },
    ...holders.map((status) => h('span', { class: status, style: `width: ${(100 * voucher.stock_breakdown[status]) / whole}%` })));
}

/** @param {Voucher} voucher */
export function stockLegend(voucher) {
  /** @type {(name: string, units: number) => HTMLElement} */
  const entry = (name, units) => h('li', {}, h('i', { class: name }), `${words(name)} `, h('b', {}, count(units)));
  return h('ul', { class: 'legend' },
    ...holders.map((status) => (status !== 'lapsed' || voucher.stock_breakdown.lapsed > 0) && entry(status, voucher.stock_breakdown[status])),
    voucher.remaining !== null && entry('available', voucher.remaining));
}
