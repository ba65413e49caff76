// A modal form. It stays open, with what was typed, until it has been accepted or closed, and it cannot
// be closed while a request is under way: closing would not stop the request, only hide its result.

/** @import { Child } from '../lib/dom.js' */
/** @import { Problem } from '../lib/http.js' */
import { button, h, update } from '../lib/dom.js';
import { problemOf } from '../lib/http.js';
import { termAtFault } from '../lib/wording.js';
import { banner } from '../parts/alarm.js';
import { failure } from '../parts/states.js';
import { toast } from '../parts/toast.js';
import { form, reveal } from './fields.js';

/** @param {Problem} problem */
function explain(problem) {
  if (problem.isPassing) return failure('Not confirmed', problem, 'It may still take effect, even if you close this form. Sending it again is safe.');
  return failure(problem.code === 'version_mismatch' ? 'The voucher has changed since you opened this form' : 'Not accepted', problem);
}

/** @param {Element} dialog */
const isBusy = (dialog) => dialog.querySelector('[aria-busy]') !== null;

export function closeIdleDialogs() {
  for (const dialog of document.querySelectorAll('dialog')) if (!isBusy(dialog)) dialog.close();
}

/**
 * @param {object} options
 * @param {string} options.title
 * @param {string} options.action The label of the button that sends it.
 * @param {Child[]} options.fields
 * @param {() => Promise<string>} options.submit Returns what to tell the user.
 * @param {() => string} [options.warning] Anything odd about the input, which is then confirmed first.
 * @param {boolean} [options.isGrave] For a step that cannot be taken back. Enter does not send it at once.
 */
export function openDialog({ title, action, fields, submit, warning = () => '', isGrave = false }) {
  const outcome = h('div');
  const heading = h('h2', { id: 'dialog-title', tabindex: isGrave && '-1', autofocus: isGrave }, title);
  const dialog = h('dialog', { 'aria-labelledby': 'dialog-title' });
  const confirm = h('button', { class: isGrave ? 'danger' : 'primary' }, action);
  const close = button('Close', () => isBusy(dialog) || dialog.close());
  // A box, since a second press of the button could be half of a double click.
  const meant = h('input', { type: 'checkbox', name: 'meant' });

  /** @param {Problem} problem */
  function showFailure(problem) {
    update(outcome, explain(problem));
    const control = dialog.querySelector(`[name="${termAtFault(problem)}"]`);
    if (control instanceof HTMLElement) {
      reveal(control);
      control.ariaInvalid = 'true';
      control.focus();
    }
  }

  async function send() {
    for (const control of dialog.querySelectorAll('[aria-invalid]')) control.ariaInvalid = null;
    const odd = warning();
    if (odd && !meant.checked) {
      outcome.replaceChildren(banner('notice', odd, h('label', { class: 'check' }, meant, 'Yes, that is what I want')));
      return;
    }
    update(outcome, h('small', { role: 'status' }, 'Saving… It is too late to take it back, so wait for the result.'));
    try {
      toast(await submit());
      dialog.close();
      dialog.remove();
    } catch (error) {
      showFailure(problemOf(error));
    }
  }

  dialog.append(form('stack', send, heading, ...fields, h('div', { class: 'dialog-foot' }, outcome, h('div', { class: 'actions' }, close, confirm))));
  dialog.addEventListener('cancel', (event) => isBusy(dialog) && event.preventDefault());
  // A browser closes a dialog at the second Escape, whatever the page says.
  dialog.addEventListener('close', () => (dialog.isConnected && (isBusy(dialog) ? dialog.showModal() : dialog.remove())));
  document.body.append(dialog);
  dialog.showModal();
}
