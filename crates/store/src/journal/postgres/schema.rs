//! Readies a new PostgreSQL connection, and migrates the schema if it is behind.

use tokio_postgres::Client;

use super::Failure;
use crate::journal::sql;

/// Never edit one that has been released: add another.
const MIGRATIONS: &[&str] = &[include_str!("schema_1.sql")];
/// The advisory lock at which replicas that start together take turns.
const MIGRATION_LOCK: i64 = i64::from_be_bytes(*b"workflow");

/// Whatever the server's defaults, a commit must be durable and a writer must wait for another, not fail.
const SETTINGS: &str = "
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

/// After a failure the connection must be closed, which undoes a partial migration.
pub(super) async fn prepare(client: &Client) -> Result<(), Failure> {
    client.batch_execute(SETTINGS).await?;
    let exists = client.query_typed("SELECT WHERE to_regclass('journal_schema') IS NOT NULL", &[]).await?;
    if !exists.is_empty() && pending_migrations(client).await?.is_empty() {
        return Ok(());
    }
    // The lock comes before the transaction, so that the transaction sees the tables its last holder made.
    client.batch_execute(&format!("SELECT pg_advisory_lock({MIGRATION_LOCK})")).await?;
    client.batch_execute("BEGIN; CREATE TABLE IF NOT EXISTS journal_schema (version integer PRIMARY KEY)").await?;
    for migration in pending_migrations(client).await? {
        client.batch_execute(migration).await?;
        client
            .batch_execute("INSERT INTO journal_schema SELECT coalesce(max(version), 0) + 1 FROM journal_schema")
            .await?;
    }
    Ok(client.batch_execute(&format!("COMMIT; SELECT pg_advisory_unlock({MIGRATION_LOCK})")).await?)
}

/// Fails if the schema is newer than this program.
pub(super) async fn pending_migrations(client: &Client) -> Result<&'static [&'static str], Failure> {
    let row = client.query_typed_one("SELECT coalesce(max(version), 0) FROM journal_schema", &[]).await?;
    Ok(sql::pending(MIGRATIONS, row.try_get::<_, i32>(0)?.cast_unsigned())?)
}
