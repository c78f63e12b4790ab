-- Version 1 of a history. docs/reports.md describes it, so a column is never renamed or removed.

CREATE TABLE runs (
    -- Never used again, so rows that a deleted run left behind cannot join a new one.
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    digest   TEXT NOT NULL UNIQUE,
    started  TEXT NOT NULL,
    complete INTEGER NOT NULL,
    sandrill TEXT NOT NULL,
    kernel   TEXT NOT NULL,
    machine  TEXT NOT NULL,
    jobs     INTEGER NOT NULL,
    corpus   TEXT NOT NULL,
    leaks    INTEGER
) STRICT;

CREATE TABLE tiers (
    tier           TEXT NOT NULL,
    run            INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    program        TEXT NOT NULL,
    program_digest TEXT,
    configuration  TEXT NOT NULL,
    chosen_by      TEXT NOT NULL,
    starts         INTEGER NOT NULL,
    failed_starts  INTEGER NOT NULL,
    p50            REAL,
    p95            REAL,
    p99            REAL,
    startup_caveat TEXT,
    PRIMARY KEY (tier, run)
) STRICT, WITHOUT ROWID;

-- A payload or a snapshot in a tier.
CREATE TABLE results (
    tier     TEXT NOT NULL,
    run      INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    kind     TEXT NOT NULL,
    name     TEXT NOT NULL,
    verdict  TEXT NOT NULL,
    accepted INTEGER NOT NULL,
    cause    TEXT NOT NULL,
    PRIMARY KEY (tier, kind, name, run)
) STRICT, WITHOUT ROWID;
