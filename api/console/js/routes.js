// Which page an address shows, and which sections a caller is offered.

/** @import { Child } from './lib/dom.js' */
/** @import { Ability } from './lib/types.js' */
/** @import { Health } from './parts/health.js' */
import { h } from './lib/dom.js';
import { healthLink, ordersLink, settlementLink, tillLink, vouchersLink } from './lib/links.js';
import { may } from './lib/session.js';
import { empty } from './parts/states.js';
import { healthView } from './views/health.js';
import { orderView } from './views/order.js';
import { ordersView } from './views/orders.js';
import { saleView } from './views/sale.js';
import { settlementView } from './views/settlement.js';
import { tillView } from './views/till.js';
import { vouchersView } from './views/vouchers.js';

/** @typedef {{title: string, section: string, content: () => Child[]}} Page */

/** @type {{name: string, link: string, needs: Ability}[]} */
const allSections = [
  { name: 'Vouchers', link: vouchersLink(), needs: 'read_orders' },
  { name: 'Orders', link: ordersLink(), needs: 'read_orders' },
  { name: 'Till', link: tillLink, needs: 'redeem_codes' },
  { name: 'Settlement', link: settlementLink(), needs: 'read_reports' },
  { name: 'Health', link: healthLink, needs: 'monitor' },
];

export const sections = () => allSections.filter((section) => may(section.needs));

/** @type {(hash: string, health: Health, signal: AbortSignal) => Page | undefined} */
function pageAt(hash, health, signal) {
  const [path = '', search] = hash.slice(1).split('?');
  const query = new URLSearchParams(search);
  const [, voucherID, orderID] = /^\/vouchers\/([\w-]+)(?:\/orders\/(\w+))?$/.exec(path) ?? [];
  if (voucherID && orderID) return { title: `Order ${orderID}`, section: 'Orders', content: () => orderView(voucherID, orderID, signal) };
  if (voucherID) return { title: voucherID, section: 'Vouchers', content: () => saleView(voucherID, health, signal) };
  return new Map([
    ['/vouchers', { title: 'Vouchers', section: 'Vouchers', content: () => vouchersView(query, health, signal) }],
    ['/orders', { title: 'Orders', section: 'Orders', content: () => ordersView(query, signal) }],
    ['/till', { title: 'Till', section: 'Till', content: () => tillView(signal) }],
    ['/settlement', { title: 'Settlement', section: 'Settlement', content: () => settlementView(query, signal) }],
    ['/health', { title: 'Health', section: 'Health', content: () => healthView(health, signal) }],
  ]).get(path);
}

/** @type {(health: Health, signal: AbortSignal) => Page} */
export function currentPage(health, signal) {
  const home = sections()[0]?.link ?? '';
  const page = pageAt(location.hash.replace(/^(#\/?)?(?=\?|$)/, home), health, signal);
  if (page && sections().some((section) => section.name === page.section)) return page;
  const title = page ? 'Your role has no such page' : 'Nothing has this id or address';
  return { title: 'Not found', section: '', content: () => [h('div', { class: 'card' }, empty(title, h('a', { href: home }, 'Go to the start')))] };
}
