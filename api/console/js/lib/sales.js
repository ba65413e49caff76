// A voucher's orders, payments and redemptions over its whole life, as running totals.

/** @import { Period } from './types.js' */
import { listSales } from './api.js';
import { viewerZone } from './format.js';

/** @typedef {{at: number, ordered: number, paid: number, redeemed: number}} Totals at is in seconds since 1970. */

const steps = [{ name: 'minute', seconds: 60 }, { name: 'hour', seconds: 3600 }, { name: 'day', seconds: 86_400 }];
const keptReadings = 600;

export class SalesHistory {
  /** A long sale moves on to a longer step, until one page holds it. */
  #steps = [...steps];
  /** @type {Totals[]} The totals that were seen while the page was open. They show what happens within a period. */
  #readings = [];
  #voucherID;

  /** @param {string} voucherID */
  constructor(voucherID) {
    this.#voucherID = voucherID;
  }

  /** @type {(now: () => number, openedAt: number) => Promise<Totals[]>} Both are by the server's clock, in seconds. */
  async read(now, openedAt) {
    const { periods, seconds } = await this.#readPeriods();
    const at = now();
    const points = totalsOf(periods, seconds, at);
    const [first, second] = points;
    // The first period begins at a round time, which may be before anybody could order.
    if (first && second && openedAt > first.at && openedAt < second.at) first.at = openedAt;
    const last = points.at(-1);
    if (!last) {
      this.#readings = [{ at, ordered: 0, paid: 0, redeemed: 0 }];
      return [];
    }
    const isSelling = last.at >= at;
    if (isSelling) this.#readings = [...this.#readings.slice(-keptReadings), last];
    return merge(points, this.#readings);
  }

  /** @returns {Promise<{periods: Period[], seconds: number}>} */
  async #readPeriods() {
    const [step, ...longer] = this.#steps;
    /** @type {Period[]} */
    const periods = [];
    for (let cursor = ''; step;) {
      const page = await listSales(this.#voucherID, { step: step.name, timezone: viewerZone, limit: '1000', cursor });
      periods.push(...page.items);
      if (page.next === null) return { periods, seconds: step.seconds };
      if (longer.length > 0) break;
      cursor = page.next;
    }
    this.#steps = longer;
    return this.#readPeriods();
  }
}

/** @type {(periods: Period[], seconds: number, now: number) => Totals[]} The totals at the start and at the end of each period. */
function totalsOf(periods, seconds, now) {
  let totals = { ordered: 0, paid: 0, redeemed: 0 };
  return periods.flatMap((period, index) => {
    const start = Date.parse(period.at) / 1000;
    const next = periods[index + 1];
    const end = Math.min(start + seconds, next ? Date.parse(next.at) / 1000 : Math.max(now, start + 1));
    const before = totals;
    totals = { ordered: before.ordered + period.ordered, paid: before.paid + period.paid, redeemed: before.redeemed + period.redeemed };
    return [{ at: start, ...before }, { at: end, ...totals }];
  });
}

/**
 * Puts the readings between the points. Postgres lags a little, so a reading may have fewer orders than a
 * point before it, and is then left out.
 * @type {(points: Totals[], readings: Totals[]) => Totals[]}
 */
function merge(points, readings) {
  const start = points[0]?.at ?? 0;
  /** @type {Totals[]} */
  const merged = [];
  for (const point of [...points, ...readings.filter((reading) => reading.at > start)].toSorted((a, b) => a.at - b.at)) {
    const last = merged.at(-1);
    if (!last || (point.at > last.at && point.ordered >= last.ordered)) merged.push(point);
  }
  return merged;
}
