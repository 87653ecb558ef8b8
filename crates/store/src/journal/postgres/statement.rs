//! Statements that leave nothing behind on a connection, since a pooler may give the next one to another.

use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error, Row};

/// With its type known, a statement needs no name and no round trip to prepare it.
pub(super) trait Value: ToSql + Sync {
    fn sql_type(&self) -> Type;
}

pub(super) type Parameter<'a> = &'a dyn Value;

macro_rules! values {
    ($($rust:ty => $sql:ident,)*) => {
        $(impl Value for $rust {
            fn sql_type(&self) -> Type {
                Type::$sql
            }
        })*
    };
}

values! {
    i64 => INT8,
    &[u8] => BYTEA,
    Vec<u8> => BYTEA,
    Vec<i64> => INT8_ARRAY,
    Vec<bool> => BOOL_ARRAY,
    Vec<&[u8]> => BYTEA_ARRAY,
    Vec<Vec<u8>> => BYTEA_ARRAY,
}

pub(super) async fn query(client: &Client, statement: &str, parameters: &[Parameter<'_>]) -> Result<Vec<Row>, Error> {
    let typed: Vec<_> = parameters.iter().map(|value| (*value as &(dyn ToSql + Sync), value.sql_type())).collect();
    client.query_typed(statement, &typed).await
}
