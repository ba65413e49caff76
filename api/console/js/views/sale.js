// One sale, live. The voucher and the stores' report are read apart, since either can fail alone:
// a halted voucher has only a report.

/** @import { Problem } from '../lib/http.js' */
/** @import { Revision, SaleStatus, Voucher } from '../lib/types.js' */
/** @import { Health } from '../parts/health.js' */
/** @import { Sale } from '../parts/panels.js' */
import { saleControls } from '../forms/controls.js';
import { getVoucher } from '../lib/api.js';
import { ChangeLog } from '../lib/changes.js';
import { h, update } from '../lib/dom.js';
import { count, rate } from '../lib/format.js';
import { ordersLink, vouchersLink } from '../lib/links.js';
import { poll } from '../lib/poll.js';
import { isOwn, may } from '../lib/session.js';
import { advice, banner, reportAlarm } from '../parts/alarm.js';
import { badge, card, figure, userText } from '../parts/basics.js';
import { pauseNote } from '../parts/changes.js';
import { changesPanel, historyPanel, listPanel, storePanels } from '../parts/panels.js';
import { empty, failure, loading } from '../parts/states.js';
import { sold, statusBadge, stockBar, stockLegend } from '../parts/stock.js';
import { projectorLag } from '../parts/stores.js';
import { termList } from '../parts/terms.js';

/** @param {string | null | undefined} timestamp */
const secondsOf = (timestamp) => (timestamp ? Date.parse(timestamp) / 1000 : 0);

/** @type {(voucher: Voucher | undefined, report: SaleStatus | null, perSecond: number | null) => HTMLElement} */
function headlineFigures(voucher, report, perSecond) {
  const forOperators = [
    figure('Orders a second', rate(perSecond), 'over all instances'),
    figure('Projector lag', count(report && projectorLag(report)), 'events not yet in Postgres'),
  ];
  const forShops = [
    figure('Unpaid', count(voucher?.stock_breakdown.unpaid), 'waiting for a payment'),
    figure('Redeemed', count(voucher?.stock_breakdown.redeemed), 'used by their buyers'),
  ];
  return h('dl', { class: 'headline' },
    voucher?.stock === null
      ? figure('Stock left', '∞', 'no stock limit')
      : figure('Stock left', count(voucher?.remaining), voucher ? `of ${count(voucher.stock)}` : 'unknown'),
    figure('Sold', count(voucher && sold(voucher)), 'held by orders'),
    ...(may('monitor') ? forOperators : forShops));
}

/** @type {(id: string, problem: Problem | null, report: SaleStatus | null) => import('../lib/dom.js').Child} */
function problemBanner(id, problem, report) {
  switch (problem?.code) {
    case 'voucher_not_found':
      return h('div', { class: 'card' }, empty('No such voucher', 'Ids are case-sensitive. ', h('a', { href: vouchersLink() }, 'See all vouchers')));
    case 'halted':
      return report?.verdict !== 'halted' && banner('alarm', `Halted: ${id} needs an operator before it can sell`,
        may('monitor') ? advice(`Run \`voucherd reconcile --voucher ${id}\` to learn why.`) : h('p', {}, 'Tell those who run voucherd. This page carries on by itself afterwards.'));
    default:
      return problem && failure('The voucher cannot be read', problem, 'Lists and order search may still work. This page carries on by itself.');
  }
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
  const changeLog = new ChangeLog(id);
  let serverAheadMs = 0;
  /** @type {Sale} */
  const sale = {
    id,
    signal,
    latest: () => revision,
    serverSeconds: () => (Date.now() + serverAheadMs) / 1000,
    openedAt: () => Math.max(secondsOf(changeLog.changes[0]?.at), secondsOf(revision?.voucher.begins_at)),
  };

  const title = h('h1', {}, id);
  const status = h('span', { role: 'status' });
  const subtitle = h('small');
  const alarms = h('div', { class: 'stack' });
  const paused = h('div', { class: 'pause-note', role: 'status', tabindex: '-1' });
  const stock = h('section', { class: 'card', 'aria-label': 'Stock' });
  const terms = h('div');
  const history = h('div', { class: 'panels' });
  const controls = saleControls(id, (changed) => {
    showVoucher(changed, null);
    readVoucherAgain();
    if (changed.voucher.paused) paused.focus(); // Where a further Enter does nothing.
  });
  const panels = h('div', { class: 'stack' },
    stock, listPanel(sale), history,
    may('monitor') && h('div', { class: 'panels' }, ...storePanels(sale, showReport)),
    card('Terms', '', terms));

  /** These wait for the voucher, since another shop's has no history for this caller. */
  function startHistory() {
    history.append(historyPanel(sale));
    if (may('read_history')) history.append(changesPanel(sale, changeLog, renderPause));
  }

  function renderPause() {
    paused.hidden = !revision?.voucher.paused;
    update(paused, ...pauseNote(changeLog, revision?.etag));
  }

  /** @param {Voucher} voucher */
  function renderTitle(voucher) {
    update(title, userText(voucher.title));
    update(subtitle, h('span', { class: 'id' }, id), ' · ', ...(voucher.subtitle ? [userText(voucher.subtitle), ' · '] : []),
      isOwn(voucher) ? h('a', { href: ordersLink({ voucher_id: id }) }, 'See its orders') : "Another shop's voucher, as the public sees it");
  }

  function render() {
    const voucher = revision?.voucher;
    const [halted, unknown] = [voucherProblem?.code === 'halted', voucherProblem?.code === 'voucher_not_found'];
    // A log that has lost the whole voucher still leaves a report to show.
    panels.hidden = unknown && !report;
    controls.element.hidden = halted || unknown || !may('edit_vouchers') || Boolean(voucher && !isOwn(voucher));
    controls.show(revision);
    if (voucher) renderTitle(voucher);
    renderPause();
    update(status, halted ? badge('halted') : voucher && statusBadge(voucher));
    update(alarms, report && reportAlarm(report), problemBanner(id, voucherProblem, report));
    update(stock, headlineFigures(voucher, report, perSecond), voucher && stockBar(voucher), voucher && stockLegend(voucher));
    if (voucher) update(terms, termList(voucher));
    else update(terms, voucherProblem ? empty('Not available just now', 'They return when the voucher can be read.') : loading());
  }

  /** @type {(read: Revision | null, problem: Problem | null) => void} */
  function showVoucher(read, problem) {
    [revision, voucherProblem] = [read, problem];
    if (read) serverAheadMs = Date.parse(read.voucher.server_time) - Date.now();
    if (read && isOwn(read.voucher) && !history.hasChildNodes()) startHistory();
    render();
  }

  /** @type {(read: SaleStatus | null, ordersASecond: number | null) => void} */
  function showReport(read, ordersASecond) {
    [report, perSecond] = [read, ordersASecond];
    health.watchOpenSale(read);
    render();
  }

  const readVoucherAgain = poll({
    signal,
    everyMs: 1000,
    read: () => getVoucher(id),
    onValue: (read) => showVoucher(read, null),
    onProblem: (problem) => showVoucher(null, problem),
  });

  render();
  return [
    alarms,
    h('div', { class: 'heading' }, h('div', {}, h('div', { class: 'title' }, title, status), subtitle), controls.element),
    controls.outcome,
    paused,
    panels,
  ];
}
