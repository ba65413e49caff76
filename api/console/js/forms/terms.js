// The fields for all terms of a voucher, for a new one and for a change.

/** @import { Patch, Voucher } from '../lib/types.js' */
/** @import { TermField } from './term-fields.js' */
import { h } from '../lib/dom.js';
import { ownShop } from '../lib/session.js';
import { pair } from './fields.js';
import { choiceField, longTextField, metadataField, priceField, textField, timeField } from './term-fields.js';

/** @type {(fields: TermField[]) => Patch} */
export const valuesOf = (fields) => Object.fromEntries(fields.map((field) => [field.name, field.value()]));

/** @param {Voucher | null} voucher */
export const windowFields = (voucher) => [
  timeField('begins_at', voucher?.begins_at, 'Empty: on sale at once'),
  timeField('ends_at', voucher?.ends_at, 'Empty: no end'),
];

/**
 * Words an end that has passed, which is more often a slip than meant.
 * @param {Patch} patch
 */
export const pastEndWarning = ({ ends_at: end }) =>
  (typeof end === 'string' && Date.parse(end) <= Date.now() ? 'The end is in the past, so nobody will be able to order.' : '');

/** @param {Voucher | null} voucher Null for a new one. For any other, the terms that cannot be changed are left out. */
export function termsForm(voucher) {
  /** @type {TermField[]} */
  const fields = [];
  /** @param {TermField} field */
  const add = (field) => {
    fields.push(field);
    return field.element;
  };
  /** @param {TermField} field */
  const addIfNew = (field) => !voucher && add(field);
  /** @type {(title: string, ...body: import('../lib/dom.js').Child[]) => HTMLElement} */
  const section = (title, ...body) => h('details', {}, h('summary', {}, title), h('div', { class: 'stack' }, ...body));

  const currency = textField('currency', voucher?.currency, 'Three letters, such as EUR', { pattern: '\\s*[A-Za-z]{3}\\s*', autocapitalize: 'characters' });
  /** @type {(name: 'pay_value' | 'actual_value', whenEmpty: string) => TermField} */
  const price = (name, whenEmpty) =>
    priceField(name, { minorUnits: voucher?.[name] ?? 0, currency: voucher?.currency ?? '' }, () => String(currency.value() ?? '').toUpperCase(), whenEmpty);
  const kind = choiceField('kind', [['flash', 'Flash: limited stock'], ['ordinary', 'Ordinary: no stock']]);
  const stock = textField('stock', null, '', { type: 'number', min: '0', required: true });
  kind.element.addEventListener('change', () => {
    const control = stock.element.querySelector('input');
    if (!control) return;
    control.disabled = kind.value() === 'ordinary';
    if (control.disabled) control.value = '';
  });

  const elements = [
    add(textField('title', voucher?.title, '', { required: true })),
    !voucher && pair(add(kind), add(stock)),
    pair(...windowFields(voucher).map(add)),
    add(choiceField('visibility', [
      ['public', 'Public'], ['unlisted', 'Unlisted: only for those who have its id'], ['hidden', 'Hidden: a draft or an archive, not on sale'],
    ], voucher?.visibility)),
    section('Price and payment',
      voucher && h('small', {}, 'These can be changed until the first order.'),
      pair(add(currency), add(price('pay_value', 'What the buyer pays'))),
      pair(add(price('actual_value', 'What it is worth at the till')), add(textField('pay_within', voucher?.pay_within, 'Such as 15m. Empty: orders never expire'))),
      addIfNew(choiceField('payment', [['required', 'Required'], ['none', 'None: it is free, and an order is paid at once']]))),
    section('Using it at a till',
      addIfNew(choiceField('codes', [['none', 'None'], ['generated', 'One for each paid order']], 'none', 'A till needs a code. This cannot be changed later')),
      pair(addIfNew(timeField('use_from', null, 'Empty: at once')), add(timeField('use_by', voucher?.use_by, 'Empty: no last day'))),
      addIfNew(textField('valid_for', null, 'From the payment, such as 30d. Empty: no limit'))),
    section('Who may buy: limit, group, waiting list and draw',
      pair(
        addIfNew(textField('per_user_limit', null, 'Empty: 1, or none without a stock', { type: 'number', min: '1' })),
        add(textField('group', voucher?.group, "As named in buyers' tokens. Empty: everybody"))),
      pair(
        add(choiceField('waitlist', [['', 'Only with a draw'], ['true', 'Yes']], voucher?.waitlist ? 'true' : '', 'It needs “Pay within”, unless it is free')),
        add(timeField('draw_at', voucher?.draw_at, 'Empty: no draw')))),
    section('Texts and private notes',
      add(textField('subtitle', voucher?.subtitle)),
      add(longTextField('rules', voucher?.rules, 'Buyers and tills see them')),
      !ownShop() && addIfNew(textField('shop_id', null, "The shop's id. Only its staff and those of all shops can work on it")),
      add(metadataField(voucher?.metadata ?? {}))),
  ];

  /** @returns {Patch} */
  function values() {
    const { waitlist, ...others } = valuesOf(fields);
    return { ...others, waitlist: Boolean(waitlist || others.draw_at) };
  }

  return { elements, values };
}
