// Redis, the log and Postgres side by side.

/** @import { Report, Side } from '../lib/types.js' */
import { h } from '../lib/dom.js';
import { count, plural, words } from '../lib/format.js';
import { badge, table } from './basics.js';

const verdicts = {
  ok: { label: 'In agreement', meaning: 'All three hold the same sale.' },
  lag: { label: 'Catching up', meaning: 'They agree, and events are on their way.' },
  unchecked: { label: 'Not checked', meaning: 'A store did not answer.' },
  drift: { label: 'Drift', meaning: 'A store differs from the log.' },
  halted: { label: 'Halted', meaning: 'The log lacks events, or has a wrong one.' },
};

/** @param {Side} side */
const holdsVoucher = (side) => side.state !== 'absent' && side.state !== 'unreachable';

/**
 * How many of the voucher's events Postgres has yet to apply, if that is known.
 * @param {Report} report
 */
export const projectorLag = ({ log, postgres }) => (postgres.state === 'unreachable' ? null : Math.max(log.version - postgres.version, 0));

/** @param {Report} report */
export function storeComparison(report) {
  const sides = [report.redis, report.log, report.postgres];
  /** @param {'version' | 'remaining' | 'orders'} figure */
  const row = (figure) => [words(figure), ...sides.map((side) => count(holdsVoucher(side) ? side[figure] : null))];
  const { label, meaning } = verdicts[report.verdict];
  return h('div', {},
    h('p', { class: 'verdict' }, badge(report.verdict, label), meaning),
    table('figures', ['Store', 'Redis', 'Log', 'Postgres'], [
      ['State', ...sides.map((side) => h('span', { 'data-state': side.state }, words(side.state)))],
      row('version'),
      row('remaining'),
      row('orders'),
    ]),
    h('small', {}, `${plural(report.outbox, 'event')} waiting to be written to the log.`));
}
