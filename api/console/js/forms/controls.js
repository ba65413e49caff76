// A sale's buttons.

/** @import { Revision } from '../lib/types.js' */
import { changeVoucher } from '../lib/api.js';
import { button, h, update } from '../lib/dom.js';
import { problemOf } from '../lib/http.js';
import { ordersLink } from '../lib/links.js';
import { failure } from '../parts/states.js';
import { reschedule, restock, resume } from './edits.js';
import { form, input } from './fields.js';

/**
 * @param {string} id
 * @param {(changed: Revision) => void} onChanged
 */
export function saleControls(id, onChanged) {
  /** @type {Revision | null} */
  let current = null;
  const outcome = h('div');
  const reason = input('pause_reason', { maxlength: '500', placeholder: 'Reason (optional)', 'aria-label': 'Reason for pausing (optional)' });
  const toggle = h('button', { class: 'danger' }, 'Pause sale');
  const restockButton = button('Restock', () => current && restock(current, onChanged));
  const rescheduleButton = button('Reschedule', () => current && reschedule(current, onChanged));

  // No question and no If-Match: neither a colleague's edit nor a failed read may delay a stop.
  async function pause() {
    update(outcome);
    try {
      onChanged(await changeVoucher(id, { paused: true, reason: reason.value }));
      reason.value = '';
      toggle.focus();
    } catch (error) {
      update(outcome, failure('The pause is not confirmed', problemOf(error), 'Treat the sale as running, and pause it again.'));
    }
  }

  /** @param {Revision | null} revision Null while the voucher cannot be read. */
  function show(revision) {
    current = revision;
    const paused = revision?.voucher.paused ?? false;
    update(toggle, paused ? 'Resume sale' : 'Pause sale');
    toggle.className = paused ? 'primary' : 'danger';
    reason.hidden = paused;
    restockButton.hidden = revision?.voucher.stock === null;
    restockButton.disabled = rescheduleButton.disabled = !revision;
    if (paused) update(outcome);
  }

  show(null);
  const element = h('div', { class: 'controls' },
    form('stop', () => (current?.voucher.paused ? resume(current, onChanged) : pause()), toggle, reason),
    h('div', { class: 'actions' }, restockButton, rescheduleButton, h('a', { class: 'button', href: ordersLink({ voucher_id: id }) }, 'Orders')));
  return { element, outcome, show };
}
