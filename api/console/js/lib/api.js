// The routes that the console uses, with their types.

/** @import { Caller, Change, CodeCheck, Draw, Order, OrderEvent, Page, Patch, Period, Revision, SaleStatus, SettlementItem, Status, Voucher } from './types.js' */
import { request } from './http.js';

/** @param {string} path */
const read = async (path) => (await request(path)).json();

/** @type {(path: string, body: object) => Promise<Response>} */
const post = (path, body) => request(path, { method: 'POST', body });

/** @type {(path: string, query: Record<string, string>) => string} */
const withQuery = (path, query) => `${path}?${new URLSearchParams(query)}`;

/** @param {string} path */
const readCSV = async (path) => (await request(path, { headers: { Accept: 'text/csv' }, patient: true })).blob();

/** @param {string} id */
const voucherPath = (id) => `vouchers/${encodeURIComponent(id)}`;

/** @type {(voucherID: string, id: string) => string} */
const orderPath = (voucherID, id) => `${voucherPath(voucherID)}/orders/${encodeURIComponent(id)}`;

/** @type {(response: Response) => Promise<Revision>} */
const revisionOf = async (response) => ({ voucher: await response.json(), etag: response.headers.get('ETag') ?? '' });

/** @type {(key: string) => Promise<Caller>} */
export const getCaller = async (key) => (await request('caller', { key })).json();

/** @type {() => Promise<Status>} */
export const getStatus = () => read('status');

/** @type {(query: Record<string, string>) => Promise<Page<Voucher>>} */
export const listVouchers = (query) => read(withQuery('vouchers', query));

/** @param {string} id */
export const getVoucher = (id) => request(voucherPath(id)).then(revisionOf);

/** @type {(id: string) => Promise<SaleStatus>} */
export const getSaleStatus = (id) => read(`${voucherPath(id)}/status`);

/** @type {(id: string, query: Record<string, string>) => Promise<Page<Change>>} */
export const listChanges = (id, query) => read(withQuery(`${voucherPath(id)}/changes`, query));

/** @type {(id: string, query: Record<string, string>) => Promise<Page<Period>>} */
export const listSales = (id, query) => read(withQuery(`${voucherPath(id)}/sales`, query));

/** @type {(id: string) => Promise<Draw>} */
export const getDraw = (id) => read(`${voucherPath(id)}/draw`);

/** @type {(terms: Patch) => Promise<Revision & {existed: boolean}>} */
export async function createVoucher(terms) {
  const response = await post('vouchers', terms);
  return { ...(await revisionOf(response)), existed: response.status === 200 };
}

/** @type {(id: string, reason: string) => Promise<Revision>} */
export const voidVoucher = (id, reason) => post(`${voucherPath(id)}/void`, { reason }).then(revisionOf);

/**
 * @param {string} id
 * @param {Patch} body
 * @param {string} [etag] Without it, the change applies whatever the terms are now.
 */
export const changeVoucher = (id, body, etag) =>
  request(voucherPath(id), { method: 'PATCH', body, headers: etag ? { 'If-Match': etag } : {} }).then(revisionOf);

/** @type {(query: Record<string, string>) => Promise<Page<Order>>} */
export const listOrders = (query) => read(withQuery('orders', query));

/** @type {(id: string) => Promise<Order>} */
export const findOrder = (id) => read(`orders/${encodeURIComponent(id)}`);

/** @type {(voucherID: string, id: string) => Promise<Order>} */
export const getOrder = (voucherID, id) => read(orderPath(voucherID, id));

/** @type {(voucherID: string, id: string) => Promise<Page<OrderEvent>>} */
export const getOrderEvents = (voucherID, id) => read(`${orderPath(voucherID, id)}/events`);

/** @type {(order: Order, step: 'cancel' | 'refund' | 'unredeem', body: Record<string, string | undefined>) => Promise<Order>} */
export const takeStep = async (order, step, body) => (await post(`${orderPath(order.voucher_id, order.id)}/${step}`, body)).json();

/** @param {Record<string, string>} query */
export const exportOrders = (query) => readCSV(withQuery('orders', query));

/** @type {(shown: {code: string, voucher_id?: string}) => Promise<CodeCheck>} */
export const checkCode = async (shown) => (await post('redemptions/check', shown)).json();

/** @type {(shown: {code: string, voucher_id: string, reference: string}) => Promise<Order>} */
export const redeemCode = async (shown) => (await post('redemptions', shown)).json();

/** @type {(query: Record<string, string>) => Promise<{items: SettlementItem[]}>} */
export const getSettlement = (query) => read(withQuery('reports/settlement', query));

/** @param {Record<string, string>} query */
export const exportSettlement = (query) => readCSV(withQuery('reports/settlement', query));
