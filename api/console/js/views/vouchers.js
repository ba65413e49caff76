// The list of vouchers: running sales first, then the others.

/** @import { Child } from '../lib/dom.js' */
/** @import { Voucher } from '../lib/types.js' */
/** @import { Health } from '../parts/health.js' */
import { openCreateDialog } from '../forms/create.js';
import { field, form, input, select } from '../forms/fields.js';
import { listVouchers } from '../lib/api.js';
import { button, h, update } from '../lib/dom.js';
import { go, saleLink, vouchersLink } from '../lib/links.js';
import { poll } from '../lib/poll.js';
import { may, ownShop } from '../lib/session.js';
import { badge, heading, moment, pager, table, userText } from '../parts/basics.js';
import { empty, failure, loading } from '../parts/states.js';
import { statusBadge, stockBar, stockSummary } from '../parts/stock.js';

const running = 'open,paused';
const notRunning = 'scheduled,sold_out,ended,hidden';
const pageSize = '50';

/** @type {[value: string, label: string][]} */
const statusChoices = [
  ['', 'All'], ['open', 'Open'], ['paused', 'Paused'], ['scheduled', 'Scheduled'],
  ['sold_out', 'Sold out'], ['ended', 'Ended'], ['hidden', 'Drafts and archives'],
];

/** @type {(voucher: Voucher, trouble?: string) => Child[]} */
const row = (voucher, trouble) => [
  h('div', {},
    h('a', { href: saleLink(voucher.id) }, userText(voucher.title)),
    h('small', {}, h('span', { class: 'id' }, voucher.id), ...(voucher.shop_id && !ownShop() ? [' · ', userText(voucher.shop_id)] : []))),
  h('div', { class: 'badges' }, trouble !== 'halted' && statusBadge(voucher), trouble && badge(trouble)),
  h('div', { class: 'stock' }, stockBar(voucher), h('small', {}, stockSummary(voucher))),
  voucher.begins_at ? moment(voucher.begins_at) : 'At once',
  voucher.ends_at ? moment(voucher.ends_at) : 'Never',
];

/**
 * The unfiltered list is two of the API's, one after the other. part says which of them the cursor belongs to.
 * @param {Record<'q' | 'status' | 'part' | 'cursor', string>} place
 * @returns {Promise<{vouchers: Voucher[], next: Record<string, string> | null}>}
 */
async function readPage({ q, status, part, cursor }) {
  const isRunningPart = !status && !part;
  const statuses = status || (isRunningPart ? running : notRunning);
  const page = await listVouchers({ q, cursor, status: statuses, shop_id: ownShop(), sort: 'newest', limit: pageSize });
  if (page.next !== null) return { vouchers: page.items, next: { part, cursor: page.next } };
  if (!isRunningPart) return { vouchers: page.items, next: null };
  const rest = await readPage({ q, status, part: 'rest', cursor: '' });
  // A sale that ends between the two reads is in both.
  const others = rest.vouchers.filter((voucher) => !page.items.some((listed) => listed.id === voucher.id));
  return { vouchers: [...page.items, ...others], next: rest.next };
}

/** @param {boolean} isFiltered */
function nothingListed(isFiltered) {
  if (isFiltered) return empty('No vouchers match', 'The search looks in titles and ids.');
  return empty('No vouchers yet', may('edit_vouchers') && 'Choose “New voucher” to set up a sale. You can watch it here as it runs.');
}

/** @type {(query: URLSearchParams, health: Health, signal: AbortSignal) => HTMLElement[]} */
export function vouchersView(query, health, signal) {
  const filters = { q: query.get('q') ?? '', status: query.get('status') ?? '' };
  const place = { ...filters, part: query.get('part') ?? '', cursor: query.get('cursor') ?? '' };
  const list = h('div', { class: 'card flush' }, loading());
  const id = input('open', { required: true, placeholder: 'Voucher id', 'aria-label': 'Voucher id', autocapitalize: 'off' });
  const text = input('q', { type: 'search', value: filters.q, placeholder: 'Title or id' });
  const status = select('status', statusChoices, filters.status);
  const search = () => go(vouchersLink({ q: text.value.trim(), status: status.value }));

  poll({
    signal,
    everyMs: 2000,
    read: () => readPage(place),
    onValue: ({ vouchers, next }) => update(list,
      vouchers.length === 0
        ? nothingListed(Boolean(filters.q || filters.status))
        : table('records', ['Voucher', 'Status', 'Stock', 'Begins', 'Ends'], vouchers.map((voucher) => row(voucher, health.troubleOf(voucher.id)))),
      pager(place.cursor && vouchersLink(filters), next !== null && vouchersLink({ ...filters, ...next }))),
    onProblem: (problem) => update(list,
      failure('The list cannot be read', problem, 'You can still open a sale by its id, above, to watch or pause it. Trying again…')),
  });

  return [
    heading('Vouchers', 'Running sales come first. The list may be a moment behind: open one to see it live.',
      h('div', { class: 'actions' },
        form('joined', () => go(saleLink(id.value.trim())), id, h('button', {}, 'Open')),
        may('edit_vouchers') && button('New voucher', openCreateDialog, 'primary'))),
    form('card search', search, field('Search for', text), field('Status', status), h('button', {}, 'Search')),
    list,
  ];
}
