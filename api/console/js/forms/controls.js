// A sale's buttons.

/** @import { Revision, Voucher } from '../lib/types.js' */
/** @import { Edit } from './edits.js' */
import { changeVoucher } from '../lib/api.js';
import { button, h, update } from '../lib/dom.js';
import { problemOf } from '../lib/http.js';
import { banner } from '../parts/alarm.js';
import { failure } from '../parts/states.js';
import { archive, editTerms, publish, reschedule, restock, resume, voidSale } from './edits.js';
import { form, input } from './fields.js';

/** @type {{label: string, edit: Edit, applies: (voucher: Voucher) => boolean, className?: string}[]} */
const edits = [
  { label: 'Resume sale', edit: resume, applies: (voucher) => voucher.paused, className: 'primary' },
  { label: 'Publish', edit: publish, applies: (voucher) => voucher.visibility === 'hidden', className: 'primary' },
  { label: 'Restock', edit: restock, applies: (voucher) => voucher.stock !== null },
  { label: 'Reschedule', edit: reschedule, applies: () => true },
  { label: 'Edit', edit: editTerms, applies: () => true },
  { label: 'Archive', edit: archive, applies: (voucher) => voucher.visibility !== 'hidden' },
  { label: 'Void sale', edit: voidSale, applies: (voucher) => !voucher.voided_by && voucher.stock_breakdown.unpaid > 0 },
];

/**
 * Pausing and resuming are different buttons, so that no second press of the one can do the other.
 * @param {string} id
 * @param {(changed: Revision) => void} onChanged
 */
export function saleControls(id, onChanged) {
  /** @type {Revision | null} */
  let current = null;
  let pauseHasFailed = false;
  const outcome = h('div');
  const reason = input('pause_reason', { maxlength: '500', placeholder: 'Why? Optional', 'aria-label': 'Reason for pausing (optional)' });
  const stop = form('stop', pause, h('button', { class: 'danger' }, 'Pause sale'), reason);
  const buttons = edits.map(({ label, edit, applies, className }) => ({ applies, element: button(label, () => current && edit(current, onChanged), className) }));

  // No question and no If-Match: neither a colleague's edit nor a failed read may delay a stop.
  async function pause() {
    pauseHasFailed = false;
    update(outcome);
    try {
      onChanged(await changeVoucher(id, { paused: true, reason: reason.value }));
      reason.value = '';
    } catch (error) {
      pauseHasFailed = true;
      update(outcome, failure('The pause is not confirmed', problemOf(error), 'Treat the sale as running, and pause it again.'));
    }
  }

  /** @param {Revision | null} revision Null while the voucher cannot be read. */
  function show(revision) {
    const isBack = revision && !current;
    current = revision;
    const voucher = revision?.voucher;
    // While the voucher cannot be read, the sale may well be running.
    stop.hidden = Boolean(voucher && (voucher.paused || voucher.visibility === 'hidden'));
    for (const { applies, element } of buttons) element.hidden = !voucher || !applies(voucher);
    if (stop.hidden || voucher?.status === 'ended') {
      pauseHasFailed = false;
      update(outcome);
    } else if (pauseHasFailed && isBack) {
      update(outcome, banner('notice', 'The sale is running: your pause did not take effect'));
    }
  }

  show(null);
  const element = h('div', { class: 'controls' }, stop, h('div', { class: 'actions' }, ...buttons.map((one) => one.element)));
  return { element, outcome, show };
}
