-- +goose Up

ALTER TABLE voucherd.vouchers
    ADD COLUMN buyer_group     text NOT NULL DEFAULT '',
    ADD COLUMN waitlist        boolean NOT NULL DEFAULT false,
    ADD COLUMN draw_at         timestamptz,
    -- The drand chain of the draw. An empty one is the server's own randomness.
    ADD COLUMN beacon_chain    text NOT NULL DEFAULT '',
    ADD COLUMN beacon_key      text NOT NULL DEFAULT '',
    ADD COLUMN beacon_genesis  bigint NOT NULL DEFAULT 0,
    ADD COLUMN beacon_period   bigint NOT NULL DEFAULT 0,
    ADD COLUMN draw_closed_at  timestamptz,
    ADD COLUMN draw_entries    bigint NOT NULL DEFAULT 0,
    ADD COLUMN draw_digest     text NOT NULL DEFAULT '',
    ADD COLUMN draw_randomness text NOT NULL DEFAULT '',
    ADD COLUMN draw_round      bigint NOT NULL DEFAULT 0,
    ADD COLUMN draw_signature  text NOT NULL DEFAULT '',
    ADD COLUMN waiting         bigint NOT NULL DEFAULT 0,
    ADD COLUMN entries_made    bigint NOT NULL DEFAULT 0;
CREATE INDEX vouchers_serving ON voucherd.vouchers (id) WHERE waiting > 0;
CREATE INDEX vouchers_drawing ON voucherd.vouchers (draw_at) WHERE draw_at IS NOT NULL AND draw_randomness = '';

-- One row for each ticket. A buyer who enters again after the draw has a second.
CREATE TABLE voucherd.entries (
    voucher_id text COLLATE "C" NOT NULL,
    ticket     text COLLATE "C" NOT NULL,
    user_id    text COLLATE "C" NOT NULL,
    -- It stays 'waiting' when the sale ends, which no event marks. The API then says 'lost'.
    status     text NOT NULL,
    in_draw    boolean NOT NULL,
    order_id   bigint,
    -- Of the entry's latest event. Those who wait outside a draw are served in this order.
    version    bigint NOT NULL,
    updated_at timestamptz NOT NULL,
    CONSTRAINT entries_pkey PRIMARY KEY (voucher_id, ticket),
    CONSTRAINT entries_known_status CHECK (status IN ('waiting', 'won', 'left', 'lost'))
);

-- A user who was granted the orders could not project or compare them without the entries.
-- +goose StatementBegin
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('GRANT %s ON voucherd.entries TO %s', privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
        WHERE oid = 'voucherd.orders'::regclass
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;
-- +goose StatementEnd
