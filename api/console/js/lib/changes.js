// The changes of a voucher's terms, read from the log once and then kept up to date.

/** @import { Change } from './types.js' */
import { listChanges } from './api.js';

export class ChangeLog {
  /** @type {Change[]} Oldest first. */
  changes = [];
  /** The ETag of the terms up to which the changes are known. */
  etag = '';
  /** @type {Change | undefined} The newest change, while a long history is still being searched for the others. */
  preview;
  #cursor = '';
  #voucherID;

  /** @param {string} voucherID */
  constructor(voucherID) {
    this.#voucherID = voucherID;
  }

  /**
   * Reads what is new. After a failure it goes on where it was.
   * @type {(etag: string, signal: AbortSignal) => Promise<void>}
   */
  async catchUp(etag, signal) {
    while (this.etag !== etag && !signal.aborted) {
      const after = this.changes.at(-1)?.version ?? 0;
      const page = await listChanges(this.#voucherID, { after: String(after), cursor: this.#cursor });
      // A read that was under way beside this one may have added them already.
      const known = this.changes.at(-1)?.version ?? 0;
      this.changes.push(...page.items.filter((change) => change.version > known));
      this.#cursor = page.next ?? '';
      if (page.next === null) this.etag = etag;
      else this.preview ??= await this.#changeNamedBy(etag);
    }
    this.preview = undefined;
  }

  /** @param {string} etag It has the version of the change that set these terms. */
  async #changeNamedBy(etag) {
    const version = Number(/\d+/.exec(etag)?.[0]);
    return (await listChanges(this.#voucherID, { after: String(version - 1) })).items[0];
  }

  /** The change that began the present pause, if the sale is paused. */
  get pause() {
    return this.changes[this.changes.findLastIndex((change) => !change.terms.paused) + 1];
  }
}
