-- +goose Up

-- Says which deployment and log this database belongs to. It is no function of the log, so a replay
-- leaves it alone.
CREATE TABLE voucherd.stamp (
    only_row     boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    stamp        text NOT NULL,
    -- Running instances keep this a few seconds ahead.
    in_use_until timestamptz NOT NULL DEFAULT 'epoch'
);

-- Every command reads it first, also as a user who was granted only the earlier tables.
GRANT SELECT ON voucherd.stamp TO PUBLIC;
