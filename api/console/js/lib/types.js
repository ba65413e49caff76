// The API's replies, as far as the console reads them. Times are RFC 3339, and ids are strings.

/**
 * @typedef {object} Voucher
 * @property {string} id
 * @property {'flash' | 'ordinary'} kind
 * @property {string} shop_id
 * @property {string} title
 * @property {string} subtitle
 * @property {string} rules
 * @property {number} pay_value
 * @property {number} actual_value
 * @property {string} currency
 * @property {number | null} stock
 * @property {number | null} remaining
 * @property {number | null} per_user_limit
 * @property {string | null} begins_at
 * @property {string | null} ends_at
 * @property {string | null} pay_within
 * @property {boolean} paused
 * @property {string} status
 * @property {{unpaid: number, paid: number, redeemed: number, lapsed: number}} stock_breakdown
 */

/** @typedef {{voucher: Voucher, etag: string}} Revision */

/**
 * @typedef {Partial<Pick<Voucher, 'stock' | 'begins_at' | 'ends_at' | 'paused'>> & {reason?: string}} Patch
 */

/**
 * @typedef {object} Order
 * @property {string} id
 * @property {string} voucher_id
 * @property {string} user_id
 * @property {string} status
 * @property {string} created_at
 * @property {string | null} pay_by
 */

/**
 * @typedef {object} OrderEvent
 * @property {string} type
 * @property {number} version
 * @property {number | null} remaining
 * @property {string} at
 * @property {string} [actor]
 * @property {string} [reference]
 * @property {string} [idempotency_key]
 */

/** @typedef {{state: string, version: number, remaining: number | null, orders?: number}} Side */

/**
 * @typedef {object} Report
 * @property {string} voucher_id
 * @property {'ok' | 'lag' | 'unchecked' | 'drift' | 'halted'} verdict
 * @property {Side} redis
 * @property {Side} log
 * @property {Side} postgres
 * @property {{store: string, detail: string}[]} findings
 * @property {string} [advice]
 * @property {number} outbox
 */

/** @typedef {Report & {refusals: Record<string, number>}} SaleStatus */

/**
 * @typedef {object} Status
 * @property {Record<string, boolean>} stores
 * @property {number | null} projector_lag
 * @property {{at: string, drifting: number, halted: number, troubles: Report[]} | null} last_pass
 */

/**
 * @template T
 * @typedef {{items: T[], next: string | null}} Page
 */

export {};
