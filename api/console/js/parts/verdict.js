// What a till tells its cashier about a code: whether to hand something over, and what.

/** @import { Child } from '../lib/dom.js' */
/** @import { Problem } from '../lib/http.js' */
/** @import { CodeCheck } from '../lib/types.js' */
import { h } from '../lib/dom.js';
import { actorName, localTime } from '../lib/format.js';
import { money } from '../lib/money.js';
import { plainWords } from '../lib/wording.js';
import { userText } from './basics.js';

/** @param {string | null | undefined} timestamp */
const when = (timestamp) => (timestamp ? localTime(new Date(timestamp)) : 'an unknown day');

/** @type {(tone: 'valid' | 'done' | 'refused' | 'unsure', title: string, ...explanation: Child[]) => HTMLElement} */
export const verdict = (tone, title, ...explanation) =>
  h('div', { class: 'answer', 'data-tone': tone }, h('strong', {}, title), h('p', {}, ...explanation));

/** @param {CodeCheck} check */
export function verdictOnCheck(check) {
  switch (check.reason) {
    case undefined:
      return verdict('valid', 'Valid', 'Redeem it before you hand anything over.');
    case 'redeemed':
      return verdict('refused', 'Already used', `Redeemed on ${when(check.redeemed_at)} by `, userText(actorName(check.redeemed_by)), '. Hand over nothing.');
    case 'not_valid_yet':
      return verdict('refused', 'Not valid yet', `It can be used from ${when(check.voucher.use_from)}.`);
    case 'lapsed':
      return verdict('refused', 'Out of date', `It had to be used by ${when(check.use_by)}.`);
    case 'refunded':
      return verdict('refused', 'Refunded', 'The buyer was given a refund. Hand over nothing.');
    default:
      return verdict('refused', 'Not valid', 'Hand over nothing.');
  }
}

/** @param {Problem} problem Why a code could not be checked. */
export function verdictOnProblem(problem) {
  switch (problem.code) {
    case 'code_not_found':
      return verdict('refused', 'Unknown code', 'It is mistyped, or it belongs to another shop. Hand over nothing.');
    case 'invalid_request':
      return verdict('refused', 'That is not a code', 'A code has 16 letters and digits, such as 7K3Q-9XWD-1M0B-TZ4H. Type or scan it again.');
    default:
      return verdict('unsure', 'Cannot check now', `${plainWords(problem)} Hand over nothing yet, and check again.`);
  }
}

/** @param {CodeCheck} check */
export const goods = ({ voucher, amount, currency, id }) =>
  h('div', { class: 'goods' },
    h('h2', {}, userText(voucher.title)),
    voucher.subtitle && h('p', {}, userText(voucher.subtitle)),
    voucher.actual_value > 0 && h('p', {}, h('b', {}, `Worth ${money(voucher.actual_value, currency)}`)),
    voucher.rules && h('p', { class: 'rules' }, userText(voucher.rules)),
    h('small', {}, voucher.payment === 'none' ? 'Free' : amount > 0 && `Bought for ${money(amount, currency)}`),
    h('small', {}, `Order ${id}`));
