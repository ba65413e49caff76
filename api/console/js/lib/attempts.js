// The references of redemptions that were sent and whose answer has not been seen. They outlive a reload of
// the page, so that a second try is a retry and not a second use of the code.

import { randomID } from './random.js';

/** @param {string} orderID */
const storageName = (orderID) => `voucherd-redemption-${orderID}`;

/** @param {string} orderID */
export const openAttempt = (orderID) => sessionStorage.getItem(storageName(orderID));

/** @param {string} orderID */
export function beginAttempt(orderID) {
  const reference = openAttempt(orderID) ?? `console-${randomID()}`;
  sessionStorage.setItem(storageName(orderID), reference);
  return reference;
}

/** @param {string} orderID */
export const endAttempt = (orderID) => sessionStorage.removeItem(storageName(orderID));
