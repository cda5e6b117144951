-- schema2.go runs these statements, and then converts what SQL cannot.

-- An event's fields are JSON. Only those from schema 1 have a summary.
ALTER TABLE events RENAME COLUMN peer_id TO member;
ALTER TABLE events ADD COLUMN subject_kind TEXT NOT NULL DEFAULT 'peer';
ALTER TABLE events ADD COLUMN fields TEXT NOT NULL DEFAULT '{}';
UPDATE events SET subject_kind = CASE
    WHEN kind LIKE 'model%' THEN 'model'
    WHEN kind LIKE 'bootstrap%' THEN 'bootstrap'
    WHEN kind LIKE 'backend%' THEN 'backend'
    WHEN kind LIKE 'container%' THEN 'container'
    WHEN kind LIKE 'endpoint%' THEN 'endpoint'
    ELSE 'monitor' END
WHERE kind NOT LIKE 'server%';

ALTER TABLE statuses ADD COLUMN planned BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE statuses ADD COLUMN gone BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE statuses ADD COLUMN blocks INTEGER NOT NULL DEFAULT 0;
ALTER TABLE statuses ADD COLUMN cause_code TEXT NOT NULL DEFAULT '';
ALTER TABLE statuses ADD COLUMN cause TEXT NOT NULL DEFAULT '';

-- What each subject's key stands for, and what it was last called.
CREATE TABLE subjects (
    swarm   TEXT NOT NULL,
    kind    TEXT NOT NULL,
    subject BIGINT NOT NULL,
    id      TEXT NOT NULL,
    name    TEXT NOT NULL,
    PRIMARY KEY (swarm, kind, subject)
);

-- When the swarm, or the fleet, was last observed. Its baseline is in states, which changes less often.
CREATE TABLE sources (
    swarm   TEXT NOT NULL,
    source  TEXT NOT NULL,
    seen_at BIGINT NOT NULL,
    PRIMARY KEY (swarm, source)
);
INSERT INTO sources SELECT swarm, 'swarm', seen_at FROM swarms;
INSERT INTO sources SELECT swarm, 'fleet', max(end_at) FROM watches WHERE watched = 'fleet' GROUP BY swarm;
ALTER TABLE swarms DROP COLUMN seen_at;

-- The means over one step, of the subjects whose keys end in the shard's bits. means.go has their format.
-- It takes the place of summaries.
CREATE TABLE series (
    swarm TEXT NOT NULL,
    shard INTEGER NOT NULL,
    at    BIGINT NOT NULL,
    step  BIGINT NOT NULL,
    means BYTEA NOT NULL,
    PRIMARY KEY (swarm, shard, at, step)
);
