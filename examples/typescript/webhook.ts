import { Webhook } from "standardwebhooks";
import type { Schemas } from "./client.js";

/** The shop's own code. An event may arrive twice, so it must send only one message for a key. */
export type Notify = (buyer: string, message: string, idempotencyKey: string) => Promise<void>;

/** Tells a buyer that they have won an order, or that one has lapsed. If `notify` throws, answer with a 500, and voucherd sends the event again. */
export async function receive(request: Request, secret: string, notify: Notify): Promise<Response> {
  const text = await request.text();
  const headers = Object.fromEntries(request.headers);
  let body: Schemas["WebhookBody"];
  try {
    body = new Webhook(secret).verify(text, headers) as Schemas["WebhookBody"];
  } catch {
    return new Response("the signature is wrong", { status: 401 });
  }

  // The body's type narrows its data: only an OrderLapsed has use_by.
  if (body.type === "OrderLapsed") {
    const { order_id, user_id, use_by } = body.data;
    await notify(user_id, `Your voucher was valid until ${use_by}.`, `lapse-${order_id}`);
  }
  // An order with a ticket was placed for a buyer who waited, and who does not know of it yet.
  if (body.type === "VoucherOrdered" && body.data.ticket) {
    const { order_id, user_id, pay_by } = body.data;
    await notify(user_id, pay_by ? `It is your turn: pay by ${pay_by}.` : "The voucher is yours.", `win-${order_id}`);
  }
  return new Response(null, { status: 204 });
}
