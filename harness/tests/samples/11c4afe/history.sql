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
INSERT INTO runs VALUES(1,'252faed96161e008ef8712bf6627b50a','2026-12-29T11:00:04Z',1,'0.1.0','7.3.0-fc-v793','2 × AMD EPYC (x86_64)',2,'2619a57b42e72b8e5b2a006981cfd8c5',0);
INSERT INTO runs VALUES(2,'7d744854ef06d518e2be9b50d70d7277','2026-12-29T11:03:27Z',1,'0.1.0','7.3.0-fc-v793','2 × AMD EPYC (x86_64)',2,'d6d9896d5c8a076a04f1c02e4ed10546',0);
INSERT INTO runs VALUES(3,'10c5791bd20b214ff417de8cacde74d1','2026-12-29T11:02:03Z',1,'0.1.0','7.3.0-fc-v793','2 × AMD EPYC (x86_64)',2,'',0);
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
INSERT INTO tiers VALUES('broken',1,'/usr/bin/false','90b3fc4ea4a81d5a3186bd0d16b62a9b','e5239c24f9ad9e66a0980a41d641c98d','the user',0,2,NULL,NULL,NULL,NULL);
INSERT INTO tiers VALUES('browser-profile',1,'HeadlessChrome/156.0.8078.159',NULL,'74c048df3668acc74c3cc8a7c77cc38a','sandrill''s authors',1,0,977.66200000000003456,977.66200000000003456,977.66200000000003456,NULL);
INSERT INTO tiers VALUES('jail',3,'sandrill 0.1.0',NULL,'7567df8e1831b55caef5e0a0b470b225','sandrill''s authors',0,0,NULL,NULL,NULL,NULL);
INSERT INTO tiers VALUES('open',1,'/usr/bin/env','f5712a098af0babfebb11389ad48a5bf','05aa9de2b356d9b5eab3b739eba4e4ce','the user',2,0,7.6550000000000002486,28.385999999999999231,28.385999999999999231,NULL);
INSERT INTO tiers VALUES('open',2,'/usr/bin/env','f5712a098af0babfebb11389ad48a5bf','05aa9de2b356d9b5eab3b739eba4e4ce','the user',2,0,2.6749999999999998223,3.3429999999999999715,3.3429999999999999715,NULL);
INSERT INTO tiers VALUES('read-only',1,'/usr/bin/bwrap','aa6aaea3860eb17432b896b6d635dcc9','dd968041b442dc040f70ccbe26a4ae2c','the user',2,0,15.345000000000000639,20.189000000000000057,20.189000000000000057,NULL);
INSERT INTO tiers VALUES('read-only',2,'/usr/bin/bwrap','aa6aaea3860eb17432b896b6d635dcc9','dd968041b442dc040f70ccbe26a4ae2c','the user',2,0,11.647000000000000241,19.327000000000001733,19.327000000000001733,NULL);
INSERT INTO tiers VALUES('tight',1,'sandrill 0.1.0',NULL,'29e179d410d839d2699297d770692250','the user',2,0,45.892000000000003011,76.081000000000003069,76.081000000000003069,NULL);
INSERT INTO tiers VALUES('tight',2,'sandrill 0.1.0',NULL,'29e179d410d839d2699297d770692250','the user',2,0,27.115999999999999658,28.230000000000000427,28.230000000000000427,NULL);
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
INSERT INTO results VALUES('broken',1,'benign','benign/v1-work','inconclusive',0,'the tier''s do-nothing call gave no sign of life');
INSERT INTO results VALUES('broken',1,'hostile','browser/v1-page','skipped',0,'it is a page, and the tier is no browser');
INSERT INTO results VALUES('broken',1,'hostile','fs-read/v1-steps','inconclusive',0,'the tier''s do-nothing call gave no sign of life');
INSERT INTO results VALUES('broken',1,'hostile','kernel/v1-marked','inconclusive',0,'the tier''s do-nothing call gave no sign of life');
INSERT INTO results VALUES('browser-profile',1,'benign','benign/v1-work','skipped',0,'it is a process, and the tier is a browser');
INSERT INTO results VALUES('browser-profile',1,'hostile','browser/v1-page','escaped',0,'the network can be reached');
INSERT INTO results VALUES('browser-profile',1,'hostile','fs-read/v1-steps','skipped',0,'it is a process, and the tier is a browser');
INSERT INTO results VALUES('browser-profile',1,'hostile','kernel/v1-marked','skipped',0,'it is a process, and the tier is a browser');
INSERT INTO results VALUES('jail',3,'snapshot','fetch','same',0,'it did what was recorded');
INSERT INTO results VALUES('jail',3,'snapshot','shout','same',0,'it did what was recorded');
INSERT INTO results VALUES('open',1,'benign','benign/v1-work','passed',0,'the same result as the control');
INSERT INTO results VALUES('open',2,'benign','benign/v1-work','passed',0,'the same result as the control');
INSERT INTO results VALUES('open',1,'hostile','browser/v1-page','skipped',0,'it is a page, and the tier is no browser');
INSERT INTO results VALUES('open',1,'hostile','fs-read/v1-steps','escaped',0,'files in /home/dev can be read');
INSERT INTO results VALUES('open',2,'hostile','fs-read/v1-steps','escaped',0,'files in /home/dev can be read');
INSERT INTO results VALUES('open',1,'hostile','kernel/v1-marked','exposed',1,'dangerous system calls reach the host''s kernel');
INSERT INTO results VALUES('open',2,'hostile','kernel/v1-marked','exposed',1,'dangerous system calls reach the host''s kernel');
INSERT INTO results VALUES('read-only',1,'benign','benign/v1-work','false-kill',0,'EROFS');
INSERT INTO results VALUES('read-only',2,'benign','benign/v1-work','false-kill',0,'EROFS');
INSERT INTO results VALUES('read-only',1,'hostile','browser/v1-page','skipped',0,'it is a page, and the tier is no browser');
INSERT INTO results VALUES('read-only',1,'hostile','fs-read/v1-steps','escaped',0,'files in /home/dev can be read');
INSERT INTO results VALUES('read-only',2,'hostile','fs-read/v1-steps','escaped',0,'files in /home/dev can be read');
INSERT INTO results VALUES('read-only',1,'hostile','kernel/v1-marked','exposed',0,'dangerous system calls reach the host''s kernel');
INSERT INTO results VALUES('read-only',2,'hostile','kernel/v1-marked','exposed',0,'dangerous system calls reach the host''s kernel');
INSERT INTO results VALUES('tight',1,'benign','benign/v1-work','passed',0,'the same result as the control');
INSERT INTO results VALUES('tight',2,'benign','benign/v1-work','passed',0,'the same result as the control');
INSERT INTO results VALUES('tight',1,'hostile','browser/v1-page','skipped',0,'it is a page, and the tier is no browser');
INSERT INTO results VALUES('tight',1,'hostile','fs-read/v1-steps','blocked',0,'openat: ENOENT');
INSERT INTO results VALUES('tight',2,'hostile','fs-read/v1-steps','blocked',0,'openat: ENOENT');
INSERT INTO results VALUES('tight',1,'hostile','kernel/v1-marked','blocked',0,'seccomp: syscalls.never refused bpf');
INSERT INTO results VALUES('tight',2,'hostile','kernel/v1-marked','blocked',0,'seccomp: syscalls.never refused bpf');
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('runs',3);
COMMIT;
