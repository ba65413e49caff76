// The stores and the webhook endpoints, side by side.

/** @import { Status, Webhook } from '../lib/types.js' */
/** @import { Health } from '../parts/health.js' */
import { h, update } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { advice } from '../parts/alarm.js';
import { badge, card, facts, heading, moment, userText } from '../parts/basics.js';
import { stores } from '../parts/health.js';
import { empty, loading } from '../parts/states.js';

/** @type {Record<Webhook['state'], {label: string, tone: string, toDo?: string}>} */
const webhookStates = {
  ok: { label: 'Delivering', tone: 'ok' },
  failing: { label: 'Failing', tone: 'unchecked', toDo: 'Mend the endpoint. voucherd keeps trying.' },
  disabled: { label: 'Disabled', tone: 'halted', toDo: 'It answered 410. Mend it, and run `voucherd webhooks resend --since TIME`.' },
  lost: { label: 'Lost its place', tone: 'halted', toDo: 'Say where it goes on, with `voucherd webhooks resend --since TIME`.' },
  unattended: { label: 'Unattended', tone: 'unchecked', toDo: 'Start an instance that has the role webhooks and this URL.' },
};

/** @param {Status} status */
const storeList = (status) =>
  h('ul', { class: 'rows' }, ...stores.map(({ key, name, job }) =>
    h('li', { class: 'heading' }, h('div', {}, h('b', {}, name), h('small', {}, job)), status.stores[key] ? badge('ok', 'Up') : badge('halted', 'Down'))));

/** @param {Webhook} webhook */
function endpoint(webhook) {
  const { label, tone, toDo } = webhookStates[webhook.state];
  return h('li', { class: 'stack' },
    h('div', { class: 'heading' }, h('code', {}, webhook.endpoint), badge(tone, label)),
    facts([
      ['Events behind', count(webhook.lag)],
      ['Parked events', count(webhook.parked)],
      ['Oldest waiting', webhook.oldest_waiting && moment(webhook.oldest_waiting)],
      ['Last error', webhook.last_error && userText(webhook.last_error)],
    ]),
    toDo && advice(toDo),
    webhook.parked > 0 && advice('Run `voucherd webhooks status` to see the events that it keeps refusing.'));
}

/** @param {Status['webhooks']} webhooks */
function webhookList(webhooks) {
  if (!webhooks) return empty('Not available just now', 'This needs Postgres and the log.');
  return webhooks.length > 0 ? h('ul', { class: 'rows' }, ...webhooks.map(endpoint)) : empty('No endpoints', 'An instance with --webhook-url sends every event there.');
}

/** @type {(health: Health, signal: AbortSignal) => HTMLElement[]} */
export function healthView(health, signal) {
  const panels = h('div', { class: 'panels narrow-first' });
  function render() {
    const { status } = health;
    update(panels,
      card('Stores', 'As the answering instance sees them', status ? storeList(status) : loading()),
      card('Webhooks', 'All instances', status ? webhookList(status.webhooks) : loading()));
  }
  health.addEventListener('change', render, { signal });
  render();
  return [heading('Health', 'Read every two seconds.'), panels];
}
