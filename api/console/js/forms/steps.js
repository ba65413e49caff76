// The steps that staff can take on an order. Each is confirmed first.

/** @import { Ability, Order } from '../lib/types.js' */
import { takeStep } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { actorName } from '../lib/format.js';
import { money } from '../lib/money.js';
import { userText } from '../parts/basics.js';
import { openDialog } from './dialog.js';
import { field, input } from './fields.js';

/** @typedef {(order: Order, onDone: (changed: Order) => void) => void} Step */

const referenceHint = "Optional, such as a ticket's number. It is kept in the order's timeline.";

/** @type {Step} */
function cancel(order, onDone) {
  const reference = input('reference', { maxlength: '60' });
  openDialog({
    title: 'Cancel this order?',
    action: 'Cancel order',
    isGrave: true,
    fields: [
      h('p', {}, 'The buyer, ', userText(order.user_id), ', can no longer pay for it, and its unit goes back on sale. This cannot be taken back.'),
      field('Reference', reference, referenceHint),
    ],
    async submit() {
      onDone(await takeStep(order, 'cancel', { reference: reference.value.trim() }));
      return 'The order has been cancelled.';
    },
  });
}

/** @type {Step} */
function refund(order, onDone) {
  const reference = input('reference', { maxlength: '60' });
  openDialog({
    title: 'Refund this order?',
    action: 'Refund order',
    isGrave: true,
    fields: [
      h('p', {}, 'The buyer, ', userText(order.user_id), ', can no longer use it, and its unit goes back on sale. This cannot be taken back.'),
      h('p', {}, `voucherd only records the refund. The money${order.amount > 0 ? ` (${money(order.amount, order.currency)})` : ''} is returned by the shop's payment system.`),
      field('Reference', reference, referenceHint),
    ],
    async submit() {
      onDone(await takeStep(order, 'refund', { reference: reference.value.trim(), payment_reference: order.payment_reference }));
      return 'The refund has been recorded.';
    },
  });
}

/**
 * It names the redemption that was on screen, so it never undoes a later one.
 * @type {Step}
 */
export function undo(order, onDone) {
  const reason = input('reason', { maxlength: '500' });
  openDialog({
    title: 'Undo this redemption?',
    action: 'Undo redemption',
    isGrave: true,
    fields: [
      h('p', {}, 'It was redeemed by ', userText(actorName(order.redeemed_by)), '. Once that is undone, the buyer can use the same code again.'),
      field('Reason', reason, "Optional. It is kept in the order's timeline."),
    ],
    async submit() {
      onDone(await takeStep(order, 'unredeem', { reference: order.closing_reference, reason: reason.value }));
      return 'The redemption has been undone.';
    },
  });
}

/** @type {{label: string, needs: Ability, from: string[], take: Step}[]} */
export const orderSteps = [
  { label: 'Cancel order', needs: 'cancel', from: ['unpaid'], take: cancel },
  { label: 'Refund order', needs: 'refund', from: ['paid', 'lapsed'], take: refund },
  { label: 'Undo redemption', needs: 'undo', from: ['redeemed'], take: undo },
];
