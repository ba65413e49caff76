// The API's replies, as far as the console reads them. Times are RFC 3339, and ids are strings.

/**
 * @typedef {'edit_vouchers' | 'read_history' | 'read_orders' | 'read_reports' | 'monitor' | 'cancel' | 'refund' | 'redeem_codes' | 'undo'} Ability
 */

/** @typedef {{role: string, actor: string, shop_id: string | null, may: Ability[]}} Caller */

/**
 * An event leaves out the optional terms while they have their default.
 * @typedef {object} Terms
 * @property {'flash' | 'ordinary'} kind
 * @property {string} shop_id
 * @property {string} title
 * @property {string} subtitle
 * @property {string} rules
 * @property {number} pay_value
 * @property {number} actual_value
 * @property {string} currency
 * @property {number | null} stock
 * @property {number | null} per_user_limit
 * @property {string | null} begins_at
 * @property {string | null} ends_at
 * @property {string | null} pay_within
 * @property {boolean} paused
 * @property {'public' | 'unlisted' | 'hidden'} [visibility]
 * @property {Record<string, string>} [metadata]
 * @property {'generated' | 'none'} [codes]
 * @property {'required' | 'none'} [payment]
 * @property {string | null} [use_from]
 * @property {string | null} [use_by]
 * @property {string | null} [valid_for]
 * @property {string | null} [group]
 * @property {boolean} [waitlist]
 * @property {string | null} [draw_at]
 * @property {string} [voided_by]
 */

/**
 * @typedef {object} VoucherState
 * @property {string} id
 * @property {number | null} remaining
 * @property {number} waiting
 * @property {string} status
 * @property {{unpaid: number, paid: number, redeemed: number, lapsed: number}} stock_breakdown
 * @property {string} server_time
 */

/** @typedef {Terms & VoucherState} Voucher */

/** @typedef {{voucher: Voucher, etag: string}} Revision */

/** @typedef {string | number | boolean | Record<string, string> | null} TermValue */

/** @typedef {Record<string, TermValue>} Patch Terms by their names in the API. */

/** @typedef {{type: string, version: number, at: string, actor?: string, reason?: string, terms: Terms}} Change */

/** @typedef {{at: string, ordered: number, paid: number, refunded: number, redeemed: number}} Period */

/**
 * @typedef {object} Draw
 * @property {'open' | 'closed' | 'drawn'} status
 * @property {'drand' | 'local'} source
 * @property {string} draw_at
 * @property {string | null} closed_at
 * @property {number} entries
 * @property {string | null} entries_digest
 * @property {string | null} randomness
 * @property {number | null} [round]
 */

/**
 * @typedef {object} Order
 * @property {string} id
 * @property {string} voucher_id
 * @property {string} user_id
 * @property {string} shop_id
 * @property {string} status
 * @property {number} amount
 * @property {string} currency
 * @property {string} created_at
 * @property {string | null} pay_by
 * @property {string} [payment_reference]
 * @property {string} [use_by]
 * @property {string} [redeemed_at]
 * @property {string} [redeemed_by]
 * @property {string} [closing_reference]
 */

/** @typedef {Order & {voucher: Voucher, redeemable: boolean, reason?: string}} CodeCheck */

/** @typedef {{count: number, amount: number}} Sum */

/** @typedef {{day: string, shop_id: string, currency: string, paid: Sum, refunded: Sum, redeemed: Sum}} SettlementItem */

/**
 * @typedef {object} Webhook
 * @property {string} endpoint
 * @property {'ok' | 'failing' | 'disabled' | 'lost' | 'unattended'} state
 * @property {number} lag
 * @property {string | null} oldest_waiting
 * @property {number} parked
 * @property {string} last_error
 */

/**
 * @typedef {object} OrderEvent
 * @property {string} type
 * @property {number} version
 * @property {number | null} remaining
 * @property {string} at
 * @property {string} [actor]
 * @property {string} [reference]
 * @property {string} [reason]
 * @property {string} [ticket]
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
 * @property {Webhook[] | null} webhooks
 * @property {{at: string, drifting: number, halted: number, troubles: Report[] | null} | null} last_pass
 */

/**
 * @template T
 * @typedef {{items: T[], next: string | null}} Page
 */

export {};
