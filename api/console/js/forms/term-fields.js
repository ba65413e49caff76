// Fields that turn what people type into the values of a voucher's terms.

/** @import { TermName } from '../lib/terms.js' */
/** @import { TermValue } from '../lib/types.js' */
import { button, h } from '../lib/dom.js';
import { utcTime, viewerZone, wallClock } from '../lib/format.js';
import { isCurrency, money, parsePrice, priceText } from '../lib/money.js';
import { termTable } from '../lib/terms.js';
import { field, input, select } from './fields.js';

/** @typedef {{name: string, element: HTMLElement, value: () => TermValue}} TermField Its value is null while it is empty. */

/** @type {(name: TermName, control: HTMLElement, hint: string | (() => string), value: () => TermValue) => TermField} */
const termField = (name, control, hint, value) => ({ name, element: field(termTable[name].label, control, hint), value });

/** @type {(name: TermName, initial: string | number | null | undefined, hint?: string, attributes?: Record<string, string | boolean>) => TermField} */
export function textField(name, initial, hint = '', attributes = {}) {
  const control = input(name, { value: String(initial ?? ''), ...attributes });
  return termField(name, control, hint, () => control.value.trim() || null);
}

/** @type {(name: TermName, initial: string | undefined, hint: string) => TermField} */
export function longTextField(name, initial, hint) {
  const control = h('textarea', { name, rows: '3' }, initial);
  return termField(name, control, hint, () => control.value.trim() || null);
}

/** @type {(name: TermName, choices: [value: string, label: string][], initial?: string, hint?: string) => TermField} */
export function choiceField(name, choices, initial, hint = '') {
  const control = select(name, choices, initial);
  return termField(name, control, hint, () => control.value || null);
}

/**
 * A time that is entered in the viewer's zone and echoed in UTC.
 * @type {(name: TermName, initial: string | null | undefined, whenEmpty: string) => TermField}
 */
export function timeField(name, initial, whenEmpty) {
  const control = input(name, { type: 'datetime-local', step: '1', max: '9999-12-31T23:59:59', value: initial ? wallClock(new Date(initial)) : '' });
  const untouched = control.value;
  // The control knows no fractions of a second, nor which of an hour that repeats is meant.
  function value() {
    if (control.value === untouched) return initial ?? null;
    return control.value && !control.validity.rangeOverflow ? new Date(control.value).toISOString() : null;
  }
  function hint() {
    const chosen = value();
    // Date moves a time that the clocks skip to the hour after.
    const exists = !chosen || wallClock(new Date(chosen)).startsWith(control.value);
    control.setCustomValidity(exists ? '' : `That time does not exist in ${viewerZone}: the clocks skip it.`);
    if (!exists) return control.validationMessage;
    return chosen ? utcTime(new Date(chosen)) : whenEmpty;
  }
  return { name, element: field(`${termTable[name].label} (${viewerZone})`, control, hint), value };
}

/** @type {(name: 'pay_value' | 'actual_value', initial: {minorUnits: number, currency: string}, currency: () => string, whenEmpty: string) => TermField} */
export function priceField(name, initial, currency, whenEmpty) {
  const control = input(name, { inputmode: 'decimal', value: initial.minorUnits ? priceText(initial.minorUnits, initial.currency) : '' });
  const untouched = control.value;
  function read() {
    if (!control.value.trim()) return { minorUnits: 0 };
    if (control.value === untouched && currency() === initial.currency) return { minorUnits: initial.minorUnits };
    if (isCurrency(initial.currency) || control.value !== untouched) return parsePrice(control.value, currency());
    return { fault: `This was ${initial.minorUnits} minor units. Type it again in the new currency.` };
  }
  function hint() {
    const price = read();
    control.setCustomValidity('fault' in price ? price.fault : '');
    if ('fault' in price) return price.fault;
    return control.value.trim() ? money(price.minorUnits, currency()) : whenEmpty;
  }
  function value() {
    const price = read();
    return 'fault' in price ? null : price.minorUnits;
  }
  return termField(name, control, hint, value);
}

/** @type {(initial: Record<string, string>) => TermField} */
export function metadataField(initial) {
  const list = h('div', { class: 'notes' });
  /** @type {{name: HTMLInputElement, text: HTMLTextAreaElement}[]} */
  const rows = [];

  function addRow(name = '', text = '') {
    const row = {
      name: input('metadata', { value: name, placeholder: 'Name, such as sku', 'aria-label': "A note's name" }),
      text: h('textarea', { name: 'metadata_text', rows: '1', placeholder: 'Text', 'aria-label': "The note's text" }, text),
    };
    rows.push(row);
    list.append(row.name, row.text);
    return row;
  }

  function checkNames() {
    for (const row of rows) {
      const isRepeat = row.name.value !== '' && rows.find((other) => other.name.value === row.name.value) !== row;
      const isMissing = row.name.value === '' && row.text.value !== '';
      row.name.setCustomValidity(isRepeat || isMissing ? 'Each note needs a name of its own.' : '');
    }
  }

  function value() {
    const notes = rows.filter((row) => row.name.value).map((row) => [row.name.value, row.text.value]);
    return notes.length > 0 ? Object.fromEntries(notes) : null;
  }

  for (const [name, text] of Object.entries(initial)) addRow(name, text);
  list.addEventListener('input', checkNames);
  const element = h('div', { class: 'field' },
    h('span', {}, termTable.metadata.label), list,
    h('div', {}, button('Add a note', () => addRow().name.focus())),
    h('small', {}, 'The API calls them metadata. Buyers do not see them. Empty a row to remove it.'));
  return { name: 'metadata', element, value };
}
