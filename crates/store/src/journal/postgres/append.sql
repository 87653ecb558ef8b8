-- A whole append as one statement, so that it is atomic in one round trip.
-- Every write depends on `moved`, which has a row only if the head was $3 and is now $4.
WITH created AS (
    INSERT INTO runs SELECT $1::bytea, $2::bytea, $4::bigint WHERE $3::bigint = 0
    ON CONFLICT DO NOTHING RETURNING workspace, run
), advanced AS (
    UPDATE runs SET head = $4 WHERE workspace = $1 AND run = $2 AND head = $3 RETURNING workspace, run
), moved AS (
    SELECT * FROM created UNION ALL SELECT * FROM advanced
), new_entries AS (
    INSERT INTO entries SELECT * FROM moved, unnest($5::bigint[], $6::bigint[], $7::bytea[], $8::bytea[])
), new_snapshot AS (
    INSERT INTO snapshots SELECT * FROM moved, unnest($9::bigint[], $10::bigint[], $11::bytea[], $12::bytea[])
    ON CONFLICT (workspace, run) DO UPDATE
    SET number = excluded.number, format = excluded.format, body = excluded.body, mac = excluded.mac
), new_listings AS (
    INSERT INTO sessions (workspace, run, session, status, workflow, slug, waiting, updated_at, listing)
    SELECT * FROM moved,
        unnest($13::bytea[], $14::bytea[], $15::bytea[], $16::bytea[], $17::boolean[], $18::bigint[], $19::bytea[])
    ON CONFLICT (workspace, session, run) DO UPDATE
    SET status = excluded.status, workflow = excluded.workflow, slug = excluded.slug,
        waiting = excluded.waiting, updated_at = excluded.updated_at, listing = excluded.listing
), new_durations AS (
    INSERT INTO durations SELECT workspace, finished.* FROM moved, unnest($20::bytea[], $21::bytea[], $22::bigint[]) finished
    ON CONFLICT (workspace, workflow, activity) DO UPDATE SET millis = excluded.millis
)
SELECT FROM moved
