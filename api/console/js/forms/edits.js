// The forms that change a voucher. Each applies only to the terms that it was opened on.

/** @import { Patch, Revision, Voucher } from '../lib/types.js' */
import { changeVoucher, getVoucher } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { problemOf } from '../lib/http.js';
import { sold, stockSummary } from '../parts/stock.js';
import { openDialog } from './dialog.js';
import { field, input, timeField } from './fields.js';

/** @typedef {(revision: Revision, onChanged: (changed: Revision) => void) => void} Edit */

/** @type {(a: string | null, b: string | null) => boolean} */
const sameTime = (a, b) => (a && Date.parse(a)) === (b && Date.parse(b));

/** @type {(voucher: Voucher, patch: Patch) => boolean} */
function alreadyHas(voucher, patch) {
  const wanted = { ...voucher, ...patch };
  return wanted.stock === voucher.stock && wanted.paused === voucher.paused &&
    sameTime(wanted.begins_at, voucher.begins_at) && sameTime(wanted.ends_at, voucher.ends_at);
}

/** @type {(revision: Revision, patch: Patch, reason: string) => Promise<Revision>} */
async function change({ voucher, etag }, patch, reason) {
  try {
    return await changeVoucher(voucher.id, { ...patch, reason }, etag);
  } catch (error) {
    // What has changed the terms may be this very edit, sent before and never confirmed.
    const current = problemOf(error).code === 'version_mismatch' && (await getVoucher(voucher.id));
    if (current && alreadyHas(current.voucher, patch)) return current;
    throw error;
  }
}

/**
 * @param {Revision} revision
 * @param {(changed: Revision) => void} onChanged
 * @param {{title: string, fields: HTMLElement[], patch: () => Patch}} edit
 */
function openEdit(revision, onChanged, { title, fields, patch }) {
  const reason = input('reason', { maxlength: '500' });
  openDialog({
    title,
    action: title,
    fields: [...fields, field('Reason', reason, 'Optional. It is kept in the log with the change.')],
    submit: () => change(revision, patch(), reason.value).then(onChanged),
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
