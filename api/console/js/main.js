// Starts the console: signs in, lays out the frame, and shows the page that the address names.

/** @import { Child } from './lib/dom.js' */
import { button, h, update } from './lib/dom.js';
import { ordersLink, vouchersLink } from './lib/links.js';
import { adminKey, session, signOut, takeKeyFromAddress } from './lib/session.js';
import { Health } from './parts/health.js';
import { empty } from './parts/states.js';
import { orderView } from './views/order.js';
import { ordersView } from './views/orders.js';
import { saleView } from './views/sale.js';
import { signInView } from './views/sign-in.js';
import { vouchersView } from './views/vouchers.js';

const main = h('main', { class: 'stack', tabindex: '-1' });
const nav = h('nav', { 'aria-label': 'Sections' });

/** @type {Health | null} Null while signed out. */
let health = null;
let sessionLife = new AbortController();
let pageLife = new AbortController();
let pageTitle = '';

/** @type {(watched: Health, signal: AbortSignal) => {title: string, section: string, content: Child[]}} */
function route(watched, signal) {
  const [path = '', search] = location.hash.slice(1).split('?');
  const query = new URLSearchParams(search);
  const [, voucherID, orderID] = /^\/vouchers\/([\w-]+)(?:\/orders\/(\w+))?$/.exec(path) ?? [];
  if (voucherID && orderID) return { title: `Order ${orderID}`, section: 'Orders', content: orderView(voucherID, orderID, signal) };
  if (voucherID) return { title: voucherID, section: 'Vouchers', content: saleView(voucherID, watched, signal) };
  if (path === '/orders') return { title: 'Orders', section: 'Orders', content: ordersView(query, signal) };
  if (path === '/' || path === '') return { title: 'Vouchers', section: 'Vouchers', content: vouchersView(query, watched, signal) };
  const back = h('a', { href: vouchersLink() }, 'See all vouchers');
  return { title: 'Not found', section: '', content: [h('div', { class: 'card' }, empty('Nothing has this id or address', back))] };
}

/** An alarm shows in the title too, for a tab in the background. */
function showTitle() {
  document.title = `${document.querySelector('.alarm') ? '⚠ Alarm · ' : ''}${pageTitle} · voucherd`;
}

function showPage() {
  if (!health) return;
  pageLife.abort();
  pageLife = new AbortController();
  const { title, section, content } = route(health, pageLife.signal);
  pageTitle = title;
  health.leaveOut('');
  update(nav, ...Object.entries({ Vouchers: vouchersLink(), Orders: ordersLink() })
    .map(([name, href]) => h('a', { href, 'aria-current': name === section && 'page' }, name)));
  // Emptied first, since update would keep the last page's nodes in place of those with listeners.
  main.replaceChildren();
  update(main, ...content);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** @param {string} why What ended the last session, if not the operator. */
function start(why = '') {
  pageLife.abort();
  sessionLife.abort();
  sessionLife = new AbortController();
  if (!adminKey()) {
    [health, pageTitle] = [null, 'Sign in'];
    main.replaceChildren(signInView(why));
    document.body.replaceChildren(main);
    main.querySelector('input')?.focus();
    return;
  }
  health = new Health(sessionLife.signal);
  const brand = h('span', { class: 'brand' }, h('img', { src: 'icon.svg', alt: '', width: '26', height: '26' }), 'voucherd');
  document.body.replaceChildren(
    h('header', { class: 'top' }, brand, nav, health.lights, button('Sign out', () => signOut())),
    health.alarms, main, health.footer);
  showPage();
}

new MutationObserver(showTitle).observe(document.body, { childList: true, subtree: true });
session.addEventListener('change', (event) => start(event instanceof CustomEvent ? event.detail : ''));
addEventListener('hashchange', () => (takeKeyFromAddress() ? start() : showPage()));
takeKeyFromAddress();
start();
