// A voucher's waiting list, and its draw.

/** @import { Draw, Voucher } from '../lib/types.js' */
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { command } from './alarm.js';
import { badge, facts, moment } from './basics.js';

const drawStatuses = {
  open: () => badge('open', 'Taking entries'),
  closed: () => badge('lag', 'Closed, waiting for its randomness'),
  drawn: () => badge('ok', 'Drawn'),
};

/** @param {Voucher} voucher */
function serving(voucher) {
  if (voucher.status === 'ended') return 'The sale has ended, so those who still waited have lost.';
  if (voucher.paused) return 'Nobody is served while the sale is paused.';
  return 'Each unit that is free or comes back is offered to the first who waits.';
}

/** @param {Voucher} voucher */
export const waitingList = (voucher) =>
  h('div', { class: 'stack' }, facts([['Buyers waiting', count(voucher.waiting)]]), h('small', {}, serving(voucher)));

/** @type {(voucher: Voucher, draw: Draw) => HTMLElement} */
export function drawDetails(voucher, draw) {
  const server = new URL('..', location.href).href.replace(/\/$/, '');
  return h('div', { class: 'stack' },
    facts([
      ['Status', drawStatuses[draw.status]()],
      ['Draw at', moment(draw.draw_at)],
      ['Tickets in the draw', count(draw.entries)],
      ['Buyers waiting', count(voucher.waiting)],
      ['Source of randomness', draw.source === 'drand' ? `drand's public beacon${draw.round ? `, round ${count(draw.round)}` : ''}` : 'This server, so it cannot be proven unbiased'],
      ['Digest of the tickets', draw.entries_digest && h('code', {}, draw.entries_digest)],
      ['Randomness', draw.randomness && h('code', {}, draw.randomness)],
    ]),
    draw.status === 'drawn' && h('small', {}, serving(voucher)),
    draw.status === 'drawn' && h('p', { class: 'advice' }, 'Anyone can check the winners: ', command(`voucherd draw verify --url ${server} ${voucher.id}`)));
}
