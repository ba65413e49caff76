-- +goose Up

-- Waits for a batch that is in flight, so that its rows are counted below. Readers go on.
LOCK TABLE voucherd.vouchers, voucherd.orders IN SHARE MODE;

-- One row for each voucher and UTC minute in which an order was placed, paid, refunded or redeemed, or
-- a redemption was undone. Like orders, it is a function of the log alone.
CREATE TABLE voucherd.sales (
    voucher_id text COLLATE "C" NOT NULL,
    minute     timestamptz NOT NULL,
    shop_id    text COLLATE "C" NOT NULL,
    -- That of one order. Multiply it as numeric, since a product can exceed a bigint.
    amount     bigint NOT NULL,
    currency   text COLLATE "C" NOT NULL,
    ordered    bigint NOT NULL,
    -- Before refunds.
    paid       bigint NOT NULL,
    refunded   bigint NOT NULL,
    -- This minute's redemptions less this minute's undos, so it can be negative.
    redeemed   bigint NOT NULL,
    undone     bigint NOT NULL,
    CONSTRAINT sales_pkey PRIMARY KEY (voucher_id, minute)
);

INSERT INTO voucherd.sales
SELECT v.id, date_trunc('minute', step.at AT TIME ZONE 'UTC') AT TIME ZONE 'UTC', v.shop_id, v.pay_value, v.currency,
    count(*) FILTER (WHERE step.name = 'ordered'),
    count(*) FILTER (WHERE step.name = 'paid'),
    count(*) FILTER (WHERE step.name = 'refunded'),
    count(*) FILTER (WHERE step.name = 'redeemed') - count(*) FILTER (WHERE step.name = 'undone'),
    count(*) FILTER (WHERE step.name = 'undone')
FROM (
    SELECT voucher_id, name, at
    FROM voucherd.orders,
        LATERAL (VALUES ('ordered', created_at), ('paid', paid_at), ('refunded', refunded_at), ('redeemed', redeemed_at)) AS s(name, at)
    UNION ALL
    SELECT voucher_id, name, at::timestamptz
    FROM voucherd.orders, json_array_elements(undos) AS undo,
        LATERAL (VALUES ('redeemed', undo ->> 'redeemed_at'), ('undone', undo ->> 'undone_at')) AS s(name, at)
    WHERE json_typeof(undos) = 'array'
) AS step JOIN voucherd.vouchers AS v ON v.id = step.voucher_id
WHERE step.at IS NOT NULL
GROUP BY 1, 2;

CREATE INDEX sales_by_minute ON voucherd.sales (minute);
CREATE INDEX sales_by_shop ON voucherd.sales (shop_id, minute);
ANALYZE voucherd.sales;

-- A user who was granted the orders could not project or compare them without their sums.
-- +goose StatementBegin
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('GRANT %s ON voucherd.sales TO %s', privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
        WHERE oid = 'voucherd.orders'::regclass
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;
-- +goose StatementEnd
