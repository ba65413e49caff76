// Starts the console: signs in, lays out the frame, and shows the page that the address names.

/** @import { Caller } from './lib/types.js' */
import { closeIdleDialogs } from './forms/dialog.js';
import { button, h, update } from './lib/dom.js';
import { actorName } from './lib/format.js';
import { session, signedIn, signOut, takeKeyFromAddress } from './lib/session.js';
import { userText } from './parts/basics.js';
import { Health } from './parts/health.js';
import { toasts } from './parts/toast.js';
import { currentPage, sections } from './routes.js';
import { signInView } from './views/sign-in.js';

const main = h('main', { class: 'stack', tabindex: '-1' });
const nav = h('nav', { 'aria-label': 'Sections' });

/** @type {Health | null} Null while signed out. */
let health = null;
let sessionLife = new AbortController();
let pageLife = new AbortController();
let pageTitle = '';

/** An alarm shows in the title too, for a tab in the background. */
function showTitle() {
  document.title = `${document.querySelector('.alarm') ? '⚠ Alarm · ' : ''}${pageTitle} · voucherd`;
}

function showPage() {
  if (!health) return;
  pageLife.abort();
  pageLife = new AbortController();
  closeIdleDialogs();
  const { title, section, content } = currentPage(health, pageLife.signal);
  pageTitle = title;
  health.watchOpenSale(null);
  update(nav, ...sections().map(({ name, link }) => h('a', { href: link, 'aria-current': name === section && 'page' }, name)));
  // Emptied first, since update would keep the last page's nodes in place of those with listeners.
  main.replaceChildren();
  update(main, ...content());
  const first = main.querySelector('[autofocus]');
  (first instanceof HTMLElement ? first : main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** @type {(caller: Caller, lights: HTMLElement) => HTMLElement} */
const header = (caller, lights) =>
  h('header', { class: 'top' },
    h('span', { class: 'brand' }, h('img', { src: 'icon.svg', alt: '', width: '26', height: '26' }), 'voucherd'),
    nav,
    lights,
    h('div', { class: 'who' },
      h('span', {}, userText(actorName(caller.actor)), caller.shop_id && ' · ', caller.shop_id && userText(caller.shop_id)),
      button('Sign out', () => signOut())));

/** @param {string} why What ended the last session, if not its user. */
function start(why = '') {
  pageLife.abort();
  sessionLife.abort();
  sessionLife = new AbortController();
  const caller = signedIn();
  if (!caller) {
    [health, pageTitle] = [null, 'Sign in'];
    main.replaceChildren(signInView(why, sessionLife.signal));
    document.body.replaceChildren(main);
    main.querySelector('input')?.focus();
    return;
  }
  health = new Health(sessionLife.signal);
  document.body.replaceChildren(header(caller, health.lights), health.alarms, main, health.footer, toasts);
  showPage();
}

/**
 * A key that is held down repeats. It would press whatever gets the focus next, such as a confirmation.
 * @param {KeyboardEvent} event
 */
function ignoreHeldEnter(event) {
  if (event.key === 'Enter' && event.repeat && !(event.target instanceof HTMLTextAreaElement)) event.preventDefault();
}

new MutationObserver(showTitle).observe(document.body, { childList: true, subtree: true });
session.addEventListener('change', (event) => start(event instanceof CustomEvent ? event.detail : ''));
addEventListener('hashchange', () => (takeKeyFromAddress() ? start() : showPage()));
addEventListener('keydown', ignoreHeldEnter, { capture: true });
takeKeyFromAddress();
start();
