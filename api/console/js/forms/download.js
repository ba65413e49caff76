// A button that saves a file. A plain link could not carry the credential.

import { h, update } from '../lib/dom.js';
import { problemOf } from '../lib/http.js';
import { plainWords } from '../lib/wording.js';
import { toast } from '../parts/toast.js';
import { form } from './fields.js';

/** @param {() => Promise<{name: string, content: Blob}>} fetchFile */
export function downloadForm(fetchFile) {
  const trigger = h('button', {}, 'Download CSV');

  async function download() {
    update(trigger, 'Preparing…');
    try {
      const { name, content } = await fetchFile();
      const href = URL.createObjectURL(content);
      h('a', { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    } catch (error) {
      toast(`Nothing was downloaded. ${plainWords(problemOf(error))}`);
    }
    update(trigger, 'Download CSV');
  }

  return form('actions', download, trigger);
}
