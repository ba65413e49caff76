// Asks for a key or a staff token, unless the tab already has one that the server accepts.

import { field, form, input } from '../forms/fields.js';
import { getCaller } from '../lib/api.js';
import { h, update } from '../lib/dom.js';
import { problemOf } from '../lib/http.js';
import { poll } from '../lib/poll.js';
import { credential, signIn, signOut } from '../lib/session.js';
import { banner } from '../parts/alarm.js';
import { failure, loading } from '../parts/states.js';

const refused = 'voucherd does not accept that key or token. It may be mistyped, expired or withdrawn.';

/** @param {import('../lib/http.js').Problem} problem */
const isRefusal = (problem) => problem.code === 'unauthenticated' || problem.code === 'forbidden';

/** @type {(kept: string, signal: AbortSignal) => HTMLElement} */
function resume(kept, signal) {
  const element = h('div', { class: 'card stack sign-in' }, loading());
  poll({
    signal,
    everyMs: 2000,
    read: () => getCaller(kept),
    onValue: (caller) => signIn(kept, caller),
    onProblem: (problem) => (isRefusal(problem) ? signOut(refused) : update(element, failure('Could not sign in', problem, 'Trying again…'))),
  });
  return element;
}

/** @type {(why: string, signal: AbortSignal) => HTMLElement} why is what ended the last session, if not its user. */
export function signInView(why, signal) {
  const kept = credential();
  if (kept) return resume(kept, signal);
  const key = input('key', { type: 'password', required: true, autocomplete: 'current-password' });
  const outcome = h('div', {}, why && banner('notice', why));

  async function submit() {
    const typed = key.value.trim().replace(/^Bearer\s+/i, '');
    try {
      signIn(typed, await getCaller(typed));
    } catch (error) {
      const problem = problemOf(error);
      update(outcome, isRefusal(problem) ? banner('notice', refused) : failure('Could not sign in', problem));
      key.select();
    }
  }

  return form('card stack sign-in', submit,
    h('img', { src: 'icon.svg', alt: '', width: '44', height: '44' }),
    h('h1', {}, 'Sign in to voucherd'),
    field('Staff token or key', key, 'Your shop gives you a staff token. It is kept in this tab only.'),
    outcome,
    h('button', { class: 'primary' }, 'Sign in'));
}
