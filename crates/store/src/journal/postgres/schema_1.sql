-- Strings are UTF-8 in bytea: text cannot hold NUL, and depends on the database's encoding and collation.
-- To read them in psql, SET bytea_output = 'escape'.

CREATE TABLE runs (
    workspace bytea NOT NULL,
    run       bytea NOT NULL,
    head      bigint NOT NULL,
    PRIMARY KEY (workspace, run)
);

CREATE TABLE entries (
    workspace bytea NOT NULL,
    run       bytea NOT NULL,
    number    bigint NOT NULL,
    format    bigint NOT NULL,
    body      bytea NOT NULL,
    mac       bytea NOT NULL,
    PRIMARY KEY (workspace, run, number)
);

CREATE TABLE snapshots (
    workspace bytea NOT NULL,
    run       bytea NOT NULL,
    number    bigint NOT NULL,
    format    bigint NOT NULL,
    body      bytea NOT NULL,
    mac       bytea NOT NULL,
    PRIMARY KEY (workspace, run)
);

-- `listing` is the whole row as JSON. The other columns are for finding and ordering it.
CREATE TABLE sessions (
    workspace  bytea NOT NULL,
    session    bytea NOT NULL,
    run        bytea NOT NULL,
    status     bytea NOT NULL,
    workflow   bytea NOT NULL,
    slug       bytea NOT NULL,
    waiting    boolean NOT NULL,
    updated_at bigint NOT NULL,
    listing    bytea NOT NULL,
    -- An append replaces its own run's row by the first key, and fails on another run's by the second.
    PRIMARY KEY (workspace, session, run),
    CONSTRAINT session_has_one_run UNIQUE (workspace, session)
);

CREATE INDEX sessions_by_workspace ON sessions (workspace, waiting DESC, updated_at DESC, session);
CREATE INDEX sessions_by_status ON sessions (workspace, status, waiting DESC, updated_at DESC, session);
CREATE INDEX sessions_by_workflow ON sessions (workspace, workflow, waiting DESC, updated_at DESC, session);
CREATE INDEX sessions_by_slug ON sessions (workspace, slug, waiting DESC, updated_at DESC, session);

CREATE TABLE durations (
    workspace bytea NOT NULL,
    workflow  bytea NOT NULL,
    activity  bytea NOT NULL,
    millis    bigint NOT NULL,
    PRIMARY KEY (workspace, workflow, activity)
);

CREATE TABLE texts (
    hash bytea PRIMARY KEY,
    body bytea NOT NULL
);

CREATE TABLE settings (
    name  text PRIMARY KEY,
    value bytea NOT NULL
);
