// A modal form that stays open, with what was typed, until it has been accepted or cancelled.

import { button, h, update } from '../lib/dom.js';
import { problemOf } from '../lib/http.js';
import { failure } from '../parts/states.js';
import { form } from './fields.js';

/** @param {import('../lib/http.js').Problem} problem */
function explain(problem) {
  if (problem.isPassing) return failure('Not confirmed', problem, 'It may still take effect. Sending it again is safe.');
  if (problem.code !== 'version_mismatch') return failure('Not accepted', problem);
  return failure('The voucher has changed since you opened this form', problem, 'Nothing was overwritten. Cancel, look at it as it is now, and try again.');
}

/** @param {{title: string, action: string, fields: HTMLElement[], submit: () => Promise<void>}} options */
export function openDialog({ title, action, fields, submit }) {
  const outcome = h('div');
  const dialog = h('dialog', { 'aria-labelledby': 'dialog-title' });

  async function send() {
    update(outcome);
    try {
      await submit();
      dialog.close();
    } catch (error) {
      update(outcome, explain(problemOf(error)));
      outcome.scrollIntoView({ block: 'center' });
    }
  }

  dialog.append(form('stack', send,
    h('h2', { id: 'dialog-title' }, title),
    ...fields,
    outcome,
    h('div', { class: 'actions' }, button('Cancel', () => dialog.close()), h('button', { class: 'primary' }, action))));
  dialog.addEventListener('close', () => dialog.remove());
  // In main, it goes away with the page that opened it.
  document.querySelector('main')?.append(dialog);
  dialog.showModal();
}
