-- +goose Up

-- vouchers, orders and stalled are a function of the log alone. Ids compare as bytes, so their
-- order does not depend on the server's locale.

CREATE TABLE voucherd.vouchers (
    id             text COLLATE "C" NOT NULL,
    kind           text NOT NULL,
    shop_id        text COLLATE "C" NOT NULL,
    title          text NOT NULL,
    subtitle       text NOT NULL,
    rules          text NOT NULL,
    pay_value      bigint NOT NULL,
    actual_value   bigint NOT NULL,
    currency       text NOT NULL,
    stock          bigint,
    per_user_limit bigint,
    begins_at      timestamptz,
    ends_at        timestamptz,
    pay_within     interval,
    paused         boolean NOT NULL,
    remaining      bigint,
    unpaid         bigint NOT NULL,
    paid           bigint NOT NULL,
    redeemed       bigint NOT NULL,
    orders         bigint NOT NULL,
    terms_version  bigint NOT NULL,
    -- These three describe the last event applied.
    version        bigint NOT NULL,
    command_id     bigint NOT NULL,
    updated_at     timestamptz NOT NULL,
    CONSTRAINT vouchers_pkey PRIMARY KEY (id),
    CONSTRAINT vouchers_never_oversold CHECK (remaining >= 0)
);
CREATE INDEX vouchers_by_shop ON voucherd.vouchers (shop_id, id);

CREATE TABLE voucherd.orders (
    id                bigint NOT NULL,
    voucher_id        text COLLATE "C" NOT NULL,
    user_id           text COLLATE "C" NOT NULL,
    status            text COLLATE "C" NOT NULL,
    version           bigint NOT NULL,
    created_at        timestamptz NOT NULL,
    pay_by            timestamptz,
    paid_at           timestamptz,
    cancelled_at      timestamptz,
    expired_at        timestamptz,
    redeemed_at       timestamptz,
    refunded_at       timestamptz,
    payment_reference text,
    closing_reference text,
    CONSTRAINT orders_pkey PRIMARY KEY (voucher_id, id),
    CONSTRAINT orders_known_status CHECK (status IN ('unpaid', 'paid', 'redeemed', 'cancelled', 'expired', 'refunded'))
);
CREATE INDEX orders_by_id ON voucherd.orders (id);
CREATE INDEX orders_by_user ON voucherd.orders (user_id, id);
CREATE INDEX orders_by_status ON voucherd.orders (status, id);
CREATE INDEX orders_due ON voucherd.orders (pay_by, id) WHERE status = 'unpaid' AND pay_by IS NOT NULL;

-- Vouchers whose events the projector passes over until `voucherd reconcile --repair`.
CREATE TABLE voucherd.stalled (
    voucher_id text COLLATE "C" NOT NULL,
    reason     text NOT NULL,
    CONSTRAINT stalled_pkey PRIMARY KEY (voucher_id)
);

-- The last record applied. Its digest shows whether a log still holds it.
CREATE TABLE voucherd.checkpoint (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    log      text NOT NULL,
    position text NOT NULL,
    digest   text NOT NULL
);
INSERT INTO voucherd.checkpoint (log, position, digest) VALUES ('', '0', '');

-- Which projector is active. It only saves work: the checkpoint is what keeps two apart.
CREATE TABLE voucherd.projector_lease (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    holder   text NOT NULL,
    until    timestamptz NOT NULL
);
