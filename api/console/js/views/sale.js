// One sale, live. The voucher and the stores' report are read apart, since either can fail alone:
// a halted voucher has only a report.

/** @import { Problem } from '../lib/http.js' */
/** @import { Revision, SaleStatus } from '../lib/types.js' */
/** @import { Health } from '../parts/health.js' */
import { saleControls } from '../forms/controls.js';
import { getSaleStatus, getVoucher } from '../lib/api.js';
import { h, update } from '../lib/dom.js';
import { count, rate } from '../lib/format.js';
import { vouchersLink } from '../lib/links.js';
import { poll } from '../lib/poll.js';
import { Rates } from '../lib/rates.js';
import { advice, banner, reportAlarm } from '../parts/alarm.js';
import { badge, card, userText } from '../parts/basics.js';
import { saleChart } from '../parts/chart.js';
import { refusalTable } from '../parts/refusals.js';
import { empty, failure, loading } from '../parts/states.js';
import { sold, stockBar, stockLegend } from '../parts/stock.js';
import { projectorLag, storeComparison } from '../parts/stores.js';
import { termList } from '../parts/terms.js';

/** @type {(name: string, value: string, note: string) => HTMLElement} */
const figure = (name, value, note) => h('div', { 'data-figure': name }, h('dt', {}, name), h('dd', {}, h('b', {}, value), h('small', {}, note)));

/** @type {(revision: Revision | null, report: SaleStatus | null, perSecond: number | null) => HTMLElement} */
function headlineFigures(revision, report, perSecond) {
  const voucher = revision?.voucher;
  return h('dl', { class: 'headline' },
    voucher?.stock === null
      ? figure('Stock left', '∞', 'no stock limit')
      : figure('Stock left', count(voucher?.remaining), voucher ? `of ${count(voucher.stock)}` : 'unknown'),
    figure('Sold', count(voucher && sold(voucher)), 'held by orders'),
    figure('Orders a second', rate(perSecond), 'over all instances'),
    figure('Projector lag', count(report && projectorLag(report)), 'events not yet in Postgres'));
}

/** @type {(id: string, health: Health, signal: AbortSignal) => HTMLElement[]} */
export function saleView(id, health, signal) {
  /** @type {Revision | null} */
  let revision = null;
  /** @type {Problem | null} */
  let voucherProblem = null;
  /** @type {SaleStatus | null} */
  let report = null;
  /** @type {number | null} */
  let perSecond = null;

  const title = h('h1', {}, id);
  const status = h('span', { role: 'status' });
  const subtitle = h('small');
  const alarms = h('div', { class: 'stack' });
  const stock = h('section', { class: 'card', 'aria-label': 'Stock' });
  const stores = h('div', {}, loading());
  const refusals = h('div', {}, loading());
  const terms = h('div');
  const chart = saleChart(signal);
  const rates = new Rates();
  const controls = saleControls(id, (changed) => {
    showVoucher(changed, null);
    readVoucherAgain();
  });
  const panels = h('div', { class: 'panels' },
    stock,
    card('Stock and orders', 'Since you opened this page, up to ten minutes', chart.element),
    card('Stores', 'The log is the truth', stores),
    card('Refusals', 'All instances; Redis may forget them', refusals),
    card('Terms', '', terms));

  function problemBanner() {
    switch (voucherProblem?.code) {
      case undefined:
        return null;
      case 'voucher_not_found':
        return h('div', { class: 'card' }, empty('No such voucher', 'Ids are case-sensitive. ', h('a', { href: vouchersLink() }, 'See all vouchers')));
      case 'halted':
        return report?.verdict !== 'halted' &&
          banner('alarm', `Halted: ${id} needs an operator before it can sell`, advice(`Run \`voucherd reconcile --voucher ${id}\` to learn why.`));
      default:
        return voucherProblem && failure('The voucher cannot be read', voucherProblem, 'Trying again…');
    }
  }

  function render() {
    const voucher = revision?.voucher;
    const halted = voucherProblem?.code === 'halted';
    // A log that has lost the whole voucher still leaves a report to show.
    panels.hidden = voucherProblem?.code === 'voucher_not_found' && !report;
    controls.element.hidden = halted || voucherProblem?.code === 'voucher_not_found';
    controls.show(revision);
    if (voucher) {
      update(title, userText(voucher.title));
      update(subtitle, h('span', { class: 'id' }, id), voucher.subtitle && ' · ', voucher.subtitle && userText(voucher.subtitle));
    }
    update(status, halted ? badge('halted') : voucher && badge(voucher.status));
    update(alarms, report && reportAlarm(report), problemBanner());
    update(stock, headlineFigures(revision, report, perSecond), voucher && stockBar(voucher), voucher && stockLegend(voucher));
    update(terms, voucher ? termList(voucher) : voucherProblem ? empty('Not available', 'They return when the voucher can be read.') : loading());
  }

  /** @type {(read: Revision | null, problem: Problem | null) => void} */
  function showVoucher(read, problem) {
    [revision, voucherProblem] = [read, problem];
    render();
  }

  /** @param {SaleStatus | null} read */
  function showReport(read) {
    report = read;
    health.leaveOut(read ? id : '');
    perSecond = rates.next('orders', read?.redis.state === 'present' ? read.redis.orders : undefined);
    chart.add(read?.log.state === 'present' && read.verdict !== 'halted' ? read.log.remaining : null, perSecond);
    render();
  }

  const readVoucherAgain = poll({
    signal,
    everyMs: 1000,
    read: () => getVoucher(id),
    onValue: (read) => showVoucher(read, null),
    onProblem: (problem) => showVoucher(null, problem),
  });
  poll({
    signal,
    everyMs: 2000, // Each report counts the voucher's rows in Postgres.
    read: () => getSaleStatus(id),
    onValue(read) {
      update(stores, storeComparison(read));
      update(refusals, refusalTable(read.refusals, rates));
      showReport(read);
    },
    onProblem(problem) {
      update(stores, failure('The stores cannot be compared', problem));
      update(refusals, empty('Not available', 'They return with the comparison of the stores.'));
      showReport(null);
    },
  });

  render();
  return [
    alarms,
    h('div', { class: 'heading' }, h('div', {}, h('div', { class: 'title' }, title, status), subtitle), controls.element),
    controls.outcome,
    panels,
  ];
}
