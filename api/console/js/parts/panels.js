// The panels of a sale's page that read for themselves, since each can fail alone.

/** @import { ChangeLog } from '../lib/changes.js' */
/** @import { Revision, SaleStatus } from '../lib/types.js' */
import { getDraw, getSaleStatus } from '../lib/api.js';
import { h, update } from '../lib/dom.js';
import { poll } from '../lib/poll.js';
import { Rates } from '../lib/rates.js';
import { SalesHistory } from '../lib/sales.js';
import { card } from './basics.js';
import { changeList } from './changes.js';
import { saleChart } from './chart.js';
import { drawDetails, waitingList } from './list.js';
import { refusalTable } from './refusals.js';
import { empty, loading } from './states.js';
import { storeComparison } from './stores.js';

/**
 * @typedef {object} Sale
 * @property {string} id
 * @property {AbortSignal} signal
 * @property {() => Revision | null} latest The voucher as it was last read.
 * @property {() => number} openedAt When it was created or began, whichever is later, in seconds since 1970. Zero if that is not known.
 * @property {() => number} serverSeconds The server's time, in seconds since 1970.
 */

const unavailable = () => empty('Not available just now', 'This comes back by itself.');

/** @param {Sale} sale */
export function historyPanel({ id, signal, serverSeconds, openedAt }) {
  const history = new SalesHistory(id);
  const chart = saleChart(signal);
  const standIn = h('div', {}, loading());
  poll({
    signal,
    everyMs: 2000,
    read: () => history.read(serverSeconds, openedAt()),
    onValue(points) {
      chart.show(points);
      update(standIn, points.length === 0 && empty('No orders yet', 'The chart begins with the first order.'));
    },
    onProblem() {
      chart.show([]);
      update(standIn, unavailable());
    },
  });
  return card('History', 'Running totals by the minute, hour or day', chart.element, standIn);
}

/** @type {(sale: Sale, log: ChangeLog, onRead: () => void) => HTMLElement} */
export function changesPanel({ signal, latest }, log, onRead) {
  const body = h('div', { class: 'changes', tabindex: '0' }, loading());
  poll({
    signal,
    everyMs: 500, // It asks the server only when the terms have changed.
    read: () => log.catchUp(latest()?.etag ?? log.etag, signal),
    onValue() {
      update(body, changeList(log.changes));
      onRead();
    },
    onProblem: () => update(body, unavailable()),
  });
  return card('Changes', 'From the log, newest first', body);
}

/** @param {Sale} sale */
export function listPanel({ id, signal, latest }) {
  const panel = h('div');
  poll({
    signal,
    everyMs: 1000,
    async read() {
      const voucher = latest()?.voucher;
      if (voucher?.draw_at) return card('Draw', 'Live', drawDetails(voucher, await getDraw(id)));
      return voucher?.waitlist && card('Waiting list', 'Live', waitingList(voucher));
    },
    onValue: (content) => update(panel, content),
    onProblem: () => update(panel, card('Draw', '', unavailable())),
  });
  return panel;
}

/** @type {(sale: Sale, onReport: (report: SaleStatus | null, ordersASecond: number | null) => void) => HTMLElement[]} */
export function storePanels({ id, signal }, onReport) {
  const rates = new Rates();
  const stores = h('div', {}, loading());
  const refusals = h('div', {}, loading());
  poll({
    signal,
    everyMs: 2000, // Each report counts the voucher's rows in Postgres.
    read: () => getSaleStatus(id),
    onValue(report) {
      update(stores, storeComparison(report));
      update(refusals, refusalTable(report.refusals, rates));
      onReport(report, rates.next('orders', report.redis.state === 'present' ? report.redis.orders : undefined));
    },
    onProblem() {
      update(stores, unavailable());
      update(refusals, unavailable());
      onReport(null, null);
    },
  });
  return [card('Stores', 'The log is the truth', stores), card('Refusals', 'All instances; Redis may forget them', refusals)];
}
