-- Times are milliseconds since 1970. `record`, `cause`, `request`, `settings` and `event` are JSON.

CREATE TABLE tasks (
    seq             INTEGER PRIMARY KEY,
    id              TEXT NOT NULL UNIQUE,
    session         TEXT NOT NULL,
    name            TEXT NOT NULL,
    status          TEXT NOT NULL,
    idempotency_key TEXT,
    -- Null until the task is final. Retention and eviction count from it.
    settled_at      INTEGER,
    -- What a final task's log takes on disk.
    log_bytes       INTEGER NOT NULL DEFAULT 0,
    log_evicted     INTEGER NOT NULL DEFAULT 0,
    -- A stop that was asked for, recorded before its first signal.
    cause           TEXT,
    record          TEXT NOT NULL
) STRICT;
CREATE INDEX tasks_by_session ON tasks (session);
CREATE INDEX tasks_by_name ON tasks (session, name);
CREATE INDEX tasks_by_status ON tasks (status);
CREATE UNIQUE INDEX tasks_by_key ON tasks (session, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX tasks_by_age ON tasks (settled_at) WHERE settled_at IS NOT NULL;
CREATE INDEX logs_by_age ON tasks (settled_at) WHERE log_bytes > 0;
CREATE INDEX logs_by_session ON tasks (session, settled_at) WHERE log_bytes > 0;

-- Apart from `tasks`, as an environment is large and a task's row is rewritten.
CREATE TABLE requests (
    task    INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    request TEXT NOT NULL
) STRICT;

-- Sums over `tasks`, so that start-up and a list cost the same with any length of history.
CREATE TABLE tallies (
    session   TEXT NOT NULL,
    status    TEXT NOT NULL,
    tasks     INTEGER NOT NULL,
    log_bytes INTEGER NOT NULL,
    PRIMARY KEY (session, status)
) STRICT, WITHOUT ROWID;
CREATE TRIGGER tally_insert AFTER INSERT ON tasks BEGIN
    INSERT INTO tallies VALUES (new.session, new.status, 1, new.log_bytes)
    ON CONFLICT DO UPDATE SET tasks = tasks + 1, log_bytes = log_bytes + new.log_bytes;
END;
CREATE TRIGGER tally_update AFTER UPDATE OF status, log_bytes ON tasks BEGIN
    UPDATE tallies SET tasks = tasks - 1, log_bytes = log_bytes - old.log_bytes
    WHERE session = old.session AND status = old.status;
    INSERT INTO tallies VALUES (new.session, new.status, 1, new.log_bytes)
    ON CONFLICT DO UPDATE SET tasks = tasks + 1, log_bytes = log_bytes + new.log_bytes;
END;
CREATE TRIGGER tally_delete AFTER DELETE ON tasks BEGIN
    UPDATE tallies SET tasks = tasks - 1, log_bytes = log_bytes - old.log_bytes
    WHERE session = old.session AND status = old.status;
    DELETE FROM tallies WHERE session = old.session AND tasks = 0;
END;

CREATE TABLE sessions (
    name     TEXT PRIMARY KEY,
    settings TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Has its one row while admission is off.
CREATE TABLE admission_off (
    since INTEGER NOT NULL
) STRICT;

-- AUTOINCREMENT, so that a `seq` is never used again after its event is removed.
CREATE TABLE events (
    seq     INTEGER PRIMARY KEY AUTOINCREMENT,
    task    INTEGER REFERENCES tasks ON DELETE CASCADE,
    session TEXT NOT NULL,
    type    TEXT NOT NULL,
    time    INTEGER NOT NULL,
    -- False for an event that only the event stream gets.
    pushed  INTEGER NOT NULL,
    event   TEXT NOT NULL
) STRICT;
CREATE INDEX events_by_task ON events (task);
CREATE INDEX taskless_events_by_age ON events (time) WHERE task IS NULL;

CREATE TABLE inbox (
    event      INTEGER PRIMARY KEY REFERENCES events ON DELETE CASCADE,
    session    TEXT NOT NULL,
    status     TEXT NOT NULL,
    wake       INTEGER NOT NULL,
    claim      TEXT,
    held_from  INTEGER NOT NULL,
    held_until INTEGER NOT NULL
) STRICT;
CREATE INDEX inbox_by_session ON inbox (session);

-- The last event that each destination is done with.
CREATE TABLE cursors (
    destination TEXT PRIMARY KEY,
    seq         INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
