// What a voucher offers, and when.

/** @import { TermName } from '../lib/terms.js' */
/** @import { Voucher } from '../lib/types.js' */
import { termTable } from '../lib/terms.js';
import { facts, moment, userText } from './basics.js';

/** @type {TermName[]} */
const always = ['begins_at', 'ends_at', 'per_user_limit', 'payment', 'pay_within', 'codes', 'visibility'];
/** @type {TermName[]} */
const whereSet = ['pay_value', 'actual_value', 'use_from', 'use_by', 'valid_for', 'group', 'shop_id', 'rules', 'metadata'];
/** @type {TermName[]} */
const times = ['begins_at', 'ends_at', 'use_from', 'use_by'];

/** @param {Voucher} voucher */
export const termList = (voucher) =>
  facts([...always, ...whereSet.filter((name) => voucher[name])].map((name) => {
    const { label, text } = termTable[name];
    const value = voucher[name];
    return [label, times.includes(name) && typeof value === 'string' ? moment(value) : userText(text(voucher))];
  }));
