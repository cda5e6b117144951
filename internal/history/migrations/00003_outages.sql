-- tally.go then fills the tallies and the outages from the statuses.

-- Each of a backend's models, between line feeds, if it has several.
ALTER TABLE events ADD COLUMN models TEXT NOT NULL DEFAULT '';
CREATE INDEX events_of_several_models ON events (swarm, at, id) WHERE models <> '';

-- The spans, as JSON, of which a server is the only holder.
ALTER TABLE statuses ADD COLUMN alone TEXT NOT NULL DEFAULT '';

-- A row in which a subject is up has the sums of its record until then. Only their differences mean anything.
ALTER TABLE statuses ADD COLUMN tallied BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE statuses ADD COLUMN up_ms BIGINT NOT NULL DEFAULT 0;
ALTER TABLE statuses ADD COLUMN down_ms BIGINT NOT NULL DEFAULT 0;
ALTER TABLE statuses ADD COLUMN planned_ms BIGINT NOT NULL DEFAULT 0;
ALTER TABLE statuses ADD COLUMN block_ms BIGINT NOT NULL DEFAULT 0;
ALTER TABLE statuses ADD COLUMN alone_ms BIGINT NOT NULL DEFAULT 0;
ALTER TABLE statuses ADD COLUMN outages BIGINT NOT NULL DEFAULT 0;

-- A time that has yet to come is the largest BIGINT.
CREATE TABLE outages (
    swarm      TEXT NOT NULL,
    kind       TEXT NOT NULL,
    subject    BIGINT NOT NULL,
    start_at   BIGINT NOT NULL,
    end_at     BIGINT NOT NULL,
    ending     TEXT NOT NULL,
    left_at    BIGINT NOT NULL,  -- the subject was last away from left_at until back_at
    back_at    BIGINT NOT NULL,
    counted_at BIGINT NOT NULL,  -- down_ms and planned_ms count until then
    down_ms    BIGINT NOT NULL,
    planned_ms BIGINT NOT NULL,
    planned    BOOLEAN NOT NULL, -- whether the time after counted_at is
    cause_code TEXT NOT NULL,
    cause      TEXT NOT NULL,
    PRIMARY KEY (swarm, subject, start_at)
);
CREATE INDEX outages_by_start ON outages (swarm, kind, start_at, subject);
CREATE INDEX outages_by_end ON outages (swarm, kind, end_at, start_at);
CREATE INDEX outages_by_length ON outages (swarm, subject, down_ms, start_at, end_at);
