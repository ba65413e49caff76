openapi: 3.0.3
info:
  title: voucherd
  version: "1"
  description: |
    Sells limited vouchers in flash sales. A buyer who was told "you got one" has one.

    Order ids are strings, because they do not fit a JavaScript number. Money is in minor units.
    Times in replies are RFC 3339 in UTC. Replies may gain fields.

    Every GET route also takes HEAD. A path that is not listed here is answered as
    `#/components/responses/NotFound`, and a method that a path does not take as
    `#/components/responses/MethodNotAllowed`.

    A POST, PATCH or DELETE takes no query parameters. It refuses one that asks for something else than
    the command does, such as `quantity=3`, and ignores others, such as a cache-buster.

    Webhooks are under `x-webhooks`, since OpenAPI 3.0 has no `webhooks`. Their body is the schema `WebhookBody`.
servers:
  - url: /
    description: The instance that serves this document.
tags:
  - {name: vouchers, description: "What is on sale, and on which terms."}
  - {name: orders, description: "Buying a unit, and the steps that follow."}
  - {name: lists, description: "Waiting for a unit, and the draw that can put those who wait in order."}
  - {name: redemptions, description: Codes at the till.}
  - {name: events, description: Following the log from another program.}
  - {name: reports, description: "Sums from Postgres, which may be moments behind."}
  - {name: operations, description: The health of a deployment.}

