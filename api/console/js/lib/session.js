// The admin key. It lives as long as the tab, and never in the address or a cookie.

const storageName = 'voucherd-admin-key';

/** Fires "change" on signing in or out. */
export const session = new EventTarget();

export const adminKey = () => sessionStorage.getItem(storageName);

/** @param {string} key */
export function signIn(key) {
  sessionStorage.setItem(storageName, key);
  session.dispatchEvent(new CustomEvent('change', { detail: '' }));
}

/** @param {string} why Shown on the sign-in page. */
export function signOut(why = '') {
  sessionStorage.removeItem(storageName);
  session.dispatchEvent(new CustomEvent('change', { detail: why }));
}

/** Moves the key of a #key=… link out of the address, and says whether there was one. */
export function takeKeyFromAddress() {
  if (!location.hash.startsWith('#key=')) return false;
  sessionStorage.setItem(storageName, new URLSearchParams(location.hash.slice(1)).get('key') ?? '');
  history.replaceState(null, '', `${location.pathname}#/`);
  return true;
}
