-- +goose Up

-- In the order in which every reader and writer takes them.
LOCK TABLE voucherd.vouchers, voucherd.orders IN ACCESS EXCLUSIVE MODE;

-- An empty visibility, codes or payment is the default: public, none and required.
ALTER TABLE voucherd.vouchers
    ADD COLUMN metadata   json,
    ADD COLUMN visibility text NOT NULL DEFAULT '',
    ADD COLUMN codes      text NOT NULL DEFAULT '',
    ADD COLUMN payment    text NOT NULL DEFAULT '',
    ADD COLUMN use_from   timestamptz,
    ADD COLUMN use_by     timestamptz,
    ADD COLUMN valid_for  interval,
    ADD COLUMN voided_by  text NOT NULL DEFAULT '',
    ADD COLUMN lapsed     bigint NOT NULL DEFAULT 0,
    -- Only the log knows it of the existing rows, so the projector fills those in.
    ADD COLUMN created_at timestamptz NOT NULL DEFAULT 'epoch';
CREATE INDEX vouchers_by_age ON voucherd.vouchers (created_at, id);
CREATE INDEX vouchers_lapsing ON voucherd.vouchers (use_by) WHERE use_by IS NOT NULL AND paid > 0;
CREATE INDEX vouchers_voiding ON voucherd.vouchers (id) WHERE voided_by <> '' AND unpaid > 0;

ALTER TABLE voucherd.orders
    ADD COLUMN shop_id     text COLLATE "C" NOT NULL DEFAULT '',
    ADD COLUMN amount      bigint NOT NULL DEFAULT 0,
    ADD COLUMN currency    text NOT NULL DEFAULT '',
    ADD COLUMN updated_at  timestamptz,
    ADD COLUMN code        text COLLATE "C",
    -- The end of valid_for, or the use_by at which the order has lapsed. The voucher's use_by is not
    -- copied here, since moving it would rewrite every row.
    ADD COLUMN valid_until timestamptz,
    ADD COLUMN lapsed_at   timestamptz,
    ADD COLUMN redeemed_by text,
    ADD COLUMN undos       json,
    DROP CONSTRAINT orders_known_status,
    ADD CONSTRAINT orders_known_status CHECK (status IN ('unpaid', 'paid', 'redeemed', 'cancelled', 'expired', 'refunded', 'lapsed'));

UPDATE voucherd.orders AS o
SET shop_id = v.shop_id, amount = v.pay_value, currency = v.currency,
    updated_at = greatest(o.created_at, o.paid_at, o.cancelled_at, o.expired_at, o.redeemed_at, o.refunded_at)
FROM voucherd.vouchers AS v WHERE v.id = o.voucher_id;

CREATE INDEX orders_by_shop ON voucherd.orders (shop_id, id) WHERE shop_id <> '';
CREATE INDEX orders_by_update ON voucherd.orders (updated_at);
CREATE INDEX orders_by_payment ON voucherd.orders (payment_reference, id) WHERE payment_reference IS NOT NULL;
CREATE INDEX orders_by_code ON voucherd.orders (code) WHERE code IS NOT NULL;
CREATE INDEX orders_lapsing ON voucherd.orders (valid_until, id) WHERE status = 'paid' AND valid_until IS NOT NULL;
ANALYZE voucherd.vouchers, voucherd.orders;
