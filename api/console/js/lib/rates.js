/** Turns readings of growing counters into rates a second. */
export class Rates {
  /** @type {Map<string, {total: number, atMs: number}>} */
  #last = new Map();

  /**
   * Returns null for an unknown total, the first, and one that has fallen: Redis may forget a count.
   * @param {string} name
   * @param {number | undefined} total
   */
  next(name, total) {
    const last = this.#last.get(name);
    const atMs = performance.now();
    if (total === undefined) return null;
    this.#last.set(name, { total, atMs });
    return last && total >= last.total ? ((total - last.total) * 1000) / (atMs - last.atMs) : null;
  }
}