paths:
  /v1/vouchers:
    post:
      operationId: createVoucher
      tags: [vouchers]
      summary: Create a voucher
      description: |
        Give an `id` or an `Idempotency-Key` to make a retry safe. The same one with other terms is `voucher_exists`.
        A token with a `shop_id` creates vouchers of that shop only.
        Staff roles: merchant.
      security: [{adminKey: []}, {staffToken: []}]
      parameters:
        - $ref: "#/components/parameters/Actor"
        - name: Idempotency-Key
          in: header
          description: Without an `id`, the id is derived from this key, the caller and the shop.
          schema: {type: string, maxLength: 255}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/NewVoucher"}
      responses:
        "200":
          description: This id was created with these very terms before.
          headers:
            ETag: {$ref: "#/components/headers/ETag"}
            Location: {$ref: "#/components/headers/Location"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Voucher"}
        "201":
          description: The voucher is in the log.
          headers:
            ETag: {$ref: "#/components/headers/ETag"}
            Location: {$ref: "#/components/headers/Location"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Voucher"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}
    get:
      operationId: listVouchers
      tags: [vouchers]
      summary: Search vouchers
      description: |
        The public gets only vouchers whose `visibility` is `public`. The keys get all, and staff other than tills all of their shop.
        Staff roles: all.
      security: [{}, {serviceKey: []}, {adminKey: []}, {staffToken: []}]
      parameters:
        - name: shop_id
          in: query
          description: Only this shop's vouchers.
          schema: {type: string}
        - name: status
          in: query
          description: Only vouchers in one of these statuses.
          explode: false
          schema:
            type: array
            items: {$ref: "#/components/schemas/SaleStatus"}
        - name: q
          in: query
          description: Only vouchers with this text in their id or title, in any case.
          schema: {type: string, maxLength: 255}
        - name: sort
          in: query
          description: By id, or by the time of creation with the newest first.
          schema: {type: string, enum: [id, newest], default: id}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page from Postgres, which may be moments behind.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/VoucherPage"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/vouchers/{voucher}:
    parameters:
      - $ref: "#/components/parameters/Voucher"
    get:
      operationId: getVoucher
      tags: [vouchers]
      summary: Read a voucher live
      description: |
        To the public, to tills and to another shop's staff, a hidden voucher is `voucher_not_found`.
        Staff roles: all.
      security: [{}, {serviceKey: []}, {adminKey: []}, {staffToken: []}]
      responses:
        "200":
          description: The voucher. It may be cached for a second, unless it shows more than the public sees.
          headers:
            ETag: {$ref: "#/components/headers/ETag"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Voucher"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "404": {$ref: "#/components/responses/NotFound"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}
    patch:
      operationId: changeVoucher
      tags: [vouchers]
      summary: Change a running sale
      description: |
        A stock below the units sold is `stock_below_sold`. After the first order, another `pay_value`, `actual_value`,
        `currency` or `pay_within` is `has_orders`. So is resuming a voided sale that still has unpaid orders.
        Adding `draw_at` is `has_orders` after an order and `has_entries` after an entry. Taking it or `waitlist` away while anyone
        waits is `has_entries`, and changing it once it has come `draw_has_come`.
        Staff roles: merchant.
      security: [{adminKey: []}, {staffToken: []}]
      parameters:
        - $ref: "#/components/parameters/Actor"
        - $ref: "#/components/parameters/IfMatch"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/VoucherChange"}
      responses:
        "200":
          description: The change holds on every instance.
          headers:
            ETag: {$ref: "#/components/headers/ETag"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Voucher"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "412": {$ref: "#/components/responses/VersionMismatch"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/vouchers/{voucher}/void:
    parameters:
      - $ref: "#/components/parameters/Voucher"
    post:
      operationId: voidVoucher
      tags: [vouchers]
      summary: Pause a sale and cancel its unpaid orders
      description: |
        From the answer on, no order can be placed or paid. Paid orders stay as they are. A repeat changes nothing, and
        a change to `paused: false` ends the void, once no unpaid order is left.
        Staff roles: merchant.
      security: [{adminKey: []}, {staffToken: []}]
      parameters:
        - $ref: "#/components/parameters/Actor"
        - $ref: "#/components/parameters/IfMatch"
      requestBody:
        required: false
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Void"}
      responses:
        "200":
          description: No unpaid order is left.
          headers:
            ETag: {$ref: "#/components/headers/ETag"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Voucher"}
        "202":
          description: The void is in the log, and orders are still being cancelled. `stock_breakdown.unpaid` counts them.
          headers:
            ETag: {$ref: "#/components/headers/ETag"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Voucher"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "412": {$ref: "#/components/responses/VersionMismatch"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/vouchers/{voucher}/events:
    parameters:
      - $ref: "#/components/parameters/Voucher"
    get:
      operationId: listVoucherEvents
      tags: [vouchers]
      summary: Read a voucher's history from the log
      description: |
        Staff roles: viewer, support, merchant.
      security: [{adminKey: []}, {staffToken: []}]
      parameters:
        - name: after
          in: query
          description: Begin after this version.
          schema: {type: integer, format: int64, minimum: 0}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page of events, by version.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/EventPage"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/vouchers/{voucher}/changes:
    parameters:
      - $ref: "#/components/parameters/Voucher"
    get:
      operationId: listVoucherChanges
      tags: [vouchers]
      summary: Read who changed a voucher's terms, and why
      description: |
        The voucher's events that have `terms`: its creation, its changes and its repairs. They are picked out of
        the whole history, 20,000 events or 20 changes at a time, so a page may be empty and still have a `next`.
        Staff roles: viewer, support, merchant.
      security: [{adminKey: []}, {staffToken: []}]
      parameters:
        - name: after
          in: query
          description: Begin after this version.
          schema: {type: integer, format: int64, minimum: 0}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page of events, by version.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/EventPage"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/vouchers/{voucher}/sales:
    parameters:
      - $ref: "#/components/parameters/Voucher"
    get:
      operationId: listVoucherSales
      tags: [reports]
      summary: Count a voucher's sales over time
      description: |
        The oldest step comes first, and one in which nothing happened is left out.
        Staff roles: viewer, support, merchant.
      security: [{serviceKey: []}, {adminKey: []}, {staffToken: []}]
      parameters:
        - name: step
          in: query
          description: The time that one item spans, a minute if not given.
          schema: {$ref: "#/components/schemas/SalesStep"}
        - $ref: "#/components/parameters/Timezone"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page from Postgres, which may be moments behind.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/SalesPage"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/vouchers/{voucher}/status:
    parameters:
      - $ref: "#/components/parameters/Voucher"
    get:
      operationId: getVoucherStatus
      tags: [operations]
      summary: Compare a voucher in the three stores
      description: |
        Staff roles: viewer, support, merchant, each without a `shop_id`.
      security: [{adminKey: []}, {staffToken: []}]
      responses:
        "200":
          description: The comparison.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/VoucherStatus"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/vouchers/{voucher}/orders:
    parameters:
      - $ref: "#/components/parameters/Voucher"
    post:
      operationId: placeOrder
      tags: [orders]
      summary: Order one unit
      description: |
        Takes no body. Refusals are checked in this order: `rate_limited`, `already_ordered`, `voucher_not_found` for a hidden voucher,
        `paused`, `draw_only`, `not_eligible`, `not_started`, `ended`, `sold_out`. While anyone waits, the free units are theirs,
        and the answer is `sold_out`. The order of a free voucher is `paid` at once.
      security: [{buyerToken: []}, {serviceKey: []}, {adminKey: []}]
      parameters:
        - $ref: "#/components/parameters/Actor"
        - $ref: "#/components/parameters/Buyer"
        - name: Idempotency-Key
          in: header
          description: Makes a retry safe. It holds for good, for this buyer and voucher.
          schema: {type: string, maxLength: 255}
      responses:
        "201":
          description: The order is in the log. A repeated Idempotency-Key gets that order as it is now.
          headers:
            Location: {$ref: "#/components/headers/Location"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Order"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/vouchers/{voucher}/orders/{order}:
    parameters:
      - $ref: "#/components/parameters/Voucher"
      - $ref: "#/components/parameters/Order"
    get:
      operationId: getLiveOrder
      tags: [orders]
      summary: Read an order live
      description: |
        Works at once, and with Postgres down. Another buyer's or shop's order is `order_not_found`.
        Staff roles: viewer, support, merchant.
      security: [{buyerToken: []}, {serviceKey: []}, {adminKey: []}, {staffToken: []}]
      responses:
        "200":
          description: The order.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Order"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/vouchers/{voucher}/orders/{order}/events:
    parameters:
      - $ref: "#/components/parameters/Voucher"
      - $ref: "#/components/parameters/Order"
    get:
      operationId: listOrderEvents
      tags: [orders]
      summary: Read an order's history from the log
      description: |
        Staff roles: viewer, support, merchant.
      security: [{serviceKey: []}, {adminKey: []}, {staffToken: []}]
      responses:
        "200":
          description: All of the order's events.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/EventPage"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/vouchers/{voucher}/orders/{order}/pay:
    parameters:
      - $ref: "#/components/parameters/Voucher"
      - $ref: "#/components/parameters/Order"
    post:
      operationId: payOrder
      tags: [orders]
      summary: Record the payment of an unpaid order
      description: |
        Paying a paid order changes nothing. From `pay_by` or `use_by` on an unpaid order is `wrong_status` with `expired`, and in a voided
        sale with `cancelled`. A redeemed, lapsed or refunded order is `wrong_status`, unless the payment's reference is repeated.
      security: [{serviceKey: []}, {adminKey: []}]
      parameters:
        - $ref: "#/components/parameters/Actor"
      requestBody:
        required: false
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Step"}
      responses:
        "200":
          description: The order after the step.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Order"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/vouchers/{voucher}/orders/{order}/cancel:
    parameters:
      - $ref: "#/components/parameters/Voucher"
      - $ref: "#/components/parameters/Order"
    post:
      operationId: cancelOrder
      tags: [orders]
      summary: Cancel an unpaid order
      description: |
        Returns the unit and the buyer's slot. A repeat changes nothing.
        Staff roles: support.
      security: [{buyerToken: []}, {serviceKey: []}, {adminKey: []}, {staffToken: []}]
      parameters:
        - $ref: "#/components/parameters/Actor"
      requestBody:
        required: false
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Step"}
      responses:
        "200":
          description: The order after the step.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Order"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/vouchers/{voucher}/orders/{order}/redeem:
    parameters:
      - $ref: "#/components/parameters/Voucher"
      - $ref: "#/components/parameters/Order"
    post:
      operationId: redeemOrder
      tags: [orders]
      summary: Spend a paid order by its id
      description: |
        A second redemption is `wrong_status`, unless it repeats the first one's reference. Before `use_from` it is
        `not_valid_yet`, and from the order's `use_by` on `wrong_status` with `lapsed`. A reference that has been undone is `redemption_undone`.
      security: [{serviceKey: []}, {adminKey: []}]
      parameters:
        - $ref: "#/components/parameters/Actor"
      requestBody:
        required: false
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Step"}
      responses:
        "200":
          description: The order after the step.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Order"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/vouchers/{voucher}/orders/{order}/unredeem:
    parameters:
      - $ref: "#/components/parameters/Voucher"
      - $ref: "#/components/parameters/Order"
    post:
      operationId: unredeemOrder
      tags: [redemptions]
      summary: Undo a redemption
      description: |
        The order is `paid` again. A repeat changes nothing, so it never undoes a later redemption. A reference that names
        no redemption is `wrong_status`, and an order's 51st undo is `too_many_undos`.
        Staff roles: support, merchant, and a till for its own redemption within 15 minutes.
      security: [{serviceKey: []}, {adminKey: []}, {staffToken: []}]
      parameters:
        - $ref: "#/components/parameters/Actor"
      requestBody:
        required: false
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Undo"}
      responses:
        "200":
          description: The order as it is now.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Order"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/vouchers/{voucher}/orders/{order}/refund:
    parameters:
      - $ref: "#/components/parameters/Voucher"
      - $ref: "#/components/parameters/Order"
    post:
      operationId: refundOrder
      tags: [orders]
      summary: Refund a paid or lapsed order
      description: |
        Returns the unit and the buyer's slot. A repeat changes nothing.
        Staff roles: support.
      security: [{serviceKey: []}, {adminKey: []}, {staffToken: []}]
      parameters:
        - $ref: "#/components/parameters/Actor"
      requestBody:
        required: false
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Refund"}
      responses:
        "200":
          description: The order after the step.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Order"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/orders:
    get:
      operationId: listOrders
      tags: [orders]
      summary: Search orders, newest first
      description: |
        A buyer gets only their own, and the staff of a shop only that shop's.
        Staff roles: viewer, support, merchant.
      security: [{buyerToken: []}, {serviceKey: []}, {adminKey: []}, {staffToken: []}]
      parameters:
        - name: user_id
          in: query
          description: Only this buyer's orders.
          schema: {$ref: "#/components/schemas/UserID"}
        - $ref: "#/components/parameters/OfVoucher"
        - $ref: "#/components/parameters/InStatus"
        - $ref: "#/components/parameters/OfShop"
        - $ref: "#/components/parameters/PaymentReference"
        - $ref: "#/components/parameters/UpdatedSince"
        - $ref: "#/components/parameters/Expand"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page from Postgres, which may be moments behind. As CSV, every match unless `limit` is given.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/OrderPage"}
            text/csv:
              schema: {type: string}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/orders/{order}:
    parameters:
      - $ref: "#/components/parameters/Order"
    get:
      operationId: findOrder
      tags: [orders]
      summary: Find an order by its id alone
      description: |
        Staff roles: viewer, support, merchant.
      security: [{buyerToken: []}, {serviceKey: []}, {adminKey: []}, {staffToken: []}]
      responses:
        "200":
          description: The order from Postgres, which may be moments behind.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Order"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/users/{user}/orders:
    parameters:
      - name: user
        in: path
        required: true
        schema: {$ref: "#/components/schemas/UserID"}
    get:
      operationId: listUserOrders
      tags: [orders]
      summary: List one buyer's orders, newest first
      description: |
        A buyer may name only themselves. The staff of a shop get only that shop's orders.
        Staff roles: viewer, support, merchant.
      security: [{buyerToken: []}, {serviceKey: []}, {adminKey: []}, {staffToken: []}]
      parameters:
        - $ref: "#/components/parameters/OfVoucher"
        - $ref: "#/components/parameters/InStatus"
        - $ref: "#/components/parameters/OfShop"
        - $ref: "#/components/parameters/PaymentReference"
        - $ref: "#/components/parameters/UpdatedSince"
        - $ref: "#/components/parameters/Expand"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page from Postgres, which may be moments behind. As CSV, every match unless `limit` is given.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/OrderPage"}
            text/csv:
              schema: {type: string}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/vouchers/{voucher}/entry:
    parameters:
      - $ref: "#/components/parameters/Voucher"
      - $ref: "#/components/parameters/Buyer"
    post:
      operationId: enterList
      tags: [lists]
      summary: Enter a voucher's waiting list or draw
      description: |
        Takes no body, and is safe to repeat. Refusals are checked in this order: `rate_limited`, `offer_passed`, `voucher_not_found`
        for a hidden voucher, `no_waitlist`, `already_ordered`, `not_eligible`, `paused`, `not_started`, `ended`.
        A buyer who has left goes to the end of the list, but before a draw keeps their ticket.
      security: [{buyerToken: []}, {serviceKey: []}, {adminKey: []}]
      parameters:
        - $ref: "#/components/parameters/Actor"
      responses:
        "200":
          description: The buyer waits already, or has won and either has yet to pay or is at the voucher's limit.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Entry"}
        "201":
          description: The entry is in the log.
          headers:
            Location: {$ref: "#/components/headers/Location"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Entry"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}
    get:
      operationId: getEntry
      tags: [lists]
      summary: Read a buyer's entry live
      description: A buyer who has never entered gets `entry_not_found`, or `no_waitlist` if the voucher has no list.
      security: [{buyerToken: []}, {serviceKey: []}, {adminKey: []}]
      responses:
        "200":
          description: The buyer's latest entry. It is never cached.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Entry"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}
    delete:
      operationId: leaveList
      tags: [lists]
      summary: Leave the list
      description: A repeat changes nothing. An entry that has won is `wrong_status`, with the `order_id` to cancel instead.
      security: [{buyerToken: []}, {serviceKey: []}, {adminKey: []}]
      parameters:
        - $ref: "#/components/parameters/Actor"
      responses:
        "200":
          description: The entry no longer waits.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Entry"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/vouchers/{voucher}/draw:
    parameters:
      - $ref: "#/components/parameters/Voucher"
    get:
      operationId: getDraw
      tags: [lists]
      summary: Read a draw live
      description: |
        A voucher without `draw_at` is `draw_not_found`. To those who cannot see a hidden voucher, it is `voucher_not_found`.
        Staff roles: all.
      security: [{}, {serviceKey: []}, {adminKey: []}, {staffToken: []}]
      responses:
        "200":
          description: The draw. It may be cached for a second, unless the voucher is hidden.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Draw"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "404": {$ref: "#/components/responses/NotFound"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/vouchers/{voucher}/draw/tickets:
    parameters:
      - $ref: "#/components/parameters/Voucher"
    get:
      operationId: listTickets
      tags: [lists]
      summary: List the tickets in a draw, sorted as text
      description: |
        Those who entered from `draw_at` on are not among them. Once the draw is closed, the answer is `unavailable` until
        Postgres has all its tickets.
        Staff roles: all.
      security: [{}, {serviceKey: []}, {adminKey: []}, {staffToken: []}]
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page from Postgres, whose statuses may be moments behind.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/TicketPage"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "404": {$ref: "#/components/responses/NotFound"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/redemptions/check:
    post:
      operationId: checkCode
      tags: [redemptions]
      summary: See what a code is for, and whether it can be redeemed
      description: |
        Changes and reserves nothing. Another shop's code is `code_not_found`.
        Staff roles: till, merchant.
      security: [{serviceKey: []}, {adminKey: []}, {staffToken: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/CodeCheck"}
      responses:
        "200":
          description: The order that has the code, live.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/CheckedOrder"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/redemptions:
    post:
      operationId: redeemCode
      tags: [redemptions]
      summary: Spend a paid order by its code
      description: |
        Answers as the redemption by id does. Only the same `reference` from the same caller is a retry; the keys count as
        one caller. Another shop's code is `code_not_found`.
        Staff roles: till, merchant.
      security: [{serviceKey: []}, {adminKey: []}, {staffToken: []}]
      parameters:
        - $ref: "#/components/parameters/Actor"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Redemption"}
      responses:
        "200":
          description: The redemption is in the log.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Order"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/events:
    get:
      operationId: readFeed
      tags: [events]
      summary: Follow the events of all vouchers
      description: |
        The events come as they are stored, in the log's order. Without `cursor` and `since`, the feed begins at the log's start.
      security: [{serviceKey: []}, {adminKey: []}]
      parameters:
        - name: cursor
          in: query
          description: The `next` of the page before. It replaces `since`.
          schema: {type: string}
        - name: since
          in: query
          description: Begin at this time.
          schema: {$ref: "#/components/schemas/Time"}
        - name: types
          in: query
          description: Only events of these types.
          explode: false
          schema:
            type: array
            items: {$ref: "#/components/schemas/EventType"}
        - name: wait
          in: query
          description: How long to hold an empty answer for an event to come, up to `15s`.
          schema: {type: string, example: 10s}
        - $ref: "#/components/parameters/Limit"
      responses:
        "200":
          description: One page. It may be short or empty though more follows.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/FeedPage"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "410": {$ref: "#/components/responses/CursorExpired"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/reports/settlement:
    get:
      operationId: getSettlement
      tags: [reports]
      summary: Sum payments, refunds and redemptions by day, shop and currency
      description: |
        A report spans at most 366 days. The staff of a shop get only that shop's figures.
        Staff roles: viewer, support, merchant.
      security: [{serviceKey: []}, {adminKey: []}, {staffToken: []}]
      parameters:
        - name: shop_id
          in: query
          description: Only this shop's figures.
          schema: {type: string}
        - name: from
          in: query
          description: The first day, by default 30 days before `to`.
          schema: {$ref: "#/components/schemas/Day"}
        - name: to
          in: query
          description: The last day, which is included. By default today.
          schema: {$ref: "#/components/schemas/Day"}
        - $ref: "#/components/parameters/Timezone"
      responses:
        "200":
          description: The report from Postgres, which may be moments behind.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Settlement"}
            text/csv:
              schema: {type: string}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/time:
    get:
      operationId: getTime
      tags: [vouchers]
      summary: Read the clock, for a countdown
      security: []
      responses:
        "200":
          description: The instance's clock. It is never cached.
          content:
            application/json:
              schema:
                type: object
                required: [server_time]
                properties:
                  server_time: {$ref: "#/components/schemas/Time"}
        "500": {$ref: "#/components/responses/Internal"}

  /v1/caller:
    get:
      operationId: getCaller
      tags: [operations]
      summary: Learn whose a key or staff token is, and what it may do
      description: |
        It asks no store, so it answers during an outage.
        Staff roles: viewer, till, support, merchant.
      security: [{serviceKey: []}, {adminKey: []}, {staffToken: []}]
      responses:
        "200":
          description: The caller.
          content:
            application/json:
              schema:
                type: object
                required: [role, actor, shop_id, may]
                properties:
                  role:
                    type: string
                    enum: [operator, backend, viewer, till, support, merchant]
                  actor: {type: string, description: How this caller's events name it., example: "till:till-3"}
                  shop_id: {type: string, nullable: true, description: "The one shop that it is confined to, or null."}
                  may:
                    type: array
                    description: |
                      Any of `cancel`, `edit_vouchers`, `monitor`, `read_history`, `read_orders`, `read_reports`,
                      `redeem_codes`, `refund` and `undo`. Ignore a word that you do not know.
                    items: {type: string}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "500": {$ref: "#/components/responses/Internal"}

  /v1/status:
    get:
      operationId: getStatus
      tags: [operations]
      summary: See how the stores are doing
      description: |
        Staff roles: viewer, support, merchant, each without a `shop_id`.
      security: [{adminKey: []}, {staffToken: []}]
      responses:
        "200":
          description: The state of the deployment.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Status"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /healthz:
    get:
      operationId: getHealth
      tags: [operations]
      summary: Is the process alive?
      security: []
      responses:
        "200":
          description: It is.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Probe"}
        "500": {$ref: "#/components/responses/Internal"}

  /readyz:
    get:
      operationId: getReadiness
      tags: [operations]
      summary: Can this instance sell?
      security: []
      responses:
        "200":
          description: The gate and the log answer. Postgres does not count.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Probe"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /metrics:
    get:
      operationId: getMetrics
      tags: [operations]
      summary: Prometheus metrics
      description: |
        Staff roles: viewer, support, merchant, each without a `shop_id`.
      security: [{adminKey: []}, {staffToken: []}]
      responses:
        "200":
          description: This instance's metrics.
          content:
            text/plain:
              schema: {type: string}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /openapi.yaml:
    get:
      operationId: getOpenAPI
      tags: [operations]
      summary: This document
      security: []
      responses:
        "200":
          description: This document.
          content:
            application/yaml:
              schema: {type: object}
        "500": {$ref: "#/components/responses/Internal"}

x-webhooks:
  event:
    post:
      operationId: receiveEvent
      tags: [events]
      summary: Receive an event
      description: |
        voucherd sends this to each `--webhook-url`, by the Standard Webhooks specification. Check the signature before you
        read the body. An event arrives at least once. `OrderRestated`, `EntryRestated` and `DrawRestated` are sent only if
        `--webhook-types` names them.
      security: []
      parameters:
        - name: webhook-id
          in: header
          required: true
          description: The same for an event for good, so it tells a repeat.
          schema: {type: string}
        - name: webhook-timestamp
          in: header
          required: true
          description: The time of this attempt, in seconds since 1970.
          schema: {type: string, pattern: "^[0-9]+$"}
        - name: webhook-signature
          in: header
          required: true
          description: "`v1,` and the HMAC-SHA256 of `ID.TIMESTAMP.BODY` in base64. Spaces separate several signatures."
          schema: {type: string}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/WebhookBody"}
      responses:
        "2XX":
          description: The event is accepted.
        "410":
          description: The endpoint is disabled.
        default:
          description: The event is sent again later. A redirect is not followed.
          headers:
            Retry-After:
              description: How long voucherd is to wait before that.
              schema: {type: string}

components:
  securitySchemes:
    buyerToken:
      type: http
      scheme: bearer
      bearerFormat: JWT
      description: The shop's JWT. `sub` is the user id, and `exp` is required. `groups`, or the claim that `--groups-claim` names, has the buyer's groups.
    serviceKey:
      type: http
      scheme: bearer
      description: The key of the shop's backend.
    adminKey:
      type: http
      scheme: bearer
      description: The operator's key.
    staffToken:
      type: http
      scheme: bearer
      bearerFormat: JWT
      description: |
        HS256 with the staff secret. It has `sub`, `exp`, and a `role`: viewer, till, support or merchant. Each operation
        names the roles that may use it. A `shop_id` confines the token to that shop's vouchers, orders and codes.

  parameters:
    Voucher:
      name: voucher
      in: path
      required: true
      schema: {$ref: "#/components/schemas/VoucherID"}
    Order:
      name: order
      in: path
      required: true
      schema: {$ref: "#/components/schemas/ID"}
    Actor:
      name: X-Actor
      in: header
      description: With a key, who is acting. `agent-7` gives the event the actor `backend:agent-7` or `operator:agent-7`. With a token it is `forbidden`.
      schema: {type: string, maxLength: 128}
    Buyer:
      name: X-User-ID
      in: header
      description: The buyer. Required with a key; with a token it may only repeat `sub`.
      schema: {$ref: "#/components/schemas/UserID"}
    IfMatch:
      name: If-Match
      in: header
      description: Change only these terms. The value is the ETag of a voucher's reply, with or without a proxy's suffix such as `-gzip`.
      schema: {type: string}
    OfVoucher:
      name: voucher_id
      in: query
      description: Only this voucher's orders.
      schema: {$ref: "#/components/schemas/VoucherID"}
    InStatus:
      name: status
      in: query
      description: Only orders in one of these statuses.
      explode: false
      schema:
        type: array
        items: {$ref: "#/components/schemas/OrderStatus"}
    OfShop:
      name: shop_id
      in: query
      description: Only this shop's orders.
      schema: {type: string}
    PaymentReference:
      name: payment_reference
      in: query
      description: Only orders that were paid under this reference.
      schema: {type: string, maxLength: 255}
    UpdatedSince:
      name: updated_since
      in: query
      description: Only orders whose `updated_at` is this time or later.
      schema: {$ref: "#/components/schemas/Time"}
    Expand:
      name: expand
      in: query
      description: Adds `voucher` to each order. Not for CSV.
      schema: {type: string, enum: [voucher]}
    Timezone:
      name: timezone
      in: query
      description: Where days begin, as an IANA name or an offset such as `+05:30`. By default the server's `--timezone`, or else UTC.
      schema: {type: string, example: Asia/Kolkata}
    Limit:
      name: limit
      in: query
      description: The most items of a page, 100 if not given. A page may have fewer and still a `next`.
      schema: {type: integer, minimum: 1, maximum: 1000}
    Cursor:
      name: cursor
      in: query
      description: The `next` of the page before.
      schema: {type: string}

  headers:
    ETag:
      required: true
      description: Names the terms. Orders do not change it.
      schema: {type: string}
    Location:
      required: true
      description: The path at which it can be read at once.
      schema: {type: string}
    Retry-After:
      required: true
      description: Seconds to wait before trying again.
      schema: {type: integer, minimum: 1}

  responses:
    Invalid:
      description: The request breaks a rule, and nothing was stored. `detail` names the field.
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties:
                  code: {enum: [invalid_request]}
    Unauthenticated:
      description: The key or token is missing or refused.
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties:
                  code: {enum: [unauthenticated]}
    Forbidden:
      description: This caller may not do that. `not_eligible` is for a buyer whose token does not name the voucher's group.
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties:
                  code: {enum: [forbidden, not_eligible]}
    NotFound:
      description: There is no such voucher, order, code, entry, draw or route, or none that this caller may see.
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties:
                  code: {enum: [voucher_not_found, order_not_found, code_not_found, entry_not_found, draw_not_found, not_found]}
    MethodNotAllowed:
      description: The route does not take this method. The header `Allow` lists those that it takes.
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties:
                  code: {enum: [method_not_allowed]}
    Conflict:
      description: The state of the sale refuses the command. `already_ordered` comes with `order_id`, and the refusal of a step also with `order_status`.
      headers:
        Retry-After:
          description: With `not_started`, the seconds until the sale begins.
          schema: {type: integer, minimum: 1}
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties:
                  code:
                    enum: [already_ordered, paused, not_started, ended, sold_out, voucher_exists, stock_below_sold, has_orders,
                      wrong_status, not_valid_yet, other_payment, redemption_undone, too_many_undos,
                      no_waitlist, offer_passed, draw_only, draw_has_come, has_entries]
    CursorExpired:
      description: The cursor is of another log, as after a restore. Ask again with a `since` a little before your last event, and skip the versions that you have handled.
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties:
                  code: {enum: [cursor_expired]}
    VersionMismatch:
      description: The terms have changed since the ETag in `If-Match` was read.
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties:
                  code: {enum: [version_mismatch]}
    TooLarge:
      description: The body is over 64 KiB.
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties:
                  code: {enum: [too_large]}
    RateLimited:
      description: This buyer has sent too many orders or entries for this voucher.
      headers:
        Retry-After: {$ref: "#/components/headers/Retry-After"}
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties:
                  code: {enum: [rate_limited]}
    Internal:
      description: A fault in voucherd, logged under `request_id`.
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties:
                  code: {enum: [internal]}
    Unavailable:
      description: After `unavailable` the command may still take effect, so retry with the same Idempotency-Key or reference. `halted` needs an operator.
      headers:
        Retry-After: {$ref: "#/components/headers/Retry-After"}
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties:
                  code: {enum: [unavailable, halted]}

  schemas:
    ID:
      type: string
      pattern: "^[0-9]{1,19}$"
      example: "675123456789012345"
    VoucherID:
      type: string
      pattern: "^[A-Za-z0-9_-]{1,64}$"
      example: xmas
    UserID:
      type: string
      minLength: 1
      maxLength: 128
      description: Opaque. Up to 128 bytes of UTF-8 without control characters.
    Time: {type: string, format: date-time}
    Day: {type: string, format: date, example: "2026-12-01"}
    OptionalTime: {type: string, format: date-time, nullable: true}
    Money:
      type: integer
      format: int64
      minimum: 0
      maximum: 9007199254740991
      description: Minor units, such as cents.
    Count:
      type: integer
      format: int64
      minimum: 0
      maximum: 1000000000000
      nullable: true
      description: Null where there is no bound.
    Kind:
      type: string
      enum: [flash, ordinary]
    OrderStatus:
      type: string
      enum: [unpaid, paid, redeemed, cancelled, expired, refunded, lapsed]
    SaleStatus:
      type: string
      enum: [scheduled, open, paused, sold_out, ended, hidden]
    Visibility:
      type: string
      enum: [public, unlisted, hidden]
      description: An unlisted voucher is left out of the public list. A hidden one does not exist for the public and is not on sale, while its orders work as before.
    Codes:
      type: string
      enum: [none, generated]
      description: With `generated`, each order gets a code when it is paid.
    Payment:
      type: string
      enum: [required, none]
      description: With `none` the voucher is free, and an order is paid as it is placed.
    Group:
      type: string
      nullable: true
      maxLength: 255
      description: Only buyers whose token names this group may order or enter. A key is trusted to have checked.
    Ticket:
      type: string
      description: Names an entry in public, and says nothing about its buyer.
      example: 3f9a0c51d27be6480a1c
    EntryStatus:
      type: string
      enum: [waiting, won, left, lost]
    Digest:
      type: string
      pattern: "^[0-9a-f]{64}$"
      description: The SHA-256 of a draw's tickets, sorted as text and joined by line feeds.
    Randomness:
      type: string
      pattern: "^[0-9a-f]{64}$"
      description: Tickets are ranked by the SHA-256 of the text `RANDOMNESS:TICKET`, lowest first.
    Metadata:
      type: object
      nullable: true
      additionalProperties: {type: string}
      description: The shop's own strings, up to 4 KiB as compact JSON. A change replaces them all. The public, buyers, tills and other shops do not see them.
    Code:
      type: string
      pattern: "^[0-9A-HJKMNP-TV-Z]{4}(-[0-9A-HJKMNP-TV-Z]{4}){3}$"
      description: What the buyer shows at a till. Only the buyer and the keys see it.
      example: 7K3Q-9XWD-1M0B-TZ4H
    TypedCode:
      type: string
      minLength: 16
      description: A code in any case, with or without dashes and white space, also in full-width letters, and with O for 0 and I or L for 1.
      example: 7k3q 9xwd 1m0b tz4h
    Actor:
      type: string
      description: "`buyer`, `backend`, `operator` or `system`; a key's with `:` and the name from X-Actor; or a staff token's `ROLE:SUB`."
      example: "till:till-3"
    Next:
      type: string
      nullable: true
      description: The `cursor` of the next page, or null on the last.

    NewVoucher:
      type: object
      additionalProperties: false
      required: [title]
      properties:
        id: {$ref: "#/components/schemas/VoucherID"}
        kind: {$ref: "#/components/schemas/Kind"}
        shop_id: {type: string, maxLength: 128}
        title: {type: string, minLength: 1, maxLength: 500}
        subtitle: {type: string, maxLength: 2000}
        rules: {type: string, maxLength: 20000}
        pay_value: {$ref: "#/components/schemas/Money"}
        actual_value: {$ref: "#/components/schemas/Money"}
        currency: {type: string, pattern: "^([A-Z]{3})?$"}
        stock:
          type: integer
          format: int64
          minimum: 0
          maximum: 1000000000000
          description: Required for the default kind `flash`, and refused for `ordinary`.
        per_user_limit:
          type: integer
          format: int64
          minimum: 1
          maximum: 1000000000000
          description: By default 1 for `flash`, and none for `ordinary`.
        begins_at: {$ref: "#/components/schemas/OptionalTime"}
        ends_at: {$ref: "#/components/schemas/OptionalTime"}
        pay_within:
          type: string
          nullable: true
          description: From `1s` to `366d`. Without it no order expires.
        paused: {type: boolean}
        metadata: {$ref: "#/components/schemas/Metadata"}
        visibility: {$ref: "#/components/schemas/Visibility"}
        codes: {$ref: "#/components/schemas/Codes"}
        payment: {$ref: "#/components/schemas/Payment"}
        use_from: {$ref: "#/components/schemas/OptionalTime"}
        use_by:
          type: string
          format: date-time
          nullable: true
          description: From then on paid orders lapse and nothing is sold. It must lie in the future, and after `use_from` and `begins_at`.
        valid_for:
          type: string
          nullable: true
          description: From `1s` to `3660d`. An order lapses so long after its payment, or at `use_by` if that is earlier.
        group: {$ref: "#/components/schemas/Group"}
        waitlist:
          type: boolean
          description: Lets buyers wait for a unit. It needs a stock, and `pay_within` or the payment `none`.
        draw_at:
          type: string
          format: date-time
          nullable: true
          description: Those who enter before then are put in order by a draw. It implies `waitlist`, and must lie in the future, after `begins_at`, and before `ends_at` and `use_by`.
      example:
        id: xmas
        shop_id: "1"
        title: 100 for 80
        pay_value: 8000
        actual_value: 10000
        currency: CNY
        stock: 100
        begins_at: "2026-12-25T10:00:00+08:00"
        pay_within: 15m
    VoucherChange:
      type: object
      additionalProperties: false
      description: A field that is left out stays. Null empties a text or the metadata, and removes a time or a span.
      properties:
        title: {type: string, minLength: 1, maxLength: 500}
        subtitle: {type: string, maxLength: 2000, nullable: true}
        rules: {type: string, maxLength: 20000, nullable: true}
        stock: {type: integer, format: int64, minimum: 0, maximum: 1000000000000, description: The new total.}
        begins_at: {$ref: "#/components/schemas/OptionalTime"}
        ends_at: {$ref: "#/components/schemas/OptionalTime"}
        paused: {type: boolean}
        metadata: {$ref: "#/components/schemas/Metadata"}
        visibility: {$ref: "#/components/schemas/Visibility"}
        use_by: {type: string, format: date-time, nullable: true, description: "It can be moved later or removed, and cannot be added."}
        pay_value: {$ref: "#/components/schemas/Money"}
        actual_value: {$ref: "#/components/schemas/Money"}
        currency: {type: string, pattern: "^([A-Z]{3})?$", nullable: true}
        pay_within: {type: string, nullable: true}
        group: {$ref: "#/components/schemas/Group"}
        waitlist: {type: boolean, description: It cannot be turned off while anyone waits.}
        draw_at: {type: string, format: date-time, nullable: true, description: "It can be moved until it has come, and cannot be added after an order or an entry."}
        reason: {$ref: "#/components/schemas/Reason"}
    Reason: {type: string, maxLength: 500, description: Goes into the event.}
    Void:
      type: object
      additionalProperties: false
      properties:
        reason: {$ref: "#/components/schemas/Reason"}
    Step:
      type: object
      additionalProperties: false
      properties:
        reference:
          type: string
          maxLength: 255
          description: The shop's name for this step, such as a payment id. It makes a retry safe.
    Refund:
      type: object
      additionalProperties: false
      properties:
        reference: {type: string, maxLength: 255, description: The shop's name for this refund.}
        payment_reference: {type: string, maxLength: 255, description: "If the order was paid under another, the refund is `other_payment`."}
    Undo:
      type: object
      additionalProperties: false
      properties:
        reference: {type: string, maxLength: 255, description: That of the redemption to undo. Leave it out for one that had none.}
        reason: {$ref: "#/components/schemas/Reason"}
    CodeCheck:
      type: object
      additionalProperties: false
      required: [code]
      properties:
        code: {$ref: "#/components/schemas/TypedCode"}
        voucher_id: {$ref: "#/components/schemas/VoucherOfCode"}
    Redemption:
      type: object
      additionalProperties: false
      required: [code, reference]
      properties:
        code: {$ref: "#/components/schemas/TypedCode"}
        reference: {type: string, minLength: 1, maxLength: 255, description: "New for each sale, such as the receipt's number. It tells a retry from a second use."}
        voucher_id: {$ref: "#/components/schemas/VoucherOfCode"}
    VoucherOfCode:
      description: With it, the code is looked for in this voucher alone, which works while Postgres is down.
      allOf:
        - $ref: "#/components/schemas/VoucherID"

    Terms:
      type: object
      description: An event leaves out those from `metadata` on that have their default.
      required: [kind, shop_id, title, subtitle, rules, pay_value, actual_value, currency, stock, per_user_limit, begins_at, ends_at, pay_within, paused]
      properties:
        kind: {$ref: "#/components/schemas/Kind"}
        shop_id: {type: string}
        title: {type: string}
        subtitle: {type: string}
        rules: {type: string}
        pay_value: {$ref: "#/components/schemas/Money"}
        actual_value: {$ref: "#/components/schemas/Money"}
        currency: {type: string}
        stock: {$ref: "#/components/schemas/Count"}
        per_user_limit: {$ref: "#/components/schemas/Count"}
        begins_at: {$ref: "#/components/schemas/OptionalTime"}
        ends_at: {$ref: "#/components/schemas/OptionalTime"}
        pay_within: {type: string, nullable: true, example: 15m}
        paused: {type: boolean}
        metadata: {$ref: "#/components/schemas/Metadata"}
        visibility: {$ref: "#/components/schemas/Visibility"}
        codes: {$ref: "#/components/schemas/Codes"}
        payment: {$ref: "#/components/schemas/Payment"}
        use_from: {$ref: "#/components/schemas/OptionalTime"}
        use_by: {$ref: "#/components/schemas/OptionalTime"}
        valid_for: {type: string, nullable: true, example: 720h}
        voided_by: {type: string, description: "The actor who has voided the sale, until it is resumed. Shown to those who see `metadata`."}
        group: {$ref: "#/components/schemas/Group"}
        waitlist: {type: boolean}
        draw_at: {$ref: "#/components/schemas/OptionalTime"}
        beacon: {$ref: "#/components/schemas/Beacon"}
    Beacon:
      type: object
      description: The drand chain of a draw, fixed when `draw_at` is first set. Only events have it, and not those of a local draw.
      required: [chain, public_key, genesis_time, period]
      properties:
        chain: {type: string, description: The chain's hash.}
        public_key: {type: string}
        genesis_time: {type: integer, format: int64, minimum: 0, description: "When round 1 was due, in seconds since 1970."}
        period: {type: integer, format: int64, minimum: 1, description: The seconds between two rounds.}
    Voucher:
      allOf:
        - $ref: "#/components/schemas/Terms"
        - type: object
          required: [id, visibility, codes, payment, use_from, use_by, valid_for, group, waitlist, draw_at, waiting, remaining, version, status,
            stock_breakdown, server_time]
          properties:
            id: {$ref: "#/components/schemas/VoucherID"}
            waiting: {type: integer, format: int64, minimum: 0, description: The entries that wait. It is 0 from the sale's end on.}
            remaining: {$ref: "#/components/schemas/Count"}
            version: {type: integer, format: int64, minimum: 1, description: The number of its events.}
            status: {$ref: "#/components/schemas/SaleStatus"}
            stock_breakdown:
              type: object
              required: [available, unpaid, paid, redeemed, lapsed]
              properties:
                available: {$ref: "#/components/schemas/Count"}
                unpaid: {type: integer, format: int64, minimum: 0}
                paid: {type: integer, format: int64, minimum: 0}
                redeemed: {type: integer, format: int64, minimum: 0}
                lapsed: {type: integer, format: int64, minimum: 0}
            server_time: {$ref: "#/components/schemas/Time"}
    Order:
      type: object
      required: [id, voucher_id, user_id, status, shop_id, amount, currency, created_at, updated_at, pay_by]
      properties:
        id: {$ref: "#/components/schemas/ID"}
        voucher_id: {$ref: "#/components/schemas/VoucherID"}
        user_id: {$ref: "#/components/schemas/UserID"}
        status: {$ref: "#/components/schemas/OrderStatus"}
        shop_id: {type: string}
        amount: {$ref: "#/components/schemas/Money"}
        currency: {type: string}
        created_at: {$ref: "#/components/schemas/Time"}
        updated_at: {$ref: "#/components/schemas/Time"}
        pay_by: {$ref: "#/components/schemas/OptionalTime"}
        use_by: {type: string, format: date-time, description: "Once it is paid, the time from which it cannot be redeemed. It follows the voucher's `use_by` until the order has lapsed."}
        code: {$ref: "#/components/schemas/Code"}
        paid_at: {$ref: "#/components/schemas/Time"}
        cancelled_at: {$ref: "#/components/schemas/Time"}
        expired_at: {$ref: "#/components/schemas/Time"}
        redeemed_at: {$ref: "#/components/schemas/Time"}
        refunded_at: {$ref: "#/components/schemas/Time"}
        lapsed_at: {$ref: "#/components/schemas/Time"}
        redeemed_by: {$ref: "#/components/schemas/Actor"}
        payment_reference: {type: string}
        closing_reference: {type: string, description: "The reference of the cancellation, redemption or refund."}
    ListedOrder:
      description: It has `voucher` only with `expand=voucher`.
      allOf:
        - $ref: "#/components/schemas/Order"
        - type: object
          properties:
            voucher: {$ref: "#/components/schemas/Voucher"}
    CheckedOrder:
      allOf:
        - $ref: "#/components/schemas/Order"
        - type: object
          required: [voucher, redeemable]
          properties:
            voucher: {$ref: "#/components/schemas/Voucher"}
            redeemable: {type: boolean}
            reason:
              type: string
              enum: [not_valid_yet, redeemed, lapsed, refunded]
              description: Why it is not redeemable.
    Entry:
      type: object
      required: [ticket, voucher_id, user_id, status, position]
      properties:
        ticket: {$ref: "#/components/schemas/Ticket"}
        voucher_id: {$ref: "#/components/schemas/VoucherID"}
        user_id: {$ref: "#/components/schemas/UserID"}
        status: {$ref: "#/components/schemas/EntryStatus"}
        position:
          type: integer
          format: int64
          minimum: 1
          nullable: true
          description: Among those who wait. Null for an entry that does not wait, and on a voucher with a draw until a moment after that is held.
        order_id:
          description: The order that it has won.
          allOf:
            - $ref: "#/components/schemas/ID"
    Draw:
      type: object
      description: What does not exist yet is null. Only a draw whose source is `drand` has `chain`, `round` and `signature`.
      required: [voucher_id, status, source, draw_at, closed_at, entries, entries_digest, randomness]
      properties:
        voucher_id: {$ref: "#/components/schemas/VoucherID"}
        status: {type: string, enum: [open, closed, drawn]}
        source: {type: string, enum: [drand, local]}
        draw_at: {$ref: "#/components/schemas/Time"}
        closed_at: {$ref: "#/components/schemas/OptionalTime"}
        entries: {type: integer, format: int64, minimum: 0, description: "The tickets in the draw, or while it is open those who wait."}
        entries_digest: {type: string, nullable: true, description: "The SHA-256 in hex of its tickets, sorted as text and joined by line feeds."}
        randomness: {type: string, nullable: true, description: "In hex. Tickets are ranked by the SHA-256 of the text `RANDOMNESS:TICKET`, lowest first."}
        note: {type: string, description: What a local draw leaves unproven.}
        chain: {type: string, description: The hash of the drand chain.}
        round: {type: integer, format: int64, minimum: 1, nullable: true, description: The first that is due at least six seconds after `closed_at`.}
        signature: {type: string, nullable: true, description: The round's signature in hex. Its SHA-256 is the randomness.}

    EventType:
      type: string
      enum: [VoucherCreated, VoucherChanged, VoucherOrdered, OrderPaid, OrderCancelled, OrderExpired, OrderRedeemed, OrderUnredeemed,
        OrderLapsed, OrderRefunded, VoucherRepaired, OrderRestated, EntryMade, EntryLeft, EntryLost, DrawClosed, DrawHeld, EntryRestated, DrawRestated]
    Event:
      description: One fact in a voucher's history, as the log stores it. A later release may add types.
      oneOf:
        - $ref: "#/components/schemas/VoucherCreated"
        - $ref: "#/components/schemas/VoucherChanged"
        - $ref: "#/components/schemas/VoucherOrdered"
        - $ref: "#/components/schemas/OrderPaid"
        - $ref: "#/components/schemas/OrderCancelled"
        - $ref: "#/components/schemas/OrderExpired"
        - $ref: "#/components/schemas/OrderRedeemed"
        - $ref: "#/components/schemas/OrderUnredeemed"
        - $ref: "#/components/schemas/OrderLapsed"
        - $ref: "#/components/schemas/OrderRefunded"
        - $ref: "#/components/schemas/VoucherRepaired"
        - $ref: "#/components/schemas/OrderRestated"
        - $ref: "#/components/schemas/EntryMade"
        - $ref: "#/components/schemas/EntryLeft"
        - $ref: "#/components/schemas/EntryLost"
        - $ref: "#/components/schemas/DrawClosed"
        - $ref: "#/components/schemas/DrawHeld"
        - $ref: "#/components/schemas/EntryRestated"
        - $ref: "#/components/schemas/DrawRestated"
      discriminator:
        propertyName: type
        mapping:
          VoucherCreated: "#/components/schemas/VoucherCreated"
          VoucherChanged: "#/components/schemas/VoucherChanged"
          VoucherOrdered: "#/components/schemas/VoucherOrdered"
          OrderPaid: "#/components/schemas/OrderPaid"
          OrderCancelled: "#/components/schemas/OrderCancelled"
          OrderExpired: "#/components/schemas/OrderExpired"
          OrderRedeemed: "#/components/schemas/OrderRedeemed"
          OrderUnredeemed: "#/components/schemas/OrderUnredeemed"
          OrderLapsed: "#/components/schemas/OrderLapsed"
          OrderRefunded: "#/components/schemas/OrderRefunded"
          VoucherRepaired: "#/components/schemas/VoucherRepaired"
          OrderRestated: "#/components/schemas/OrderRestated"
          EntryMade: "#/components/schemas/EntryMade"
          EntryLeft: "#/components/schemas/EntryLeft"
          EntryLost: "#/components/schemas/EntryLost"
          DrawClosed: "#/components/schemas/DrawClosed"
          DrawHeld: "#/components/schemas/DrawHeld"
          EntryRestated: "#/components/schemas/EntryRestated"
          DrawRestated: "#/components/schemas/DrawRestated"
    EventHeader:
      type: object
      description: What every event has. Events of the first release lack `actor`.
      required: [format, voucher_id, version, remaining, at, command_id]
      properties:
        format: {type: integer, minimum: 1}
        voucher_id: {$ref: "#/components/schemas/VoucherID"}
        version: {type: integer, format: int64, minimum: 1}
        remaining: {$ref: "#/components/schemas/Count"}
        at: {$ref: "#/components/schemas/Time"}
        command_id: {$ref: "#/components/schemas/ID"}
        actor: {$ref: "#/components/schemas/Actor"}
    OrderEventHeader:
      description: What every event of an order has. Events of the first release lack `shop_id`, `amount` and `currency`.
      allOf:
        - $ref: "#/components/schemas/EventHeader"
        - type: object
          required: [order_id, user_id]
          properties:
            order_id: {$ref: "#/components/schemas/ID"}
            user_id: {$ref: "#/components/schemas/UserID"}
            shop_id: {type: string}
            amount: {$ref: "#/components/schemas/Money"}
            currency: {type: string}
    EntryEventHeader:
      description: What every event of an entry has.
      allOf:
        - $ref: "#/components/schemas/EventHeader"
        - type: object
          required: [user_id, ticket]
          properties:
            user_id: {$ref: "#/components/schemas/UserID"}
            ticket: {$ref: "#/components/schemas/Ticket"}
            in_draw: {type: boolean, description: "True if the ticket is in the draw after this event, and else left out."}
    VoucherCreated:
      description: A voucher exists.
      allOf:
        - $ref: "#/components/schemas/EventHeader"
        - type: object
          required: [type, terms]
          properties:
            type: {type: string, enum: [VoucherCreated]}
            terms: {$ref: "#/components/schemas/Terms"}
    VoucherChanged:
      description: The terms have changed, or the sale was voided.
      allOf:
        - $ref: "#/components/schemas/EventHeader"
        - type: object
          required: [type, terms]
          properties:
            type: {type: string, enum: [VoucherChanged]}
            terms: {$ref: "#/components/schemas/Terms"}
            reason: {type: string}
    VoucherOrdered:
      description: A buyer has one unit, unpaid. With a `ticket`, that entry has won it.
      allOf:
        - $ref: "#/components/schemas/OrderEventHeader"
        - type: object
          required: [type]
          properties:
            type: {type: string, enum: [VoucherOrdered]}
            pay_by: {$ref: "#/components/schemas/Time"}
            ticket: {$ref: "#/components/schemas/Ticket"}
            idempotency_key: {type: string}
    OrderPaid:
      description: An unpaid order was paid.
      allOf:
        - $ref: "#/components/schemas/OrderEventHeader"
        - type: object
          required: [type]
          properties:
            type: {type: string, enum: [OrderPaid]}
            reference: {type: string}
            code: {$ref: "#/components/schemas/Code"}
    OrderCancelled:
      description: An unpaid order was cancelled, and its unit is free.
      allOf:
        - $ref: "#/components/schemas/OrderEventHeader"
        - type: object
          required: [type]
          properties:
            type: {type: string, enum: [OrderCancelled]}
            reference: {type: string}
    OrderExpired:
      description: An order was not paid in time, and its unit is free.
      allOf:
        - $ref: "#/components/schemas/OrderEventHeader"
        - type: object
          required: [type]
          properties:
            type: {type: string, enum: [OrderExpired]}
    OrderRedeemed:
      description: A paid order was spent.
      allOf:
        - $ref: "#/components/schemas/OrderEventHeader"
        - type: object
          required: [type]
          properties:
            type: {type: string, enum: [OrderRedeemed]}
            reference: {type: string}
    OrderUnredeemed:
      description: A redemption was undone, and the order is paid again.
      allOf:
        - $ref: "#/components/schemas/OrderEventHeader"
        - type: object
          required: [type]
          properties:
            type: {type: string, enum: [OrderUnredeemed]}
            reference: {type: string, description: That of the redemption.}
            reason: {type: string}
    OrderLapsed:
      description: A paid order was not spent in time. It keeps its unit.
      allOf:
        - $ref: "#/components/schemas/OrderEventHeader"
        - type: object
          required: [type, use_by]
          properties:
            type: {type: string, enum: [OrderLapsed]}
            use_by: {type: string, format: date-time, description: When the order's validity ended.}
    OrderRefunded:
      description: A paid or lapsed order was refunded, and its unit is free.
      allOf:
        - $ref: "#/components/schemas/OrderEventHeader"
        - type: object
          required: [type]
          properties:
            type: {type: string, enum: [OrderRefunded]}
            reference: {type: string}
            was: {type: string, enum: [lapsed], description: Marks the refund of a lapsed order.}
    VoucherRepaired:
      description: A repair after a loss begins.
      allOf:
        - $ref: "#/components/schemas/EventHeader"
        - type: object
          required: [type, terms, repair]
          properties:
            type: {type: string, enum: [VoucherRepaired]}
            terms: {$ref: "#/components/schemas/Terms"}
            reason: {type: string}
            repair: {$ref: "#/components/schemas/Repair"}
    OrderRestated:
      description: A repair gives an order its lost state back. It is no new order or payment.
      allOf:
        - $ref: "#/components/schemas/OrderEventHeader"
        - type: object
          required: [type, restatement]
          properties:
            type: {type: string, enum: [OrderRestated]}
            restatement: {$ref: "#/components/schemas/Restatement"}
            pay_by: {$ref: "#/components/schemas/Time"}
            idempotency_key: {type: string}
    EntryMade:
      description: A buyer waits.
      allOf:
        - $ref: "#/components/schemas/EntryEventHeader"
        - type: object
          required: [type]
          properties:
            type: {type: string, enum: [EntryMade]}
    EntryLeft:
      description: A buyer has left the list.
      allOf:
        - $ref: "#/components/schemas/EntryEventHeader"
        - type: object
          required: [type]
          properties:
            type: {type: string, enum: [EntryLeft]}
    EntryLost:
      description: A buyer was at the voucher's limit when their turn came. The end of a sale has no such event.
      allOf:
        - $ref: "#/components/schemas/EntryEventHeader"
        - type: object
          required: [type]
          properties:
            type: {type: string, enum: [EntryLost]}
    DrawClosed:
      description: The tickets of the draw are fixed.
      allOf:
        - $ref: "#/components/schemas/EventHeader"
        - type: object
          required: [type, draw]
          properties:
            type: {type: string, enum: [DrawClosed]}
            draw:
              type: object
              required: [entries_digest]
              properties:
                entries: {type: integer, format: int64, minimum: 0, description: Left out if nobody has entered.}
                entries_digest: {$ref: "#/components/schemas/Digest"}
    DrawHeld:
      description: The draw has its randomness. A local one has neither `round` nor `signature`.
      allOf:
        - $ref: "#/components/schemas/EventHeader"
        - type: object
          required: [type, draw]
          properties:
            type: {type: string, enum: [DrawHeld]}
            draw:
              type: object
              required: [randomness]
              properties:
                randomness: {$ref: "#/components/schemas/Randomness"}
                round: {type: integer, format: int64, minimum: 1}
                signature: {type: string}
    EntryRestated:
      description: A repair gives an entry its lost state back. `was` is absent if the log lacked the ticket.
      allOf:
        - $ref: "#/components/schemas/EntryEventHeader"
        - type: object
          required: [type, entry]
          properties:
            type: {type: string, enum: [EntryRestated]}
            entry:
              type: object
              required: [status]
              properties:
                was: {$ref: "#/components/schemas/EntryStatus"}
                status: {$ref: "#/components/schemas/EntryStatus"}
                order_id: {$ref: "#/components/schemas/ID"}
    DrawRestated:
      description: A repair gives a draw its lost state back. It is no second draw.
      allOf:
        - $ref: "#/components/schemas/EventHeader"
        - type: object
          required: [type, draw]
          properties:
            type: {type: string, enum: [DrawRestated]}
            draw:
              type: object
              required: [closed_at, entries_digest]
              properties:
                closed_at: {$ref: "#/components/schemas/Time"}
                entries: {type: integer, format: int64, minimum: 0, description: Left out if nobody has entered.}
                entries_digest: {$ref: "#/components/schemas/Digest"}
                randomness: {$ref: "#/components/schemas/Randomness"}
                round: {type: integer, format: int64, minimum: 1}
                signature: {type: string}
    Repair:
      type: object
      description: The versions that a VoucherRepaired passes over, and how many more events belong to it.
      required: [followed_by]
      properties:
        passes_from: {type: integer, format: int64, minimum: 1}
        passes_to: {type: integer, format: int64, minimum: 1}
        followed_by: {type: integer, format: int64, minimum: 0}
    Restatement:
      type: object
      description: The state that an OrderRestated gives its order, with the original times.
      required: [status, created_at]
      properties:
        was:
          description: The status before this event. Absent if the log lacked the order.
          allOf:
            - $ref: "#/components/schemas/OrderStatus"
        status: {$ref: "#/components/schemas/OrderStatus"}
        created_at: {$ref: "#/components/schemas/Time"}
        paid_at: {$ref: "#/components/schemas/Time"}
        payment_reference: {type: string}
        closed_at: {$ref: "#/components/schemas/Time"}
        closing_reference: {type: string}
        code: {$ref: "#/components/schemas/Code"}
        redeemed_by: {$ref: "#/components/schemas/Actor"}
        lapsed_at: {$ref: "#/components/schemas/Time"}
        use_by: {$ref: "#/components/schemas/Time"}
        undos:
          type: array
          description: The redemptions that were undone, oldest first.
          items:
            type: object
            required: [redeemed_at, undone_at]
            properties:
              reference: {type: string}
              redeemed_by: {$ref: "#/components/schemas/Actor"}
              redeemed_at: {$ref: "#/components/schemas/Time"}
              undone_at: {$ref: "#/components/schemas/Time"}
              redemption_id: {$ref: "#/components/schemas/ID"}
              undo_id: {$ref: "#/components/schemas/ID"}
    WebhookBody:
      description: "`data` is the stored event. `type` repeats its type, and `timestamp` its `at`."
      allOf:
        - type: object
          required: [timestamp]
          properties:
            timestamp: {$ref: "#/components/schemas/Time"}
        - oneOf:
            - type: object
              required: [type, data]
              properties:
                type: {type: string, enum: [VoucherCreated]}
                data: {$ref: "#/components/schemas/VoucherCreated"}
            - type: object
              required: [type, data]
              properties:
                type: {type: string, enum: [VoucherChanged]}
                data: {$ref: "#/components/schemas/VoucherChanged"}
            - type: object
              required: [type, data]
              properties:
                type: {type: string, enum: [VoucherOrdered]}
                data: {$ref: "#/components/schemas/VoucherOrdered"}
            - type: object
              required: [type, data]
              properties:
                type: {type: string, enum: [OrderPaid]}
                data: {$ref: "#/components/schemas/OrderPaid"}
            - type: object
              required: [type, data]
              properties:
                type: {type: string, enum: [OrderCancelled]}
                data: {$ref: "#/components/schemas/OrderCancelled"}
            - type: object
              required: [type, data]
              properties:
                type: {type: string, enum: [OrderExpired]}
                data: {$ref: "#/components/schemas/OrderExpired"}
            - type: object
              required: [type, data]
              properties:
                type: {type: string, enum: [OrderRedeemed]}
                data: {$ref: "#/components/schemas/OrderRedeemed"}
            - type: object
              required: [type, data]
              properties:
                type: {type: string, enum: [OrderUnredeemed]}
                data: {$ref: "#/components/schemas/OrderUnredeemed"}
            - type: object
              required: [type, data]
              properties:
                type: {type: string, enum: [OrderLapsed]}
                data: {$ref: "#/components/schemas/OrderLapsed"}
            - type: object
              required: [type, data]
              properties:
                type: {type: string, enum: [OrderRefunded]}
                data: {$ref: "#/components/schemas/OrderRefunded"}
            - type: object
              required: [type, data]
              properties:
                type: {type: string, enum: [VoucherRepaired]}
                data: {$ref: "#/components/schemas/VoucherRepaired"}
            - type: object
              required: [type, data]
              properties:
                type: {type: string, enum: [OrderRestated]}
                data: {$ref: "#/components/schemas/OrderRestated"}
            - type: object
              required: [type, data]
              properties:
                type: {type: string, enum: [EntryMade]}
                data: {$ref: "#/components/schemas/EntryMade"}
            - type: object
              required: [type, data]
              properties:
                type: {type: string, enum: [EntryLeft]}
                data: {$ref: "#/components/schemas/EntryLeft"}
            - type: object
              required: [type, data]
              properties:
                type: {type: string, enum: [EntryLost]}
                data: {$ref: "#/components/schemas/EntryLost"}
            - type: object
              required: [type, data]
              properties:
                type: {type: string, enum: [DrawClosed]}
                data: {$ref: "#/components/schemas/DrawClosed"}
            - type: object
              required: [type, data]
              properties:
                type: {type: string, enum: [DrawHeld]}
                data: {$ref: "#/components/schemas/DrawHeld"}
            - type: object
              required: [type, data]
              properties:
                type: {type: string, enum: [EntryRestated]}
                data: {$ref: "#/components/schemas/EntryRestated"}
            - type: object
              required: [type, data]
              properties:
                type: {type: string, enum: [DrawRestated]}
                data: {$ref: "#/components/schemas/DrawRestated"}

    VoucherPage:
      type: object
      required: [items, next]
      properties:
        items:
          type: array
          items: {$ref: "#/components/schemas/Voucher"}
        next: {$ref: "#/components/schemas/Next"}
    OrderPage:
      type: object
      required: [items, next]
      properties:
        items:
          type: array
          items: {$ref: "#/components/schemas/ListedOrder"}
        next: {$ref: "#/components/schemas/Next"}
    TicketPage:
      type: object
      required: [items, next]
      properties:
        items:
          type: array
          items:
            type: object
            required: [ticket, status]
            properties:
              ticket: {$ref: "#/components/schemas/Ticket"}
              status: {$ref: "#/components/schemas/EntryStatus"}
        next: {$ref: "#/components/schemas/Next"}
    EventPage:
      type: object
      required: [items, next]
      properties:
        items:
          type: array
          items: {$ref: "#/components/schemas/Event"}
        next: {$ref: "#/components/schemas/Next"}
    FeedPage:
      type: object
      required: [items, next]
      properties:
        items:
          type: array
          items: {$ref: "#/components/schemas/Event"}
        next: {type: string, description: "The `cursor` to go on with. The feed has no last page, so it is never null."}

    Settlement:
      type: object
      required: [timezone, items]
      properties:
        timezone: {type: string, description: The zone in which the days are counted.}
        items:
          type: array
          items: {$ref: "#/components/schemas/SettlementDay"}
    SettlementDay:
      type: object
      description: "`paid` is before refunds. An undo is subtracted on its own day, so `redeemed` can be negative."
      required: [day, shop_id, currency, paid, refunded, redeemed]
      properties:
        day: {$ref: "#/components/schemas/Day"}
        shop_id: {type: string}
        currency: {type: string}
        paid: {$ref: "#/components/schemas/Total"}
        refunded: {$ref: "#/components/schemas/Total"}
        redeemed: {$ref: "#/components/schemas/Total"}
    Total:
      type: object
      required: [count, amount]
      properties:
        count: {type: integer, format: int64}
        amount: {type: integer, description: "Minor units, such as cents. A sum is exact, and can exceed 64 bits."}
    SalesStep:
      type: string
      enum: [minute, hour, day]
    SalesPage:
      type: object
      required: [step, items, next]
      properties:
        step: {$ref: "#/components/schemas/SalesStep"}
        items:
          type: array
          items:
            type: object
            required: [at, ordered, paid, refunded, redeemed]
            properties:
              at: {type: string, format: date-time, description: When the step begins.}
              ordered: {type: integer, format: int64, minimum: 0}
              paid: {type: integer, format: int64, minimum: 0}
              refunded: {type: integer, format: int64, minimum: 0}
              redeemed: {type: integer, format: int64, description: "Redemptions less undos, so it can be negative."}
        next: {$ref: "#/components/schemas/Next"}

    Probe:
      type: object
      required: [status]
      properties:
        status:
          type: string
          enum: [ok, ready]
    Status:
      type: object
      required: [version, stores, projector_lag, last_pass, webhooks]
      properties:
        version: {type: string}
        stores:
          type: object
          description: Whether each store answers.
          required: [gate, log, postgres]
          properties:
            gate: {type: boolean}
            log: {type: boolean}
            postgres: {type: boolean}
        projector_lag:
          type: integer
          format: int64
          nullable: true
          description: Messages that Postgres has yet to apply, or null if that cannot be read.
        last_pass:
          type: object
          nullable: true
          description: The reconciler's latest pass on any instance, or null if none is known.
          required: [at]
          properties:
            at: {$ref: "#/components/schemas/Time"}
            checked: {type: integer}
            drifting: {type: integer}
            halted: {type: integer}
            outbox_age_seconds: {type: number}
            troubles:
              type: array
              nullable: true
              description: Reports on the first hundred drifting or halted vouchers, as VoucherStatus without `refusals`.
              items: {type: object}
            cursor: {type: string, description: The last idle voucher that has had its turn.}
        webhooks:
          type: array
          nullable: true
          description: One item for each endpoint, or null while Postgres or the log is down.
          items: {$ref: "#/components/schemas/WebhookStatus"}
    WebhookStatus:
      type: object
      required: [endpoint, name, state, lag, oldest_waiting, parked, failures, last_error]
      properties:
        endpoint: {type: string, description: Its URL without credentials., example: "https://shop.example/hooks"}
        name: {type: string, example: webhook-1a2b3c4d5e6f7a8b}
        state:
          type: string
          enum: [ok, failing, disabled, lost, unattended]
        lag: {type: integer, format: int64, minimum: 0, description: "The events that wait for it, and the messages of the log that have not been looked at."}
        oldest_waiting: {type: string, format: date-time, nullable: true, description: "The time of the oldest event that waits and is not parked, or null."}
        parked: {type: integer, format: int64, minimum: 0, description: Events that it has refused again and again while others passed.}
        failures: {type: integer, format: int64, minimum: 0, description: The failed tries of the events that wait.}
        last_error: {type: string, description: It may be empty.}
    VoucherStatus:
      type: object
      required: [voucher_id, verdict, log, redis, postgres, findings, outbox, outbox_age_seconds, refusals]
      properties:
        voucher_id: {$ref: "#/components/schemas/VoucherID"}
        verdict:
          type: string
          enum: [ok, lag, unchecked, drift, halted]
        log: {$ref: "#/components/schemas/StoreView"}
        redis: {$ref: "#/components/schemas/StoreView"}
        postgres: {$ref: "#/components/schemas/StoreView"}
        findings:
          type: array
          items:
            type: object
            required: [store, detail]
            properties:
              store: {type: string}
              detail: {type: string}
        advice: {type: string, description: What to do about a drift or a halt.}
        outbox: {type: integer, description: Events that the gate has proposed and not seen committed.}
        outbox_age_seconds: {type: number}
        differing_orders:
          type: array
          items: {$ref: "#/components/schemas/ID"}
        differing_entries:
          type: array
          description: The buyers whose entries differ.
          items: {$ref: "#/components/schemas/UserID"}
        lost_entries:
          type: array
          description: Tickets of which the log lacks an event that the gate or Postgres has seen.
          items:
            type: object
            required: [ticket, voucher_id, user_id, status, version]
            properties:
              ticket: {type: string}
              voucher_id: {$ref: "#/components/schemas/VoucherID"}
              user_id: {$ref: "#/components/schemas/UserID"}
              status: {type: string}
              status_in_log: {type: string}
              in_draw: {type: boolean}
              order_id: {$ref: "#/components/schemas/ID"}
              version: {type: integer}
              unconfirmed: {type: boolean}
        lost_draw:
          type: object
          description: The draw as the gate or Postgres has it, if the log lacks a step of it.
          properties:
            closed_at: {$ref: "#/components/schemas/OptionalTime"}
            entries: {type: integer}
            entries_digest: {type: string}
            randomness: {type: string}
            round: {type: integer}
            signature: {type: string}
        lost_orders:
          type: array
          description: Orders of which the log lacks an event that the gate or Postgres has seen.
          items:
            type: object
            required: [id, voucher_id, user_id, status]
            properties:
              id: {$ref: "#/components/schemas/ID"}
              voucher_id: {$ref: "#/components/schemas/VoucherID"}
              user_id: {$ref: "#/components/schemas/UserID"}
              status: {$ref: "#/components/schemas/OrderStatus"}
              status_in_log: {$ref: "#/components/schemas/OrderStatus"}
              created_at: {$ref: "#/components/schemas/OptionalTime"}
              pay_by: {$ref: "#/components/schemas/OptionalTime"}
              paid_at: {$ref: "#/components/schemas/OptionalTime"}
              closed_at: {$ref: "#/components/schemas/OptionalTime"}
              payment_reference: {type: string}
              closing_reference: {type: string}
        refusals:
          type: object
          description: Refused orders by error code, as far as the gate remembers.
          additionalProperties: {type: integer}
    StoreView:
      type: object
      required: [state, version, remaining]
      properties:
        state:
          type: string
          enum: [present, absent, unreachable, summary, stale, halted, unknown]
        version: {type: integer, format: int64}
        remaining: {type: integer, format: int64, nullable: true}
        orders: {type: integer, format: int64}

    Problem:
      type: object
      description: An error as RFC 9457 has it. Branch on `code`; `detail` is for people.
      required: [type, title, status, code, detail, request_id]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        code: {type: string}
        detail: {type: string}
        order_id: {$ref: "#/components/schemas/ID"}
        order_status: {$ref: "#/components/schemas/OrderStatus"}
        request_id: {type: string, description: Also in the header X-Request-ID and in the logs.}
