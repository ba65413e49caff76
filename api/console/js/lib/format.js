// Numbers, money and times as the viewer writes them.

const counts = new Intl.NumberFormat();
const rates = new Intl.NumberFormat(undefined, { maximumFractionDigits: 1 });
const localTimes = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'long' });

export const viewerZone = localTimes.resolvedOptions().timeZone;

/** @param {number | null | undefined} value */
export const count = (value) => (typeof value === 'number' ? counts.format(value) : '–');

/** @param {number | null | undefined} value */
export const rate = (value) => (typeof value === 'number' ? rates.format(value < 10 ? value : Math.round(value)) : '–');

/** @type {(value: number, noun: string) => string} */
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;

/** @type {(minorUnits: number, currency: string) => string} */
export function money(minorUnits, currency) {
  if (!/^[A-Za-z]{3}$/.test(currency)) return plural(minorUnits, 'minor unit');
  const format = new Intl.NumberFormat(undefined, { style: 'currency', currency });
  return format.format(minorUnits / 10 ** (format.resolvedOptions().maximumFractionDigits ?? 0));
}

/** @param {Date} date */
export const localTime = (date) => localTimes.format(date);

/** @param {Date} date */
export const utcTime = (date) => `${date.toISOString().slice(0, -5).replace('T', ' ')} UTC`;

/**
 * Turns a code such as sold_out into "Sold out".
 * @param {string} code
 */
export const words = (code) => code.charAt(0).toUpperCase() + code.slice(1).replaceAll('_', ' ');
