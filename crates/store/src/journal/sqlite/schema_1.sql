CREATE TABLE runs (
    workspace TEXT NOT NULL,
    run       TEXT NOT NULL,
    head      INTEGER NOT NULL,
    PRIMARY KEY (workspace, run)
) STRICT, WITHOUT ROWID;

CREATE TABLE entries (
    workspace TEXT NOT NULL,
    run       TEXT NOT NULL,
    number    INTEGER NOT NULL,
    format    INTEGER NOT NULL,
    body      TEXT NOT NULL,
    mac       TEXT NOT NULL,
    PRIMARY KEY (workspace, run, number)
) STRICT;

CREATE TABLE snapshots (
    workspace TEXT NOT NULL,
    run       TEXT NOT NULL,
    number    INTEGER NOT NULL,
    format    INTEGER NOT NULL,
    body      TEXT NOT NULL,
    mac       TEXT NOT NULL,
    PRIMARY KEY (workspace, run)
) STRICT;

-- `listing` is the whole row as JSON. The other columns are for finding and ordering it.
CREATE TABLE sessions (
    workspace  TEXT NOT NULL,
    session    TEXT NOT NULL,
    run        TEXT NOT NULL,
    status     TEXT NOT NULL,
    workflow   TEXT NOT NULL,
    slug       TEXT NOT NULL,
    waiting    INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    listing    TEXT NOT NULL,
    PRIMARY KEY (workspace, session)
) STRICT;

CREATE INDEX sessions_by_workspace ON sessions (workspace, waiting DESC, updated_at DESC, session);
CREATE INDEX sessions_by_status ON sessions (workspace, status, waiting DESC, updated_at DESC, session);
CREATE INDEX sessions_by_workflow ON sessions (workspace, workflow, waiting DESC, updated_at DESC, session);
CREATE INDEX sessions_by_slug ON sessions (workspace, slug, waiting DESC, updated_at DESC, session);

CREATE TABLE durations (
    workspace TEXT NOT NULL,
    workflow  TEXT NOT NULL,
    activity  TEXT NOT NULL,
    millis    INTEGER NOT NULL,
    PRIMARY KEY (workspace, workflow, activity)
) STRICT, WITHOUT ROWID;

CREATE TABLE texts (
    hash TEXT PRIMARY KEY,
    body TEXT NOT NULL
) STRICT;

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT, WITHOUT ROWID;
