-- +goose Up

-- These tables do not follow from the log, so a replay leaves them alone.

CREATE TABLE voucherd.webhook_endpoints (
    name       text COLLATE "C" NOT NULL,
    -- The URL, without anything that may be secret.
    label      text NOT NULL,
    state      text NOT NULL,
    -- A voucher that is older and has no mark shows that events have been imported.
    owed_from  timestamptz NOT NULL DEFAULT 'epoch',
    rewinds    bigint NOT NULL DEFAULT 0,
    failures   bigint NOT NULL DEFAULT 0,
    last_error text NOT NULL DEFAULT '',
    CONSTRAINT webhook_endpoints_pkey PRIMARY KEY (name),
    CONSTRAINT webhook_endpoints_known_state CHECK (state IN ('ok', 'disabled', 'lost'))
);

-- The last event of each voucher that has been queued for an endpoint, or that it does not want.
CREATE TABLE voucherd.webhook_marks (
    endpoint   text COLLATE "C" NOT NULL REFERENCES voucherd.webhook_endpoints ON DELETE CASCADE,
    voucher_id text COLLATE "C" NOT NULL,
    version    bigint NOT NULL,
    at         timestamptz,
    CONSTRAINT webhook_marks_pkey PRIMARY KEY (endpoint, voucher_id)
);

-- The next few thousand events of each endpoint, and those that are parked.
CREATE TABLE voucherd.webhook_queue (
    endpoint  text COLLATE "C" NOT NULL REFERENCES voucherd.webhook_endpoints ON DELETE CASCADE,
    id        text COLLATE "C" NOT NULL,
    place     bigint GENERATED ALWAYS AS IDENTITY,
    type      text NOT NULL,
    at        timestamptz,
    lane      text NOT NULL,
    event     text NOT NULL,
    parked_at timestamptz,
    error     text NOT NULL DEFAULT '',
    retry_at  timestamptz,
    CONSTRAINT webhook_queue_pkey PRIMARY KEY (endpoint, id)
);
CREATE INDEX webhook_queue_waiting ON voucherd.webhook_queue (endpoint, place) WHERE parked_at IS NULL;
CREATE INDEX webhook_queue_parked ON voucherd.webhook_queue (endpoint, retry_at) WHERE parked_at IS NOT NULL;

-- Has a row if the database began empty. If the log is older than that, endpoints may have been forgotten.
CREATE TABLE voucherd.webhook_origin (
    begun_at timestamptz NOT NULL,
    CONSTRAINT webhook_origin_pkey PRIMARY KEY (begun_at)
);
INSERT INTO voucherd.webhook_origin SELECT now() WHERE NOT EXISTS (SELECT FROM voucherd.vouchers);
