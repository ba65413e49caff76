// The form for a new voucher.

import { createVoucher } from '../lib/api.js';
import { Problem, problemOf } from '../lib/http.js';
import { go, saleLink } from '../lib/links.js';
import { randomID } from '../lib/random.js';
import { openDialog } from './dialog.js';
import { field, input } from './fields.js';
import { pastEndWarning, termsForm } from './terms.js';

export function openCreateDialog() {
  // Made here and not by the server, so that sending the form twice makes one voucher.
  const spareID = randomID();
  const id = input('id', { pattern: '\\s*[A-Za-z0-9_\\-]{1,64}\\s*', placeholder: spareID, autocapitalize: 'off' });
  const terms = termsForm(null);
  const [title, ...otherFields] = terms.elements;
  /** The ids that this form has sent without getting an answer. Such a voucher may be its own work. */
  const unconfirmed = new Set();

  async function submit() {
    const chosenID = id.value.trim() || spareID;
    const created = await createVoucher({ ...terms.values(), id: chosenID }).catch((error) => {
      const problem = problemOf(error);
      if (problem.isPassing) unconfirmed.add(chosenID);
      if (problem.code !== 'voucher_exists' || !unconfirmed.has(chosenID)) throw error;
      throw new Problem('exists', `The voucher ${chosenID} exists: your first try seems to have gone through, without what you changed since. Close this form, and look for it in the list.`);
    });
    if (created.existed && !unconfirmed.has(chosenID)) {
      throw new Problem('exists', `A voucher with the id ${chosenID} and these terms exists already, so no new one was made. Choose another id for a second one.`);
    }
    go(saleLink(chosenID));
    return 'The voucher has been created.';
  }

  openDialog({
    title: 'New voucher',
    action: 'Create voucher',
    fields: [title, field('Id', id, 'Letters, digits, - and _. Empty: the one shown'), ...otherFields],
    warning: () => pastEndWarning(terms.values()),
    submit,
  });
}
