import type { Schemas, Voucherd } from "./client.js";

/** Orders one unit. After an error, call it again with the same cart: that never places a second order. */
export async function order(voucherd: Voucherd, voucher: string, buyer: string, cart: string): Promise<Schemas["Order"] | "sold_out"> {
  const { data, error } = await voucherd.POST("/v1/vouchers/{voucher}/orders", {
    params: { path: { voucher }, header: { "X-User-ID": buyer, "Idempotency-Key": cart } },
  });
  if (data) {
    return data;
  }
  if (error.code === "sold_out") {
    return error.code;
  }
  throw new Error(`${error.code}: ${error.detail}`);
}
