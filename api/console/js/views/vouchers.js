// The list of vouchers.

/** @import { Voucher } from '../lib/types.js' */
/** @import { Health } from '../parts/health.js' */
import { openCreateDialog } from '../forms/create.js';
import { form, input } from '../forms/fields.js';
import { listVouchers } from '../lib/api.js';
import { button, h, update } from '../lib/dom.js';
import { go, saleLink, vouchersLink } from '../lib/links.js';
import { poll } from '../lib/poll.js';
import { badge, moment, pager, table, userText } from '../parts/basics.js';
import { empty, failure, loading } from '../parts/states.js';
import { stockBar, stockSummary } from '../parts/stock.js';

/** @type {(voucher: Voucher, trouble?: string) => import('../lib/dom.js').Child[]} */
const row = (voucher, trouble) => [
  h('div', {}, h('a', { href: saleLink(voucher.id) }, userText(voucher.title)), h('small', { class: 'id' }, voucher.id)),
  h('div', { class: 'badges' }, trouble !== 'halted' && badge(voucher.status), trouble && badge(trouble)),
  h('div', { class: 'stock' }, stockBar(voucher), h('small', {}, stockSummary(voucher))),
  voucher.begins_at ? moment(voucher.begins_at) : 'At once',
  voucher.ends_at ? moment(voucher.ends_at) : 'Never',
];

/** @type {(query: URLSearchParams, health: Health, signal: AbortSignal) => HTMLElement[]} */
export function vouchersView(query, health, signal) {
  const cursor = query.get('cursor') ?? '';
  const list = h('div', { class: 'card flush' }, loading());
  const id = input('open', { required: true, placeholder: 'Voucher id', 'aria-label': 'Voucher id', autocapitalize: 'off' });

  poll({
    signal,
    everyMs: 2000,
    read: () => listVouchers({ cursor }),
    onValue: ({ items, next }) => update(list,
      items.length === 0
        ? empty('No vouchers yet', 'Choose “New voucher” to set up a sale. You can watch it here as it runs.')
        : table('records', ['Voucher', 'Status', 'Stock', 'Begins', 'Ends'], items.map((voucher) => row(voucher, health.troubleOf(voucher.id)))),
      pager(cursor && vouchersLink(), next !== null && vouchersLink({ cursor: next }))),
    onProblem: (problem) => update(list,
      failure('The list cannot be read', problem, 'A sale does not need Postgres: open it by its id, above, to watch or pause it. Trying again…')),
  });

  return [
    h('div', { class: 'heading' },
      h('div', {}, h('h1', {}, 'Vouchers'), h('small', {}, 'From Postgres, which may be a moment behind. Open one to see it live.')),
      h('div', { class: 'actions' },
        form('joined', () => go(saleLink(id.value.trim())), id, h('button', {}, 'Open')),
        button('New voucher', openCreateDialog, 'primary'))),
    list,
  ];
}
