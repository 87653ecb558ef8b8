//! The journal in PostgreSQL, which replicas share. A read is one round trip, and a write two.

mod connector;
mod failure;
mod parameters;
mod password_file;
mod pool;
mod schema;
mod servers;
mod statement;
mod tls;
mod upkeep;

use std::collections::BTreeMap;

use tokio_postgres::{Client, Row};

use super::{Append, Appended, Entry, Filter, Hit, Journal, JournalError, Listing, RunKey, Tail, Upkeep, sql};
use connector::Connector;
use failure::Failure;
pub use parameters::Environment;
use parameters::Parameters;
use pool::Pool;
use statement::{Parameter, Value, query};

/// The request is cut out as text, since PostgreSQL's JSON refuses some strings.
const DIALECT: sql::Dialect<'_> = sql::Dialect {
    table: "sessions",
    brace: "'{'::bytea",
    older_words: r#"convert_to(lower('"words":"' || convert_from(session || ' ' || workflow || ' ', 'UTF8')
        || substring(convert_from(listing, 'UTF8') FROM '"request":"((?:[^"\\]|\\.)*)"')), 'UTF8')"#,
};

/// Its methods block: call them from a plain thread or `spawn_blocking`. It can be created and dropped anywhere.
pub struct PostgresJournal {
    pool: Pool,
}

impl PostgresJournal {
    /// Checks the settings only. The database is first reached, and migrated, by the first call.
    pub fn connect(url: &str, environment: &Environment) -> Result<PostgresJournal, JournalError> {
        let connector = Parameters::read(url, environment).and_then(|parameters| Connector::new(&parameters));
        let pool = connector.and_then(Pool::new);
        let pool =
            pool.map_err(|cause| JournalError::Unavailable(format!("cannot use the database settings: {cause}")))?;
        Ok(PostgresJournal { pool })
    }

    /// Runs a statement that only reads, and decodes each row.
    fn rows<T>(
        &self,
        statement: &str,
        parameters: &[Parameter<'_>],
        decode: impl Fn(&Row) -> Result<T, Failure>,
    ) -> Result<Vec<T>, JournalError> {
        self.pool.read(async |client| query(client, statement, parameters).await?.iter().map(&decode).collect())
    }

    /// Which of an append's indexes another run has.
    fn taken_index(&self, append: &Append<'_>) -> Result<Option<String>, JournalError> {
        let statement = "
            SELECT session FROM sessions WHERE workspace = $1 AND run <> $2 AND session = ANY ($3)
            ORDER BY array_position($3, session) LIMIT 1";
        let (RunKey { workspace, run }, indexes) = (append.run, column(append.listings, |it| it.index.as_bytes()));
        Ok(self.rows(statement, &[&workspace.as_bytes(), &run.as_bytes(), &indexes], |row| text(row, 0))?.pop())
    }
}

impl Journal for PostgresJournal {
    fn locate(&self, workspace: &str, session: &str) -> Result<Option<String>, JournalError> {
        Ok(self.rows(sql::LOCATE, &[&workspace.as_bytes(), &session.as_bytes()], |row| text(row, 0))?.pop())
    }

    fn read(&self, run: RunKey<'_>, after: u64) -> Result<Option<Tail>, JournalError> {
        let rows =
            self.rows(sql::READ, &[&run.workspace.as_bytes(), &run.run.as_bytes(), &sql::integer(after)], |row| {
                let number: Option<i64> = row.try_get(0)?;
                Ok((unsigned(row, 4)?, number.map(|_| entry(row)).transpose()?))
            })?;
        let head = rows.first().map(|(head, _)| *head);
        Ok(head.map(|head| Tail { head, entries: rows.into_iter().filter_map(|(_, entry)| entry).collect() }))
    }

    fn snapshot(&self, run: RunKey<'_>) -> Result<Option<Entry>, JournalError> {
        Ok(self.rows(sql::SNAPSHOT, &[&run.workspace.as_bytes(), &run.run.as_bytes()], entry)?.pop())
    }

