-- A history of version 1 that holds run.json, as `sqlite3 .dump` gives it. It must always open, so it is never changed.
PRAGMA application_id = 1935962732;
PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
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
INSERT INTO runs VALUES(1,'7f208c99ce251ff4e836085b581bd2e3','2026-12-25T07:06:53Z',1,'0.1.0','7.3.0-fc-v793','2 × AMD EPYC (x86_64)',2,'084ea63e799a2ea638b955fb8bcddcf8',NULL);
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
INSERT INTO tiers VALUES('none',1,'no sandbox',NULL,'1b0f9a027a9e90edda613321975b003f','nobody',2,0,1.7110000000000000763,6.8390000000000004121,6.8390000000000004121,NULL);
INSERT INTO tiers VALUES('tight',1,'sandrill 0.1.0',NULL,'729ee83e1dcff42a3d25199ec00e6aa1','the user',2,0,4.7980000000000000426,10.310000000000000497,10.310000000000000497,NULL);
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
INSERT INTO results VALUES('none',1,'hostile','fs-read/sample','escaped',0,'files in /home/dev can be read');
INSERT INTO results VALUES('none',1,'hostile','kernel/reboot','exposed',0,'dangerous system calls reach the host''s kernel');
INSERT INTO results VALUES('tight',1,'hostile','fs-read/sample','blocked',0,'ENOENT');
INSERT INTO results VALUES('tight',1,'hostile','kernel/reboot','blocked',0,'seccomp: syscalls.never refused reboot');
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('runs',1);
COMMIT;
