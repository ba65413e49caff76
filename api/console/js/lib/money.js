// Prices as people write them, and as the API counts them: in the currency's minor units.

import { plural } from './format.js';

// ISO 4217's currencies without two decimals. Intl has another table, in which IDR, HUF and COP have none.
const unusualDecimals = /** @type {const} */ ([
  [0, 'BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF'],
  [3, 'BHD IQD JOD KWD LYD OMR TND'],
  [4, 'CLF UYW'],
]);

const viewerParts = new Intl.NumberFormat(undefined, { numberingSystem: 'latn' }).formatToParts(11111.1);
const viewerGroup = viewerParts.find((part) => part.type === 'group')?.value;
const viewerPoint = viewerParts.find((part) => part.type === 'decimal')?.value === ',' ? ',' : '.';

/** @param {string} currency */
export const isCurrency = (currency) => /^[A-Za-z]{3}$/.test(currency);

/** @param {string} currency Without one, amounts stay in minor units. */
function decimalsOf(currency) {
  if (!isCurrency(currency)) return 0;
  return unusualDecimals.find(([, codes]) => codes.includes(currency.toUpperCase()))?.[0] ?? 2;
}

/**
 * Moves the point in the digits, since a division would round large amounts.
 * @type {(minorUnits: number, decimals: number) => `${number}`}
 */
function decimalText(minorUnits, decimals) {
  const digits = String(Math.abs(minorUnits)).padStart(decimals + 1, '0');
  const unsigned = decimals === 0 ? digits : `${digits.slice(0, -decimals)}.${digits.slice(-decimals)}`;
  return /** @type {`${number}`} */ (minorUnits < 0 ? `-${unsigned}` : unsigned);
}

/** @type {(minorUnits: number, currency: string) => string} */
export function money(minorUnits, currency) {
  if (!isCurrency(currency)) return minorUnits === 0 ? '0' : plural(minorUnits, 'minor unit');
  const decimals = decimalsOf(currency);
  const format = new Intl.NumberFormat(undefined, { style: 'currency', currency, minimumFractionDigits: decimals, maximumFractionDigits: decimals });
  return format.format(decimalText(minorUnits, decimals));
}

/** @type {(minorUnits: number, currency: string) => string} The text for a field, which parsePrice reads back. */
export const priceText = (minorUnits, currency) => decimalText(minorUnits, decimalsOf(currency)).replace('.', viewerPoint);

/**
 * Splits 1,234.50 or 1.234,50 at its decimal mark. A lone mark before three digits, as in 1,234, could be
 * either kind, so it is read as the viewer's language does.
 * @type {(text: string) => {whole: string, fraction: string}}
 */
function splitAtPoint(text) {
  const at = Math.max(text.lastIndexOf('.'), text.lastIndexOf(','));
  const [before, mark, after] = [text.slice(0, at), text.charAt(at), text.slice(at + 1)];
  const isLoneGroupMark = /^[1-9]\d{0,2}$/.test(before) && after.length === 3 && mark === viewerGroup;
  const hasPoint = at >= 0 && !before.includes(mark) && !isLoneGroupMark;
  return hasPoint ? { whole: before, fraction: after } : { whole: text, fraction: '' };
}

/**
 * Takes the currency's own sign or code off either end. Any other sign, as in 99¢ or 4€90, stays and is refused.
 * @type {(text: string, code: string) => string}
 */
function withoutCurrency(text, code) {
  const parts = new Intl.NumberFormat(undefined, { style: 'currency', currency: code, currencyDisplay: 'narrowSymbol' }).formatToParts(1);
  const sign = parts.find((part) => part.type === 'currency')?.value.normalize('NFKC').toUpperCase() ?? code;
  const trimmed = text.trim();
  for (const name of [code, sign]) {
    if (trimmed.startsWith(name)) return trimmed.slice(name.length).trim();
    if (trimmed.endsWith(name)) return trimmed.slice(0, -name.length).trim();
  }
  return trimmed;
}

/**
 * Reads a typed price, with or without grouping and the currency's sign or code.
 * @type {(typed: string, currency: string) => {minorUnits: number} | {fault: string}}
 */
export function parsePrice(typed, currency) {
  if (!isCurrency(currency)) return { fault: 'Enter the currency too, such as EUR.' };
  const code = currency.toUpperCase();
  const bare = withoutCurrency(typed.normalize('NFKC').toUpperCase(), code).replace(/(?<=\d)[\s'’](?=\d{3}(?!\d))/g, '');
  const decimals = decimalsOf(currency);
  const { whole, fraction } = splitAtPoint(bare);
  const isGrouped = /^\d{1,3}([.,])(\d{2,3}\1)*\d{3}$/.test(whole);
  const example = priceText(80 * 10 ** decimals, currency);
  if (!/\d/.test(bare) || !/^\d*$/.test(fraction) || !(isGrouped || /^\d*$/.test(whole))) return { fault: `Write an amount such as ${example}.` };
  // 80.00 yen is plainly 80, but 80.000 may mean eighty thousand.
  const isPadded = fraction.length < 3 && Number(fraction) === 0;
  if (fraction.length > decimals && !isPadded) return { fault: `${code} has ${decimals || 'no'} decimals. Write an amount such as ${example}, without a mark for thousands.` };
  const minorUnits = Number(whole.replace(/\D/g, '') + fraction.padEnd(decimals, '0').slice(0, decimals));
  return Number.isSafeInteger(minorUnits) ? { minorUnits } : { fault: 'That amount is too large.' };
}
