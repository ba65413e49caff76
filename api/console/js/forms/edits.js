// The forms that change a voucher. Each applies only to the terms that it was opened on.

/** @import { Child } from '../lib/dom.js' */
/** @import { Patch, Revision, TermValue } from '../lib/types.js' */
import { changeVoucher, getVoucher, voidVoucher } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, plural } from '../lib/format.js';
import { problemOf } from '../lib/http.js';
import { sold, stockSummary } from '../parts/stock.js';
import { openDialog } from './dialog.js';
import { field, input, pair } from './fields.js';
import { pastEndWarning, termsForm, valuesOf, windowFields } from './terms.js';

/** @typedef {(revision: Revision, onChanged: (changed: Revision) => void) => void} Edit */

/**
 * The server writes times and empty texts in its own way.
 * @param {unknown} value
 */
const comparable = (value) => (typeof value === 'string' && /^\d{4}-.*Z$/.test(value) ? Date.parse(value) : JSON.stringify(value || null));

/** @type {(patch: Patch, from: Record<string, unknown>) => Patch} */
const differences = (patch, from) => Object.fromEntries(Object.entries(patch).filter(([name, value]) => comparable(value) !== comparable(from[name])));

/** @type {(revision: Revision, patch: Patch, reason: string) => Promise<Revision>} */
async function change({ voucher, etag }, patch, reason) {
  try {
    return await changeVoucher(voucher.id, { ...patch, reason }, etag);
  } catch (error) {
    // What has changed the terms may be this very edit, sent before and never confirmed.
    const current = problemOf(error).code === 'version_mismatch' && (await getVoucher(voucher.id));
    if (current && Object.keys(differences(patch, { ...current.voucher })).length === 0) return current;
    throw error;
  }
}

function reasonField() {
  const control = input('reason', { maxlength: '500' });
  return { element: field('Reason', control, 'Optional. It is kept in the log with the change.'), value: () => control.value };
}

/**
 * @param {Revision} revision
 * @param {(changed: Revision) => void} onChanged
 * @param {{title: string, action?: string, done: string, fields: Child[], patch: () => Patch, isGrave?: boolean}} edit
 */
function openEdit(revision, onChanged, { title, action = title, done, fields, patch, isGrave }) {
  const reason = reasonField();
  openDialog({
    title,
    action,
    isGrave,
    fields: [...fields, reason.element],
    warning: () => pastEndWarning(patch()),
    async submit() {
      if (Object.keys(patch()).length === 0) return 'Nothing was changed.';
      onChanged(await change(revision, patch(), reason.value()));
      return done;
    },
  });
}

/**
 * Only the fields that have been touched are sent, so the form cannot spoil a value that it shows roughly.
 * @type {(values: () => Record<string, TermValue>) => () => Patch}
 */
function touched(values) {
  const initial = values();
  return () => differences(values(), initial);
}

/** @type {Edit} */
export function resume(revision, onChanged) {
  openEdit(revision, onChanged, {
    title: 'Resume sale',
    done: 'The sale has been resumed.',
    isGrave: true,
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
    done: 'The stock has been changed.',
    fields: [field('New total stock, sold units included', stock, effect)],
    patch: () => ({ stock: stock.valueAsNumber }),
  });
  stock.select();
}

/** @type {Edit} */
export function reschedule(revision, onChanged) {
  const times = windowFields(revision.voucher);
  openEdit(revision, onChanged, {
    title: 'Reschedule',
    done: 'The sale has been rescheduled.',
    fields: [pair(...times.map((time) => time.element))],
    patch: touched(() => valuesOf(times)),
  });
}

/** @type {Edit} */
export function editTerms(revision, onChanged) {
  const terms = termsForm(revision.voucher);
  openEdit(revision, onChanged, { title: 'Edit voucher', action: 'Save', done: 'The voucher has been saved.', fields: terms.elements, patch: touched(terms.values) });
}

/** @type {Edit} */
export function publish(revision, onChanged) {
  openEdit(revision, onChanged, {
    title: 'Publish',
    done: 'The voucher has been published.',
    fields: [h('p', {}, "Everybody can see it, and buyers can order within the sale's window.")],
    patch: () => ({ visibility: 'public' }),
  });
}

/** @type {Edit} */
export function archive(revision, onChanged) {
  openEdit(revision, onChanged, {
    title: 'Archive',
    done: 'The voucher has been hidden.',
    fields: [h('p', {}, 'Buyers can no longer see or order it. Its orders can still be paid, redeemed and refunded, and you can publish it again.')],
    patch: () => ({ visibility: 'hidden' }),
  });
}

/** @type {Edit} */
export function voidSale({ voucher }, onChanged) {
  const reason = reasonField();
  const unpaid = plural(voucher.stock_breakdown.unpaid, 'unpaid order');
  openDialog({
    title: 'Void sale',
    action: 'Void sale',
    isGrave: true,
    fields: [h('p', {}, `This pauses the sale and cancels every unpaid order, for good. It has ${unpaid} now. Paid orders stay as they are.`), reason.element],
    async submit() {
      const voided = await voidVoucher(voucher.id, reason.value());
      onChanged(voided);
      return voided.voucher.stock_breakdown.unpaid > 0 ? 'The sale is void. Its last unpaid orders are being cancelled.' : 'The sale is void.';
    },
  });
}
