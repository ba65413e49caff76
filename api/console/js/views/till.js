// The till: check a code, redeem it, and undo a slip. A scan only ever checks. Redeeming takes a press of its own.

/** @import { CodeCheck } from '../lib/types.js' */
import { field, form, input } from '../forms/fields.js';
import { undo } from '../forms/steps.js';
import { checkCode, redeemCode } from '../lib/api.js';
import { beginAttempt, endAttempt, openAttempt } from '../lib/attempts.js';
import { button, h } from '../lib/dom.js';
import { problemOf } from '../lib/http.js';
import { may, signedIn } from '../lib/session.js';
import { plainWords } from '../lib/wording.js';
import { goods, verdict, verdictOnCheck, verdictOnProblem } from '../parts/verdict.js';

const tillUndoMs = 15 * 60_000;

/**
 * A QR picture may have the voucher's id before the code, as latte:7K3Q-…. With it, no Postgres is needed.
 * @param {string} text
 */
function readScan(text) {
  const [, voucherID, code = text] = /^\s*([\w-]+):(.+)$/.exec(text) ?? [];
  return { code, voucher_id: voucherID };
}

/** @param {CodeCheck} check */
function mayUndo(check) {
  if (check.status !== 'redeemed' || !may('undo')) return false;
  const caller = signedIn();
  const ageMs = Date.parse(check.voucher.server_time) - Date.parse(check.redeemed_at ?? '');
  return caller?.role !== 'till' || (check.redeemed_by === caller.actor && ageMs < tillUndoMs);
}

/** @param {AbortSignal} signal */
export function tillView(signal) {
  const typed = input('code', { autofocus: true, autocapitalize: 'characters', autocorrect: 'off', spellcheck: 'false', enterkeyhint: 'go', placeholder: 'XXXX-XXXX-XXXX-XXXX' });
  const result = h('div', { class: 'stack', 'aria-live': 'assertive' });
  /** Counts the checks, so that a slow answer about one code never shows under the next. */
  let latestCheck = 0;
  let isRedeeming = false;

  /** @type {(...parts: (HTMLElement | false)[]) => void} */
  function show(...parts) {
    result.replaceChildren(h('div', { class: 'card flush ticket' }, ...parts));
  }

  /** Selects what is in the field, so that the next scan replaces it. A phone's keyboard would cover the answer. */
  function awaitNextCode() {
    typed.inputMode = 'none';
    typed.blur();
    typed.focus({ preventScroll: true });
    typed.select();
  }

  /** @type {(code: string, check: CodeCheck) => HTMLElement | false} */
  const undoButton = (code, check) =>
    mayUndo(check) && h('div', { class: 'actions' }, button('Undo redemption', () => undo(check, () => checkScan({ code, voucher_id: check.voucher_id }))));

  /** @type {(code: string, check: CodeCheck, label: string) => HTMLElement} */
  const redeemButton = (code, check, label) => h('div', { class: 'actions' }, button(label, () => redeem(code, check), 'primary'));

  /** @type {(code: string, redeemed: CodeCheck) => void} */
  function showRedeemed(code, redeemed) {
    if (signal.aborted) return; // Nobody sees this, so the attempt stays open for the next scan.
    endAttempt(redeemed.id);
    typed.value = '';
    show(verdict('done', 'Redeemed', 'Hand over:'), goods(redeemed), undoButton(code, redeemed));
  }

  /** @param {{code: string, voucher_id?: string}} scan */
  async function checkScan(scan) {
    const mine = ++latestCheck;
    show(verdict('unsure', 'Checking…'));
    awaitNextCode();
    try {
      const check = await checkCode(scan);
      if (mine !== latestCheck) return;
      const wasOurs = check.status === 'redeemed' && check.closing_reference === openAttempt(check.id);
      if (wasOurs) showRedeemed(scan.code, check);
      else show(verdictOnCheck(check), goods(check), check.redeemable ? redeemButton(scan.code, check, 'Redeem') : undoButton(scan.code, check));
    } catch (error) {
      if (mine === latestCheck) show(verdictOnProblem(problemOf(error)));
    }
  }

  /** @type {(code: string, check: CodeCheck) => Promise<void>} */
  async function redeem(code, check) {
    isRedeeming = true;
    show(verdict('unsure', 'Redeeming…', 'Hand over nothing yet.'), goods(check));
    try {
      const order = await redeemCode({ code, voucher_id: check.voucher_id, reference: beginAttempt(check.id) });
      showRedeemed(code, { ...check, ...order });
    } catch (error) {
      await showUnredeemed(code, check, problemOf(error));
    }
    isRedeeming = false;
    awaitNextCode();
  }

  /** @type {(code: string, check: CodeCheck, problem: import('../lib/http.js').Problem) => Promise<void>} */
  async function showUnredeemed(code, check, problem) {
    const isRefused = ['wrong_status', 'not_valid_yet', 'redemption_undone'].includes(problem.code);
    if (!isRefused) {
      show(verdict('unsure', 'Not confirmed', `${plainWords(problem)} Hand over nothing yet. Trying again is safe.`), goods(check), redeemButton(code, check, 'Try again'));
      return;
    }
    endAttempt(check.id);
    await checkScan({ code, voucher_id: check.voucher_id }); // It says why.
  }

  function onScan() {
    // Not awaited, since the form would ignore the next scan meanwhile.
    if (!isRedeeming && typed.value.trim()) void checkScan(readScan(typed.value));
  }

  /**
   * A scanner types wherever the focus is. A scan that got lost would leave the last buyer's answer on screen.
   * @param {KeyboardEvent} event
   */
  function catchStrayScan(event) {
    const isText = /^\S$/u.test(event.key) && !event.ctrlKey && !event.metaKey;
    if (isText && event.target !== typed && !document.querySelector('dialog[open]')) awaitNextCode();
  }

  document.addEventListener('keydown', catchStrayScan, { signal });
  typed.addEventListener('pointerdown', () => {
    typed.inputMode = 'text';
    typed.blur(); // The keyboard comes with the focus.
  });
  // What is on screen must never be about another code than the one in the field.
  typed.addEventListener('input', () => {
    if (isRedeeming) return;
    latestCheck++;
    result.replaceChildren();
  });

  return [
    h('div', { class: 'till stack' },
      h('h1', {}, 'Till'),
      form('card scan', onScan, field("The buyer's code", typed, 'Type, paste or scan it.'), h('button', {}, 'Check')),
      result),
  ];
}
