// The console's own addresses. routes.js reads them.

/** @type {(path: string, query: Record<string, string>) => string} */
function withQuery(path, query) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return text ? `${path}?${text}` : path;
}

/** @param {Record<string, string>} query */
export const vouchersLink = (query = {}) => withQuery('#/vouchers', query);

/** @param {Record<string, string>} query */
export const ordersLink = (query = {}) => withQuery('#/orders', query);

/** @param {Record<string, string>} query */
export const settlementLink = (query = {}) => withQuery('#/settlement', query);

export const tillLink = '#/till';
export const healthLink = '#/health';

/** @param {string} id */
export const saleLink = (id) => `#/vouchers/${encodeURIComponent(id)}`;

/** @type {(voucherID: string, id: string) => string} */
export const orderLink = (voucherID, id) => `${saleLink(voucherID)}/orders/${encodeURIComponent(id)}`;

/**
 * Goes to an address, or shows it afresh if it is the current one.
 * @param {string} link
 */
export function go(link) {
  if (location.hash === link) dispatchEvent(new HashChangeEvent('hashchange'));
  else location.hash = link;
}
