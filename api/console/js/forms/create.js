// The form for a new voucher.

import { createVoucher } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { money } from '../lib/format.js';
import { go, saleLink } from '../lib/links.js';
import { openDialog } from './dialog.js';
import { field, input, select, timeField } from './fields.js';

const randomID = () => Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, '0')).join('');

/** @param {HTMLElement[]} fields */
const pair = (...fields) => h('div', { class: 'pair' }, ...fields);

export function openCreateDialog() {
  // Made here and not by the server, so that sending the form twice makes one voucher.
  const spareID = randomID();
  const controls = {
    title: input('title', { required: true }),
    id: input('id', { pattern: '[A-Za-z0-9_\\-]{1,64}', placeholder: spareID }),
    kind: select('kind', [['flash', 'Flash: limited stock'], ['ordinary', 'Ordinary: no stock']]),
    stock: input('stock', { type: 'number', min: '0', required: true }),
    per_user_limit: input('per_user_limit', { type: 'number', min: '1', placeholder: '1' }),
    pay_within: input('pay_within'),
    pay_value: input('pay_value', { type: 'number', min: '0' }),
    actual_value: input('actual_value', { type: 'number', min: '0' }),
    currency: input('currency', { pattern: '[A-Za-z]{3}' }),
    shop_id: input('shop_id'),
    subtitle: input('subtitle'),
    rules: h('textarea', { name: 'rules', rows: '3' }),
  };
  const begins = timeField({ label: 'Begins', name: 'begins_at', whenEmpty: 'Empty: on sale at once' });
  const ends = timeField({ label: 'Ends', name: 'ends_at', whenEmpty: 'Empty: no end' });

  controls.kind.addEventListener('change', () => {
    controls.stock.disabled = controls.kind.value === 'ordinary';
    controls.per_user_limit.placeholder = controls.stock.disabled ? 'None' : '1';
  });

  /** @param {HTMLInputElement} control */
  const amount = (control) => () => (control.value ? money(control.valueAsNumber, controls.currency.value) : 'Such as 8000 for 80.00');

  openDialog({
    title: 'New voucher',
    action: 'Create voucher',
    fields: [
      field('Title', controls.title),
      pair(field('Kind', controls.kind), field('Stock', controls.stock)),
      pair(field('Id', controls.id, 'Letters, digits, - and _'), field('Limit per buyer', controls.per_user_limit)),
      pair(begins.element, ends.element),
      h('details', {}, h('summary', {}, 'Price, payment and texts'), h('div', { class: 'stack' },
        pair(field('Price, in minor units', controls.pay_value, amount(controls.pay_value)), field('Worth, in minor units', controls.actual_value, amount(controls.actual_value))),
        pair(field('Currency', controls.currency, 'Such as CNY or EUR'), field('Pay within', controls.pay_within, 'Such as 15m. Empty: orders never expire')),
        pair(field('Subtitle', controls.subtitle), field('Shop id', controls.shop_id)),
        field('Rules', controls.rules))),
    ],
    async submit() {
      const filled = Object.values(controls).filter((control) => control.value && !control.disabled);
      const { voucher } = await createVoucher({
        id: spareID,
        begins_at: begins.value(),
        ends_at: ends.value(),
        ...Object.fromEntries(filled.map((control) => [control.name, control.value])),
      });
      go(saleLink(voucher.id));
    },
  });
}
