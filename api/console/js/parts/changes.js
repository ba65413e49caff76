// Who changed a voucher's terms, when and why.

/** @import { ChangeLog } from '../lib/changes.js' */
/** @import { Change, Terms } from '../lib/types.js' */
import { h } from '../lib/dom.js';
import { actorName, localTime } from '../lib/format.js';
import { termNames, termTable } from '../lib/terms.js';
import { moment, userText } from './basics.js';

const longestValue = 120;

/** @param {string} text */
const shortened = (text) => userText([...text].length > longestValue ? `${[...text].slice(0, longestValue).join('')}…` : text);

/** @type {(change: Change, before: Terms | undefined) => string} */
function titleOf({ type, terms }, before) {
  if (type === 'VoucherRepaired') return 'Repaired';
  if (!before) return 'Created';
  if (terms.voided_by && !before.voided_by) return 'Voided';
  if (terms.paused !== before.paused) return terms.paused ? 'Paused' : 'Resumed';
  return 'Changed';
}

/** @type {(before: Terms, after: Terms) => HTMLElement[]} */
const differences = (before, after) =>
  termNames.filter((name) => name !== 'paused' && name !== 'voided_by').flatMap((name) => {
    const { label, text } = termTable[name];
    return text(before) === text(after) ? [] : [h('p', {}, `${label}: `, shortened(text(before)), ' → ', shortened(text(after)))];
  });

/** @type {(change: Change, before: Terms | undefined) => HTMLElement} */
const entry = (change, before) =>
  h('li', {},
    h('div', {},
      h('strong', {}, titleOf(change, before)), ' by ', userText(actorName(change.actor)),
      ...(before ? differences(before, change.terms) : []),
      change.reason && h('small', {}, 'Reason: ', userText(change.reason))),
    moment(change.at));

/** @param {Change[]} changes Oldest first. They are shown newest first. */
export const changeList = (changes) =>
  h('ol', { class: 'timeline' }, ...changes.map((change, index) => entry(change, changes[index - 1]?.terms)).reverse());

/** @type {(intro: string, change: Change | undefined) => HTMLElement | undefined} */
const credit = (intro, change) =>
  change && h('p', {}, intro, userText(actorName(change.actor)), ` on ${localTime(new Date(change.at))}. `,
    ...(change.reason ? ['Reason: ', userText(change.reason)] : ['No reason was given.']));

/**
 * Until the log has been searched, it is not known whether the newest change is the one that paused the sale.
 * @type {(log: ChangeLog, etag: string | undefined) => (HTMLElement | undefined)[]}
 */
export const pauseNote = (log, etag) => [
  h('strong', {}, 'This sale is paused'),
  log.etag === etag ? credit('By ', log.pause) : credit('Last changed by ', log.preview),
];
