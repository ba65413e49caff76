// What the console calls each term of a voucher, and how it words the term's value.

/** @import { Terms } from './types.js' */
import { count, localTime, plural, words } from './format.js';
import { money } from './money.js';

/** @type {(timestamp: string | null | undefined, unset: string) => string} */
const time = (timestamp, unset) => (timestamp ? localTime(new Date(timestamp)) : unset);

/**
 * The API writes 30 days as 720h.
 * @param {string} text
 */
const span = (text) => text.replace(/^(\d+)h$/, (whole, hours) => (hours % 24 === 0 ? plural(hours / 24, 'day') : whole));

/** @type {(minorUnits: number, currency: string) => string} */
const price = (minorUnits, currency) => (minorUnits === 0 && !currency ? 'Not set' : money(minorUnits, currency));

/** @satisfies {Record<keyof Terms, {label: string, text: (terms: Terms) => string}>} */
export const termTable = {
  title: { label: 'Title', text: (t) => t.title },
  subtitle: { label: 'Subtitle', text: (t) => t.subtitle || 'None' },
  rules: { label: 'Rules', text: (t) => t.rules || 'None' },
  kind: { label: 'Kind', text: (t) => words(t.kind) },
  shop_id: { label: 'Shop', text: (t) => t.shop_id || 'None' },
  visibility: { label: 'Visibility', text: (t) => words(t.visibility ?? 'public') },
  stock: { label: 'Stock', text: (t) => (t.stock === null ? 'No limit' : count(t.stock)) },
  per_user_limit: { label: 'Limit per buyer', text: (t) => (t.per_user_limit === null ? 'None' : count(t.per_user_limit)) },
  begins_at: { label: 'Begins', text: (t) => time(t.begins_at, 'At once') },
  ends_at: { label: 'Ends', text: (t) => time(t.ends_at, 'Never') },
  paused: { label: 'Paused', text: (t) => (t.paused ? 'Yes' : 'No') },
  voided_by: { label: 'Voided', text: (t) => (t.voided_by ? 'Yes' : 'No') },
  pay_value: { label: 'Price', text: (t) => price(t.pay_value, t.currency) },
  actual_value: { label: 'Worth', text: (t) => price(t.actual_value, t.currency) },
  currency: { label: 'Currency', text: (t) => t.currency || 'Not set' },
  payment: { label: 'Payment', text: (t) => (t.payment === 'none' ? 'None: it is free' : 'Required') },
  pay_within: { label: 'Pay within', text: (t) => (t.pay_within ? span(t.pay_within) : 'No deadline') },
  codes: { label: 'Codes', text: (t) => (t.codes === 'generated' ? 'One for each paid order' : 'None') },
  use_from: { label: 'Use from', text: (t) => time(t.use_from, 'At once') },
  use_by: { label: 'Use by', text: (t) => time(t.use_by, 'No last day') },
  valid_for: { label: 'Valid for', text: (t) => (t.valid_for ? `${span(t.valid_for)} from payment` : 'No limit') },
  group: { label: 'Group', text: (t) => t.group ?? 'Everybody' },
  waitlist: { label: 'Waiting list', text: (t) => (t.waitlist ? 'Yes' : 'No') },
  draw_at: { label: 'Draw at', text: (t) => time(t.draw_at, 'No draw') },
  metadata: { label: 'Private notes', text: (t) => Object.entries(t.metadata ?? {}).map(([name, value]) => `${name}: ${value}`).join('\n') || 'None' },
};

/** @typedef {keyof typeof termTable} TermName */

export const termNames = /** @type {TermName[]} */ (Object.keys(termTable));
