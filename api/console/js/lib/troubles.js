// The vouchers that are halted or drifting. The reconciler's last pass names them, but that may be old,
// so each is asked about again until it is well.

/** @import { Report, Status } from './types.js' */
import { getSaleStatus } from './api.js';

const checksAtOnce = 3;

/** @param {Report} report */
export const isTrouble = (report) => report.verdict === 'halted' || report.verdict === 'drift';

export class Troubles {
  /** @type {Report[]} Those that have waited longest for a check come first. */
  reports = [];
  /** How many more the pass has counted than it names. */
  unnamed = 0;
  #passAt = '';
  #isChecking = false;

  /** @param {Status['last_pass']} pass */
  takeFrom(pass) {
    if ((pass?.at ?? '') === this.#passAt) return;
    this.#passAt = pass?.at ?? '';
    this.reports = pass?.troubles ?? [];
    this.unnamed = pass ? pass.halted + pass.drifting - this.reports.length : 0;
  }

  /** @param {Report} report A newer one than the pass has. */
  correct(report) {
    const others = this.reports.filter((old) => old.voucher_id !== report.voucher_id);
    if (others.length === this.reports.length || report.verdict === 'unchecked') return;
    this.reports = isTrouble(report) ? [...others, report] : others;
  }

  async checkSome() {
    if (this.#isChecking) return;
    this.#isChecking = true;
    const checks = await Promise.allSettled(this.reports.slice(0, checksAtOnce).map((report) => getSaleStatus(report.voucher_id)));
    for (const check of checks) if (check.status === 'fulfilled') this.correct(check.value);
    this.#isChecking = false;
  }
}
