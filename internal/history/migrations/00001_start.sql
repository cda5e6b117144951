-- The same statements run on SQLite and PostgreSQL. Times are Unix milliseconds unless stated.
-- A subject is the first 8 bytes of the SHA-256 of its kind, a zero byte and its ID, big-endian.

-- Every fenced write starts by locking its swarm's row.
CREATE TABLE swarms (
    swarm           TEXT PRIMARY KEY,
    fence           BIGINT NOT NULL,
    last_write      TEXT NOT NULL DEFAULT '',  -- a random token, by which a writer knows its own commit
    last_event      BIGINT NOT NULL DEFAULT 0,
    seen_at         BIGINT NOT NULL DEFAULT 0, -- the last good crawl
    simulated_until BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE states (
    swarm TEXT NOT NULL,
    name  TEXT NOT NULL,
    value BYTEA NOT NULL,
    PRIMARY KEY (swarm, name)
);

CREATE TABLE events (
    swarm   TEXT NOT NULL,
    id      BIGINT NOT NULL,
    at      BIGINT NOT NULL,
    kind    TEXT NOT NULL,
    model   TEXT NOT NULL,
    peer_id TEXT NOT NULL,
    summary TEXT NOT NULL,
    PRIMARY KEY (swarm, at, id)
);
CREATE INDEX events_by_kind ON events (swarm, kind, at, id);
CREATE INDEX events_by_model ON events (swarm, model, at, id);
CREATE INDEX events_by_peer ON events (swarm, peer_id, at, id);

-- The stretches of time in which the swarm, or the fleet, was observed without a break.
CREATE TABLE watches (
    swarm    TEXT NOT NULL,
    watched  TEXT NOT NULL,
    start_at BIGINT NOT NULL,
    end_at   BIGINT NOT NULL,
    PRIMARY KEY (swarm, watched, start_at)
);

-- A subject has its status from one row until its next: 0 unknown, 1 up, 2 down.
CREATE TABLE statuses (
    swarm   TEXT NOT NULL,
    subject BIGINT NOT NULL,
    at      BIGINT NOT NULL,
    status  INTEGER NOT NULL,
    PRIMARY KEY (swarm, subject, at)
);

-- Sums over the readings in one step. Time leads the key, so that a crawl writes to few pages.
CREATE TABLE summaries (
    swarm      TEXT NOT NULL,
    step       BIGINT NOT NULL,
    at         BIGINT NOT NULL,
    subject    BIGINT NOT NULL,
    readings   BIGINT NOT NULL,
    servers    BIGINT NOT NULL,
    blocks     BIGINT NOT NULL,
    throughput DOUBLE PRECISION NOT NULL,
    speed      DOUBLE PRECISION NOT NULL,
    probes     BIGINT NOT NULL,
    round_trip BIGINT NOT NULL, -- microseconds, over the probes
    PRIMARY KEY (swarm, step, at, subject)
);

CREATE TABLE peers (
    swarm       TEXT NOT NULL,
    id          TEXT NOT NULL,
    name        TEXT NOT NULL,
    folded_name TEXT NOT NULL,
    first_seen  BIGINT NOT NULL,
    last_seen   BIGINT,        -- null while it is listed
    details     TEXT NOT NULL, -- JSON
    PRIMARY KEY (swarm, id)
);
CREATE INDEX peers_by_name ON peers (swarm, folded_name);

CREATE TABLE container_samples (
    swarm     TEXT NOT NULL,
    grade     INTEGER NOT NULL, -- higher grades are sparser and so reach further back
    at        BIGINT NOT NULL,  -- microseconds
    endpoint  BIGINT NOT NULL,  -- a subject, with the tenant as its kind
    container TEXT NOT NULL,
    metrics   BYTEA NOT NULL,
    PRIMARY KEY (swarm, grade, at, endpoint, container)
);
