CREATE SCHEMA IF NOT EXISTS revenue;

-- The last message handled.
CREATE TABLE IF NOT EXISTS revenue.checkpoint (
    only_row  boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    sequence  bigint NOT NULL DEFAULT 0,
    stored_at bigint NOT NULL DEFAULT 0
);
INSERT INTO revenue.checkpoint DEFAULT VALUES ON CONFLICT DO NOTHING;

-- Each voucher's last version handled, and its price.
CREATE TABLE IF NOT EXISTS revenue.vouchers (
    id       text PRIMARY KEY,
    version  bigint NOT NULL,
    shop_id  text NOT NULL,
    currency text NOT NULL,
    amount   bigint NOT NULL
);

-- A row is a payment or a refund (1), or takes one back (-1). It names the event that wrote it.
CREATE TABLE IF NOT EXISTS revenue.ledger (
    voucher_id text NOT NULL,
    version    bigint NOT NULL,
    order_id   bigint NOT NULL,
    shop_id    text NOT NULL,
    currency   text NOT NULL,
    amount     bigint NOT NULL,
    at         timestamptz NOT NULL,
    payments   integer NOT NULL,
    refunds    integer NOT NULL
);
CREATE INDEX IF NOT EXISTS ledger_by_order ON revenue.ledger (voucher_id, order_id);
CREATE INDEX IF NOT EXISTS ledger_by_shop ON revenue.ledger (shop_id);

CREATE OR REPLACE VIEW revenue.hourly AS
SELECT shop_id, currency, date_trunc('hour', at, 'UTC') AS hour,
       sum(payments) AS payments, sum(payments * amount) AS paid,
       sum(refunds) AS refunds, sum(refunds * amount) AS refunded
FROM revenue.ledger
GROUP BY shop_id, currency, hour
HAVING sum(payments) <> 0 OR sum(refunds) <> 0;
