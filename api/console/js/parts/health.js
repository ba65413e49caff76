// The whole deployment's health, shown around every page to those who may see it.

/** @import { Child } from '../lib/dom.js' */
/** @import { Report, Status, Webhook } from '../lib/types.js' */
import { getStatus } from '../lib/api.js';
import { h, update } from '../lib/dom.js';
import { count, localTime, plural, utcTime } from '../lib/format.js';
import { poll } from '../lib/poll.js';
import { may } from '../lib/session.js';
import { Troubles } from '../lib/troubles.js';
import { advice, banner, reportAlarm } from './alarm.js';

const maxAlarms = 3;

export const stores = /** @type {const} */ ([
  {
    key: 'gate', name: 'Redis', job: 'Decides each order', severity: 'alarm', effect: 'nothing can be sold',
    meanwhile: 'No order is lost. Payments, redemptions and changes wait too. Lists, order search and settlement still work.',
  },
  {
    key: 'log', name: 'Log', job: 'Keeps every event', severity: 'alarm', effect: 'nothing can be sold',
    meanwhile: 'Payments, redemptions and changes wait too. Lists, order search and settlement still work.',
  },
  {
    key: 'postgres', name: 'Postgres', job: 'Serves lists and reports', severity: 'notice', effect: 'selling goes on, but lists, search and expiry wait',
    meanwhile: 'You can still open a sale by its id, and watch, pause or change it.',
  },
]);

/** @param {Webhook} webhook */
const isWell = (webhook) => webhook.state === 'ok' && webhook.parked === 0;

/** @type {(name: string, isUp: boolean, trouble: string) => HTMLElement} */
const light = (name, isUp, trouble) => h('li', { class: isUp ? 'up' : 'down' }, name, h('span', { class: isUp ? 'unseen' : '' }, isUp ? ' up' : ` ${trouble}`));

/** @param {Status} status */
const lights = (status) => [
  ...stores.map(({ key, name }) => light(name, Boolean(status.stores[key]), 'down')),
  status.webhooks?.length ? light('Webhooks', status.webhooks.every(isWell), 'in trouble') : null,
];

/** @param {Status} status */
const outages = (status) =>
  stores.filter(({ key }) => !status.stores[key]).map(({ name, severity, effect, meanwhile }) =>
    banner(severity, `${name} is down: ${effect}`, h('p', {}, meanwhile),
      advice('Bring it back, and voucherd carries on by itself. `voucherd doctor` looks for the cause.')));

/** @type {(troubles: Troubles, except: string) => Child[]} */
function troubleAlarms(troubles, except) {
  const others = troubles.reports.filter((report) => report.voucher_id !== except);
  const haltedFirst = others.toSorted((a, b) => b.verdict.localeCompare(a.verdict) || a.voucher_id.localeCompare(b.voucher_id));
  const more = Math.max(others.length - maxAlarms, 0) + troubles.unnamed;
  return [
    ...haltedFirst.slice(0, maxAlarms).map((report) => reportAlarm(report, { linked: true })),
    more > 0 && banner('alarm', `${count(more)} more are halted or drifting`, advice('Run `voucherd reconcile` to list them.')),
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

/** Fires "change" whenever it has been read. */
export class Health extends EventTarget {
  lights = h('ul', { class: 'lights', 'aria-label': 'Stores and webhooks, as the answering instance sees them' });
  alarms = h('div', { class: 'stack' });
  footer = h('footer');

  /** @type {Status | null} Null while it is not known. */
  status = null;
  #hasLostContact = false;
  #troubles = new Troubles();
  #openVoucher = '';

  /** @param {AbortSignal} signal */
  constructor(signal) {
    super();
    if (!may('monitor')) return;
    poll({
      signal,
      everyMs: 2000,
      read: getStatus,
      onValue: (status) => {
        [this.status, this.#hasLostContact] = [status, false];
        this.#troubles.takeFrom(status.last_pass);
        this.#render();
        void this.#troubles.checkSome().then(() => this.#render());
      },
      onProblem: () => {
        [this.status, this.#hasLostContact] = [null, true];
        this.#render();
      },
    });
  }

  /**
   * While a sale's page has a report of its own, it raises its own alarm.
   * @param {Report | null} report
   */
  watchOpenSale(report) {
    this.#openVoucher = report?.voucher_id ?? '';
    if (report) this.#troubles.correct(report);
    this.#render();
  }

  /** @param {string} voucherID */
  troubleOf(voucherID) {
    return this.#troubles.reports.find((report) => report.voucher_id === voucherID)?.verdict;
  }

  #render() {
    const { status } = this;
    update(this.lights, ...(status ? lights(status) : []));
    update(this.footer, ...(status ? summary(status) : []));
    update(this.alarms,
      this.#hasLostContact && banner('alarm', 'The console has lost contact with voucherd', h('p', {}, 'What you see may be out of date. Trying again…')),
      ...(status ? [...outages(status), ...troubleAlarms(this.#troubles, this.#openVoucher)] : []));
    this.dispatchEvent(new Event('change'));
  }
}
