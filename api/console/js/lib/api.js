// The routes that the console uses, with their types.

/** @import { Order, OrderEvent, Page, Patch, Revision, SaleStatus, Status, Voucher } from './types.js' */
import { request } from './http.js';

/** @param {string} path */
const read = async (path) => (await request(path)).json();

/** @param {string} id */
const voucherPath = (id) => `vouchers/${encodeURIComponent(id)}`;

/** @type {(voucherID: string, id: string) => string} */
const orderPath = (voucherID, id) => `${voucherPath(voucherID)}/orders/${encodeURIComponent(id)}`;

/** @type {(response: Response) => Promise<Revision>} */
const revisionOf = async (response) => ({ voucher: await response.json(), etag: response.headers.get('ETag') ?? '' });

/** @param {string} key */
export const checkKey = (key) => request('status', { key });

/** @type {() => Promise<Status>} */
export const getStatus = () => read('status');

/** @type {(query: Record<string, string>) => Promise<Page<Voucher>>} */
export const listVouchers = (query) => read(`vouchers?${new URLSearchParams(query)}`);

/** @param {string} id */
export const getVoucher = (id) => request(voucherPath(id)).then(revisionOf);

/** @type {(id: string) => Promise<SaleStatus>} */
export const getSaleStatus = (id) => read(`${voucherPath(id)}/status`);

/** @param {Record<string, string | null>} body */
export const createVoucher = (body) => request('vouchers', { method: 'POST', body }).then(revisionOf);

/**
 * @param {string} id
 * @param {Patch} body
 * @param {string} [etag] Without it, the change applies whatever the terms are now.
 */
export const changeVoucher = (id, body, etag) =>
  request(voucherPath(id), { method: 'PATCH', body, headers: etag ? { 'If-Match': etag } : {} }).then(revisionOf);

/** @type {(query: Record<string, string>) => Promise<Page<Order>>} */
export const listOrders = (query) => read(`orders?${new URLSearchParams(query)}`);

/** @type {(id: string) => Promise<Order>} */
export const findOrder = (id) => read(`orders/${encodeURIComponent(id)}`);

/** @type {(voucherID: string, id: string) => Promise<Order>} */
export const getOrder = (voucherID, id) => read(orderPath(voucherID, id));

/** @type {(voucherID: string, id: string) => Promise<Page<OrderEvent>>} */
export const getOrderEvents = (voucherID, id) => read(`${orderPath(voucherID, id)}/events`);

/** @param {Record<string, string>} query */
export const exportOrders = async (query) =>
  (await request(`orders?${new URLSearchParams(query)}`, { headers: { Accept: 'text/csv' }, patient: true })).blob();
