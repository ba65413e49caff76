import { field, form, input } from '../forms/fields.js';
import { checkKey } from '../lib/api.js';
import { h, update } from '../lib/dom.js';
import { problemOf } from '../lib/http.js';
import { signIn } from '../lib/session.js';
import { banner } from '../parts/alarm.js';
import { failure } from '../parts/states.js';

/** @param {string} why What ended the last session, if not the operator. */
export function signInView(why) {
  const key = input('key', { type: 'password', required: true, autocomplete: 'current-password' });
  const outcome = h('div', {}, why && banner('notice', why));

  async function submit() {
    const typed = key.value.trim();
    try {
      await checkKey(typed);
      signIn(typed);
    } catch (error) {
      const problem = problemOf(error);
      update(outcome, problem.refusesKey ? banner('notice', 'That is not the admin key.') : failure('Could not sign in', problem));
      key.select();
    }
  }

  return form('card stack sign-in', submit,
    h('img', { src: 'icon.svg', alt: '', width: '44', height: '44' }),
    h('h1', {}, 'Sign in to voucherd'),
    field('Admin key', key, 'The value of --admin-key. It is kept in this tab only.'),
    outcome,
    h('button', { class: 'primary' }, 'Sign in'));
}
