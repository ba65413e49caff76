// The forms that change a voucher. Each applies only to the terms that it was opened on.

/** @import { Patch, Revision } from '../lib/types.js' */
import { changeVoucher } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { sold, stockSummary } from '../parts/stock.js';
import { openDialog } from './dialog.js';
import { field, input, timeField } from './fields.js';

/** @typedef {(revision: Revision, onChanged: (changed: Revision) => void) => void} Edit */

/**
 * @param {Revision} revision
 * @param {(changed: Revision) => void} onChanged
 * @param {{title: string, fields: HTMLElement[], patch: () => Patch}} edit
 */
function openEdit({ voucher, etag }, onChanged, { title, fields, patch }) {
  const reason = input('reason', { maxlength: '500' });
  openDialog({
    title,
    action: title,
    fields: [...fields, field('Reason', reason, 'Optional. It is kept in the log with the change.')],
    submit: () => changeVoucher(voucher.id, { ...patch(), reason: reason.value }, etag).then(onChanged),
  });
}

/** @type {Edit} */
export function resume(revision, onChanged) {
  openEdit(revision, onChanged, {
    title: 'Resume sale',
    fields: [h('p', {}, `Buyers can order again at once, within the sale's window: ${stockSummary(revision.voucher)}.`)],
    patch: () => ({ paused: false }),
  });
}

/** @type {Edit} */
export function restock(revision, onChanged) {
  const taken = sold(revision.voucher);
  const stock = input('stock', { type: 'number', min: '0', required: true, value: String(revision.voucher.stock) });
  const effect = () => `${count(taken)} sold so far${stock.valueAsNumber >= taken ? `, which leaves ${count(stock.valueAsNumber - taken)} to sell` : ''}.`;
  openEdit(revision, onChanged, {
    title: 'Restock',
    fields: [field('New total stock, sold units included', stock, effect)],
    patch: () => ({ stock: stock.valueAsNumber }),
  });
  stock.select();
}

/** @type {Edit} */
export function reschedule(revision, onChanged) {
  const begins = timeField({ label: 'Begins', name: 'begins_at', whenEmpty: 'Empty: on sale at once', initial: revision.voucher.begins_at });
  const ends = timeField({ label: 'Ends', name: 'ends_at', whenEmpty: 'Empty: no end', initial: revision.voucher.ends_at });
  openEdit(revision, onChanged, {
    title: 'Reschedule',
    fields: [h('div', { class: 'pair' }, begins.element, ends.element)],
    patch: () => ({ begins_at: begins.value(), ends_at: ends.value() }),
  });
}
