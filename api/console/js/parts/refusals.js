// Why buyers were turned away.

import { count, rate, words } from '../lib/format.js';
import { table } from './basics.js';

const usualReasons = ['sold_out', 'already_ordered', 'rate_limited', 'paused', 'not_started', 'ended'];

/**
 * @param {Record<string, number>} totals
 * @param {import('../lib/rates.js').Rates} rates
 */
export function refusalTable(totals, rates) {
  const reasons = [...new Set([...usualReasons, ...Object.keys(totals)])];
  return table('figures', ['Reason', 'A second', 'Total'], reasons.map((reason) => {
    const total = totals[reason] ?? 0;
    return [words(reason), rate(rates.next(reason, total)), count(total)];
  }));
}
