//! Migrates the schema, if a new connection finds it behind.

use tokio_postgres::Client;

use super::failure::Failure;
use super::pool::begin;
use crate::journal::sql;

/// Never edit one that has been released: add another.
const MIGRATIONS: &[&str] = &[include_str!("schema_1.sql")];
/// The advisory lock at which replicas that start together take turns.
const MIGRATION_LOCK: i64 = i64::from_be_bytes(*b"workflow");

/// After a failure the connection must be closed, which undoes a partial migration.
pub(super) async fn prepare(client: &Client) -> Result<(), Failure> {
    let exists = client.query_typed("SELECT WHERE to_regclass('journal_schema') IS NOT NULL", &[]).await?;
    if !exists.is_empty() && pending_migrations(client).await?.is_empty() {
        return Ok(());
    }
    client.batch_execute(&format!("{}; SELECT pg_advisory_xact_lock({MIGRATION_LOCK})", begin())).await?;
    client.batch_execute("CREATE TABLE IF NOT EXISTS journal_schema (version integer PRIMARY KEY)").await?;
    for migration in pending_migrations(client).await? {
        client.batch_execute(migration).await?;
        client
            .batch_execute("INSERT INTO journal_schema SELECT coalesce(max(version), 0) + 1 FROM journal_schema")
            .await?;
    }
    Ok(client.batch_execute("COMMIT").await?)
}

/// Fails if the schema is newer than this program.
pub(super) async fn pending_migrations(client: &Client) -> Result<&'static [&'static str], Failure> {
    let row = client.query_typed_one("SELECT coalesce(max(version), 0) FROM journal_schema", &[]).await?;
    Ok(sql::pending(MIGRATIONS, row.try_get::<_, i32>(0)?.cast_unsigned())?)
}
