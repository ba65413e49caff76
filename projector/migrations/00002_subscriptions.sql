-- +goose Up

-- A batch of the earlier release locks the checkpoint before it writes a row. So this waits for one
-- that is in flight, and the checkpoint that is copied below counts it.
LOCK TABLE voucherd.checkpoint IN ACCESS EXCLUSIVE MODE;

-- One row for each named reader of the log.
CREATE TABLE voucherd.subscriptions (
    name         text COLLATE "C" NOT NULL,
    -- The checkpoint: the last record applied. Its digest shows whether a log still holds it.
    log          text NOT NULL DEFAULT '',
    position     text NOT NULL DEFAULT '0',
    digest       text NOT NULL DEFAULT '',
    -- Which instance is active. It only saves work: the checkpoint is what keeps two apart.
    lease_holder text NOT NULL DEFAULT '',
    lease_from   timestamptz NOT NULL DEFAULT 'epoch',
    lease_until  timestamptz NOT NULL DEFAULT 'epoch',
    CONSTRAINT subscriptions_pkey PRIMARY KEY (name)
);
INSERT INTO voucherd.subscriptions (name, log, position, digest)
SELECT 'projector', log, position, digest FROM voucherd.checkpoint;

-- A running projector of the earlier release never looks at the schema's version again. Without
-- these tables, its next batch or renewal fails.
DROP TABLE voucherd.checkpoint, voucherd.projector_lease;
