// What a voucher offers, and when.

import { count, money, words } from '../lib/format.js';
import { facts, moment, userText } from './basics.js';

/** @param {import('../lib/types.js').Voucher} voucher */
export const termList = (voucher) =>
  facts([
    ['Begins', voucher.begins_at ? moment(voucher.begins_at) : 'At once'],
    ['Ends', voucher.ends_at ? moment(voucher.ends_at) : 'Never'],
    ['Price', voucher.pay_value + voucher.actual_value > 0 &&
      `${money(voucher.pay_value, voucher.currency)}, worth ${money(voucher.actual_value, voucher.currency)}`],
    ['Limit per buyer', voucher.per_user_limit === null ? 'None' : count(voucher.per_user_limit)],
    ['Pay within', voucher.pay_within ?? 'No deadline'],
    ['Kind', words(voucher.kind)],
    ['Shop', voucher.shop_id && userText(voucher.shop_id)],
    ['Rules', voucher.rules && userText(voucher.rules)],
  ]);
