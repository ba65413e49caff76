// Who is signed in. The key or token lives as long as the tab, and never in the address or a cookie.

/** @import { Ability, Caller } from './types.js' */

const storageName = 'voucherd-credential';

/** Fires "change" on signing in or out. */
export const session = new EventTarget();

/** @type {Caller | null} Null until the server has said whose the credential is. */
let caller = null;

export const credential = () => sessionStorage.getItem(storageName);

export const signedIn = () => caller;

/**
 * Decides only what the console offers. The server checks every request itself.
 * @param {Ability} ability
 */
export const may = (ability) => caller?.may.includes(ability) ?? false;

/** The shop that the caller is confined to, or the empty text. */
export const ownShop = () => caller?.shop_id ?? '';

/** @param {{shop_id: string}} voucher */
export const isOwn = (voucher) => !ownShop() || voucher.shop_id === ownShop();

/** @type {(accepted: string, who: Caller) => void} */
export function signIn(accepted, who) {
  sessionStorage.setItem(storageName, accepted);
  caller = who;
  session.dispatchEvent(new CustomEvent('change', { detail: '' }));
}

/** @param {string} why Shown on the sign-in page. */
export function signOut(why = '') {
  sessionStorage.removeItem(storageName);
  caller = null;
  session.dispatchEvent(new CustomEvent('change', { detail: why }));
}

/** Moves the key or token of a #key=… link out of the address, and says whether there was one. */
export function takeKeyFromAddress() {
  if (!location.hash.startsWith('#key=')) return false;
  sessionStorage.setItem(storageName, new URLSearchParams(location.hash.slice(1)).get('key') ?? '');
  caller = null;
  history.replaceState(null, '', `${location.pathname}#/`);
  return true;
}
