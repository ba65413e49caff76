import createClient from "openapi-fetch";
import type { components, paths } from "./voucherd.js";

export type Schemas = components["schemas"];
export type Voucherd = ReturnType<typeof connect>;

export function connect(baseUrl: string, serviceKey: string) {
  return createClient<paths>({
    baseUrl,
    headers: { Authorization: `Bearer ${serviceKey}` },
    // voucherd takes a list as one parameter with commas.
    querySerializer: { array: { style: "form", explode: false } },
  });
}
