// The API words its refusals for programs. These are the words for people.

/** @import { Problem } from './http.js' */
/** @import { TermName } from './terms.js' */
import { localTime } from './format.js';
import { termNames, termTable } from './terms.js';

/** @type {Record<string, string>} */
const byCode = {
  unreachable: 'The server does not answer. The network may be down, or the server may be restarting.',
  unavailable: 'The server is too busy, or cannot reach a store that this needs.',
  halted: 'This voucher is halted until an operator has repaired it.',
  voucher_exists: 'Another voucher has this id. Choose another, or leave the id empty.',
  version_mismatch: 'Nothing was overwritten. Close this form, look at the voucher as it is now, and try again.',
  has_orders: 'After the first order, the price, the currency and the time to pay are fixed, and no draw can be added. ' +
    'A voided sale can resume only when its unpaid orders have been cancelled.',
  other_payment: 'The order was paid by another payment than the one shown. Nothing was refunded.',
  redemption_undone: 'That redemption has been undone.',
};

// A term's name counts where it cannot be a plain word: at the start, or with an underscore.
const unmistakable = termNames.filter((name) => name.includes('_') || name === 'waitlist');
const termInText = new RegExp(`^(?:${termNames.join('|')})\\b|\\b(?:${unmistakable.join('|')})\\b`, 'g');

/** @param {Problem} problem */
export const termAtFault = (problem) => (problem.code === 'voucher_exists' ? 'id' : /^\w+/.exec(problem.message)?.[0]);

/** @param {Problem} problem */
export function plainWords(problem) {
  const text = byCode[problem.code] ?? problem.message
    .replace('"payment": "none"', 'no payment')
    .replace(termInText, (name) => `“${termTable[/** @type {TermName} */ (name)].label}”`)
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (timestamp) => localTime(new Date(timestamp)));
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}${text.endsWith('.') ? '' : '.'}`;
}
