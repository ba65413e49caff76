import type { Schemas, Voucherd } from "./client.js";

/** Yields the feed's pages for ever. Store each page's `next` with its effects, and pass it in after a restart. */
export async function* follow(voucherd: Voucherd, cursor?: string, types?: Schemas["EventType"][]): AsyncGenerator<Schemas["FeedPage"]> {
  for (;;) {
    const { data, error } = await voucherd.GET("/v1/events", { params: { query: { cursor, types, wait: "15s" } } });
    if (!data) {
      throw new Error(`${error.code}: ${error.detail}`);
    }
    yield data;
    cursor = data.next;
  }
}

/** Stops compiling when openapi.yaml gains a type that has no case here. */
export function describe(event: Schemas["Event"]): string {
  switch (event.type) {
    case "VoucherCreated":
      return `${event.terms.title} is on offer`;
    case "VoucherChanged":
      return `${event.terms.title} has changed: ${event.reason ?? "no reason was given"}`;
    case "VoucherOrdered":
      return `${event.user_id} has ${event.ticket ? "won" : "placed"} order ${event.order_id}, to be paid by ${event.pay_by ?? "any time"}`;
    case "OrderPaid":
      return `order ${event.order_id} is paid`;
    case "OrderCancelled":
    case "OrderExpired":
      return `order ${event.order_id} will not be paid`;
    case "OrderRedeemed":
      return `order ${event.order_id} is spent`;
    case "OrderUnredeemed":
      return `order ${event.order_id} can be spent again`;
    case "OrderLapsed":
      return `order ${event.order_id} was not spent by ${event.use_by}`;
    case "OrderRefunded":
      return `order ${event.order_id}, which was ${event.was ?? "paid"}, is refunded`;
    case "VoucherRepaired":
      return `a repair of ${event.voucher_id} has ${event.repair.followed_by} more events`;
    case "OrderRestated":
      return `order ${event.order_id} is ${event.restatement.status} after a repair`;
    case "EntryMade":
      return `${event.user_id} is in the ${event.in_draw ? "draw" : "list"} with ticket ${event.ticket}`;
    case "EntryLeft":
    case "EntryLost":
      return `ticket ${event.ticket} no longer waits`;
    case "DrawClosed":
      return `the draw of ${event.voucher_id} has ${event.draw.entries ?? 0} tickets`;
    case "DrawHeld":
      return `the draw of ${event.voucher_id} has the randomness ${event.draw.randomness}`;
    case "EntryRestated":
      return `ticket ${event.ticket} is ${event.entry.status} after a repair`;
    case "DrawRestated":
      return `the draw of ${event.voucher_id} is ${event.draw.randomness ? "held" : "closed"} after a repair`;
    default:
      event satisfies never;
      throw new Error("this event is of a later release: generate the types again");
  }
}
