// The whole deployment's health, shown around every page.

/** @import { Status } from '../lib/types.js' */
import { getStatus } from '../lib/api.js';
import { h, update } from '../lib/dom.js';
import { count, localTime, plural, utcTime } from '../lib/format.js';
import { poll } from '../lib/poll.js';
import { advice, banner, reportAlarm } from './alarm.js';

const maxAlarms = 3;

const stores = /** @type {const} */ ([
  { key: 'gate', name: 'Redis', severity: 'alarm', effect: 'nothing can be sold' },
  { key: 'log', name: 'Log', severity: 'alarm', effect: 'nothing can be sold' },
  { key: 'postgres', name: 'Postgres', severity: 'notice', effect: 'selling goes on, but lists, search and expiry wait' },
]);

/** @param {Status} status */
const lights = (status) =>
  stores.map(({ key, name }) =>
    h('li', { class: status.stores[key] ? 'up' : 'down' }, name, h('span', { class: status.stores[key] ? 'unseen' : '' }, status.stores[key] ? ' up' : ' down')));

/** @param {Status} status */
const outages = (status) =>
  stores.filter(({ key }) => !status.stores[key]).map(({ name, severity, effect }) =>
    banner(severity, `${name} is down: ${effect}`, advice('Bring it back, and voucherd carries on by itself. `voucherd doctor` looks for the cause.')));

/** @type {(status: Status, except: string) => import('../lib/dom.js').Child[]} */
function troubles({ last_pass: pass }, except) {
  if (!pass) return [];
  const others = pass.troubles.filter((report) => report.voucher_id !== except);
  const shown = others.toSorted((a, b) => Number(b.verdict === 'halted') - Number(a.verdict === 'halted')).slice(0, maxAlarms);
  return [
    ...shown.map((report) => reportAlarm(report, { linked: true })),
    others.length > shown.length &&
      banner('alarm', `In all, ${count(pass.halted)} halted and ${count(pass.drifting)} drifting`, advice('Run `voucherd reconcile` to list them.')),
  ];
}

/** @param {Status} status */
function summary({ projector_lag: lag, last_pass: pass }) {
  const at = pass && new Date(pass.at);
  return [
    h('span', {}, `Projector lag over all vouchers: ${lag === null ? 'unknown' : plural(lag, 'event')}`),
    h('span', {}, at ? `Last reconcile pass: ${localTime(at)} (${utcTime(at)})` : 'No reconcile pass is on record, so only an open sale is checked'),
  ];
}

export class Health {
  lights = h('ul', { class: 'lights', 'aria-label': 'Stores, as the answering instance sees them' });
  alarms = h('div', { class: 'stack' });
  footer = h('footer');

  /** @type {Status | null} Null while it is not known. */
  status = null;
  /** @type {import('../lib/http.js').Problem | null} */
  #problem = null;
  #openVoucher = '';

  /** @param {AbortSignal} signal */
  constructor(signal) {
    poll({
      signal,
      everyMs: 2000,
      read: getStatus,
      onValue: (status) => {
        [this.status, this.#problem] = [status, null];
        this.#render();
      },
      onProblem: (problem) => {
        [this.status, this.#problem] = [null, problem];
        this.#render();
      },
    });
  }

  /**
   * While a sale's page has a fresher report than the last pass, it raises its own alarm.
   * @param {string} voucherID
   */
  leaveOut(voucherID) {
    this.#openVoucher = voucherID;
    this.#render();
  }

  /** @param {string} voucherID */
  troubleOf(voucherID) {
    return this.status?.last_pass?.troubles.find((report) => report.voucher_id === voucherID)?.verdict;
  }

  #render() {
    const { status } = this;
    update(this.lights, ...(status ? lights(status) : []));
    update(this.footer, ...(status ? summary(status) : []));
    update(this.alarms,
      this.#problem && banner('alarm', 'The console has lost contact with voucherd', h('p', {}, `${this.#problem.message} What you see may be out of date. Trying again…`)),
      ...(status ? [...outages(status), ...troubles(status, this.#openVoucher)] : []));
  }
}