    fn append(&self, append: &Append<'_>) -> Result<Appended, JournalError> {
        let parameters = append_parameters(append);
        let parameters: Vec<Parameter<'_>> = parameters.iter().map(Box::as_ref).collect();
        let has_moved =
            self.pool.write(async |client| match query(client, include_str!("append.sql"), &parameters).await {
                Ok(moved) => Ok(Some(!moved.is_empty())),
                // The transaction has failed, so its commit keeps nothing.
                Err(error) if error.as_db_error().and_then(|it| it.constraint()) == Some("session_has_one_run") => {
                    Ok(None)
                }
                Err(error) => Err(error.into()),
            })?;
        Ok(match has_moved {
            Some(true) => Appended::Committed,
            Some(false) => Appended::Conflict,
            None => self.taken_index(append)?.map_or(Appended::Conflict, Appended::IndexTaken),
        })
    }

    fn list(&self, workspace: &str, filter: &Filter) -> Result<Vec<Listing>, JournalError> {
        let values = column(&sql::values(filter), |value| value.clone().into_bytes());
        let (workspace, (limit, offset)) = (workspace.as_bytes(), sql::limit_and_offset(filter));
        let mut parameters: Vec<Parameter<'_>> = vec![&workspace, &limit, &offset];
        parameters.extend(values.iter().map(|value| value as Parameter<'_>));
        self.rows(&sql::list(&DIALECT, filter), &parameters, |row| Ok(sql::decode_listing(&text(row, 0)?)?))
    }

    fn hits(&self, workspace: &str, filter: &Filter) -> Result<Vec<Hit>, JournalError> {
        let values: Vec<_> = [workspace.to_owned()].into_iter().chain(sql::values(filter)).map(Vec::from).collect();
        self.rows(&sql::hits(&DIALECT, filter), &column(&values, |value| value as Parameter<'_>), |row| {
            Ok(Hit {
                index: text(row, 0)?,
                status: text(row, 1)?,
                is_waiting: row.try_get(2)?,
                updated_at: row.try_get(3)?,
            })
        })
    }

    fn last_duration(&self, workspace: &str, workflow: &str, activity: &str) -> Result<Option<u64>, JournalError> {
        let key: [Parameter<'_>; 3] = [&workspace.as_bytes(), &workflow.as_bytes(), &activity.as_bytes()];
        Ok(self.rows(sql::LAST_DURATION, &key, |row| unsigned(row, 0))?.pop())
    }

    fn put_texts(&self, texts: &[(&str, &str)]) -> Result<(), JournalError> {
        self.pool.write(async |client| insert_texts(client, texts).await)
    }

    fn texts(&self, hashes: &[&str]) -> Result<Vec<Option<String>>, JournalError> {
        let statement = "
            SELECT (SELECT body FROM texts WHERE hash = wanted)
            FROM unnest($1::bytea[]) WITH ORDINALITY AS asked (wanted, place) ORDER BY place";
        self.rows(statement, &[&column(hashes, |hash| hash.as_bytes())], |row| {
            row.try_get::<_, Option<&[u8]>>(0)?.map(|_| text(row, 0)).transpose()
        })
    }

    fn claim_key(&self, fingerprint: &str) -> Result<String, JournalError> {
        self.pool.write(async |client| {
            query(client, sql::CLAIM_KEY, &[&fingerprint.as_bytes()]).await?;
            text(&client.query_typed_one(sql::CLAIMED_KEY, &[]).await?, 0)
        })
    }

    fn refile(&self, from: &str, to: &str) -> Result<(), JournalError> {
        let updates = sql::TABLES_OF_RUNS.map(|table| {
            let rows = "workspace = $1 AND run IN (SELECT run FROM movable)";
            format!("moved_{table} AS (UPDATE {table} SET workspace = $2 WHERE {rows})")
        });
        let statement = format!("WITH movable AS ({}), {} SELECT", sql::MOVABLE_RUNS, updates.join(", "));
        self.pool
            .write(async |client| Ok(query(client, &statement, &[&from.as_bytes(), &to.as_bytes()]).await.map(drop)?))
    }

    fn upkeep(&self) -> &dyn Upkeep {
        self
    }

    fn ping(&self) -> Result<(), JournalError> {
        // The lock that any writer takes, so it keeps none of them waiting.
        let lock = format!("LOCK TABLE {}, durations, texts IN ROW EXCLUSIVE MODE", sql::TABLES_OF_RUNS.join(", "));
        self.pool.write(async |client| {
            query(client, &lock, &[]).await?;
            schema::pending_migrations(client).await.map(drop)
        })
    }
}

async fn insert_texts(client: &Client, texts: &[(&str, &str)]) -> Result<(), Failure> {
    // Writers that lock rows in one order cannot deadlock.
    let statement =
        "INSERT INTO texts SELECT * FROM unnest($1::bytea[], $2::bytea[]) ORDER BY 1 ON CONFLICT DO NOTHING";
    let (hashes, bodies) = (column(texts, |text| text.0.as_bytes()), column(texts, |text| text.1.as_bytes()));
    Ok(query(client, statement, &[&hashes, &bodies]).await.map(drop)?)
}

/// The parameters of `append.sql`, in order. Rows travel as one array per column.
fn append_parameters<'a>(append: &Append<'a>) -> Vec<Box<dyn Value + 'a>> {
    let (expected_head, new_head) = sql::heads(append);
    let mut parameters: Vec<Box<dyn Value>> = vec![
        Box::new(append.run.workspace.as_bytes()),
        Box::new(append.run.run.as_bytes()),
        Box::new(expected_head),
        Box::new(new_head),
    ];
    for entries in [append.entries, append.snapshot.map(std::slice::from_ref).unwrap_or_default()] {
        parameters.push(Box::new(column(entries, |entry| sql::integer(entry.number))));
        parameters.push(Box::new(column(entries, |entry| i64::from(entry.format))));
        parameters.push(Box::new(column(entries, |entry| entry.body.as_bytes())));
        parameters.push(Box::new(column(entries, |entry| entry.mac.as_bytes())));
    }
    let listings = last_by_key(append.listings, |listing| &listing.index);
    parameters.push(Box::new(column(&listings, |&listing| listing.index.as_bytes())));
    parameters.push(Box::new(column(&listings, |&listing| listing.status.as_bytes())));
    parameters.push(Box::new(column(&listings, |&listing| listing.workflow.as_bytes())));
    parameters.push(Box::new(column(&listings, |&listing| listing.slug.as_bytes())));
    parameters.push(Box::new(column(&listings, |&listing| listing.waiting.is_some())));
    parameters.push(Box::new(column(&listings, |&listing| listing.updated_at)));
    parameters.push(Box::new(column(&listings, |&listing| sql::encode_listing(listing).into_bytes())));
    let durations = last_by_key(append.durations, |duration| (&duration.workflow, &duration.activity));
    parameters.push(Box::new(column(&durations, |&duration| duration.workflow.as_bytes())));
    parameters.push(Box::new(column(&durations, |&duration| duration.activity.as_bytes())));
    parameters.push(Box::new(column(&durations, |&duration| sql::integer(duration.millis))));
    parameters
}

fn column<'a, R, T>(rows: &'a [R], value: impl Fn(&'a R) -> T) -> Vec<T> {
    rows.iter().map(value).collect()
}

/// One statement may not write a row twice, and writers that lock rows in one order cannot deadlock.
fn last_by_key<'a, R, K: Ord>(rows: &'a [R], key: impl Fn(&'a R) -> K) -> Vec<&'a R> {
    rows.iter().map(|row| (key(row), row)).collect::<BTreeMap<_, _>>().into_values().collect()
}

fn entry(row: &Row) -> Result<Entry, Failure> {
    let format = u32::try_from(unsigned(row, 1)?).unwrap_or(u32::MAX);
    Ok(Entry { number: unsigned(row, 0)?, format, body: text(row, 2)?, mac: text(row, 3)? })
}

/// Lossy, so that a damaged row is reported by the check of its MAC, which knows the run and the entry.
fn text(row: &Row, column: usize) -> Result<String, Failure> {
    Ok(String::from_utf8_lossy(row.try_get(column)?).into_owned())
}

fn unsigned(row: &Row, column: usize) -> Result<u64, Failure> {
    Ok(row.try_get::<_, i64>(column)?.cast_unsigned())
}
