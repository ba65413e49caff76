// Numbers and times as the viewer writes them.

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

/** @param {Date} date */
export const localTime = (date) => localTimes.format(date);

/**
 * What a clock on the viewer's wall shows, as 2026-12-25T10:00:00.
 * @param {Date} date
 */
export const wallClock = (date) => new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);

/** @param {Date} date */
export const utcTime = (date) => `${date.toISOString().slice(0, -5).replace('T', ' ')} UTC`;

/**
 * Turns a code such as sold_out into "Sold out".
 * @param {string} code
 */
export const words = (code) => code.charAt(0).toUpperCase() + code.slice(1).replaceAll('_', ' ');

/** @type {Record<string, string>} */
const actorKinds = { operator: 'the operator', backend: "the shop's backend", buyer: 'the buyer', system: 'voucherd' };

/**
 * Turns till:till-3 into "till-3 (till)".
 * @param {string | undefined} actor Events of the first release have none.
 */
export function actorName(actor) {
  const [kind = '', ...name] = (actor ?? '').split(':');
  return name.length > 0 ? `${name.join(':')} (${kind})` : (actorKinds[kind] ?? 'an unrecorded caller');
}
