//! The PostgreSQL probe.

use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio_postgres::{
    Client, Config, Error, config,
    error::SqlState,
    tls::MakeTlsConnect,
    types::{ToSql, Type},
};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Endpoint, MAX_REPLY_BYTES, MAX_ROWS, Marker, ProbeFault, Query, Reach, Reply, marker_missing,
    shape,
};
use crate::{
    api::{duration::Duration, gate::SslMode},
    gates::net::tls,
    model::reason::Reason,
};

pub async fn run(query: &Query, endpoint: &Endpoint, timeout: Duration, reach: &Reach) -> Reply {
    let config = config(endpoint)?;
    let mut connector = MakeRustlsConnect::new(tls::client_config(
        endpoint.ssl_mode,
        endpoint.ca.as_deref(),
        endpoint.certificate.as_ref(),
    )?);
    let (reader, writer) = reach
        .connect(&endpoint.host, endpoint.port.unwrap_or(5432))
        .await?
        .into_split();
    let stream = tokio::io::join(reader.take(MAX_REPLY_BYTES as u64), writer);
    let tls = tls_for(&mut connector, &stream, &endpoint.host)?;
    let (client, connection) = config
        .connect_raw(stream, tls)
        .await
        .map_err(|error| login_fault(&error))?;
    let mut connection = AbortOnDropHandle::new(tokio::spawn(connection));

    let reply = converse(&client, query, timeout).await;
    let goodbye = async {
        // A pooler throws away a server connection that is left within a transaction.
        let _ = client.batch_execute("rollback").await;
        // Without its client the connection says goodbye, which keeps a reset out of the server's log.
        drop(client);
        (&mut connection).await
    };
    let _ = tokio::time::timeout(std::time::Duration::from_secs(1), goodbye).await;
    reply
}

fn config(endpoint: &Endpoint) -> Result<Config, ProbeFault> {
    let mut config = Config::new();
    config
        .user(endpoint.user()?)
        .application_name("revroll-probe");
    // Managed servers all have `postgres`, and seldom a database named after the user.
    config.dbname(endpoint.database.as_deref().unwrap_or("postgres"));
    config.password(endpoint.password.as_deref().unwrap_or_default());
    config.ssl_mode(match endpoint.ssl_mode {
        SslMode::Disable => config::SslMode::Disable,
        SslMode::Prefer => config::SslMode::Prefer,
        SslMode::Require | SslMode::VerifyCa | SslMode::VerifyFull => config::SslMode::Require,
    });
    Ok(config)
}

fn tls_for<S, M: MakeTlsConnect<S>>(
    connector: &mut M,
    _stream: &S,
    host: &str,
) -> Result<M::TlsConnect, ProbeFault> {
    connector
        .make_tls_connect(host)
        .map_err(|error| ProbeFault::new(Reason::TlsFailed, error.into().to_string()))
}

async fn converse(client: &Client, query: &Query, timeout: Duration) -> Reply {
    // The server would go on with a query whose client has given up.
    let begin = |mode: &str| {
        format!(
            "begin {mode}; set local statement_timeout = {}",
            timeout.std().as_millis()
        )
    };
    if let Some(Marker::Write(marker)) = &query.marker {
        write_marker(client, &begin("read write"), marker)
            .await
            .map_err(|error| query_fault(&error))?;
    }
    client
        .batch_execute(&begin("read only"))
        .await
        .map_err(|error| query_fault(&error))?;
    if let Some(Marker::Require(marker)) = &query.marker {
        match client
            .query(
                "select 1 from revroll_marker where marker = $1 limit 1",
                &[marker],
            )
            .await
        {
            Ok(rows) if !rows.is_empty() => {}
            Err(error) if error.code() != Some(&SqlState::UNDEFINED_TABLE) => {
                return Err(query_fault(&error));
            }
            _ => return Err(marker_missing()),
        }
    }
    shape(
        rows(client, query)
            .await
            .map_err(|error| query_fault(&error))?,
    )
}

async fn write_marker(client: &Client, begin: &str, marker: &str) -> Result<(), Error> {
    let prepare = "create table if not exists revroll_marker (marker varchar(63) not null); delete from revroll_marker";
    client.batch_execute(&format!("{begin}; {prepare}")).await?;
    client
        .execute("insert into revroll_marker values ($1)", &[&marker])
        .await?;
    client.batch_execute("commit").await
}

/// The server turns every type into JSON. Only text is read directly, since SHOW cannot be a subquery.
async fn rows(client: &Client, query: &Query) -> Result<Vec<Vec<Value>>, Error> {
    let text = query.text.trim().trim_end_matches(';');
    let types = vec![Type::TEXT; query.params.len()];
    let params: Vec<&(dyn ToSql + Sync)> = query.params.iter().map(|param| param as _).collect();
    // A prepared statement is a single one, so the query cannot end the read-only transaction and go on.
    let statement = client.prepare_typed(text, &types).await?;
    let columns = 0..statement.columns().len();
    if statement
        .columns()
        .iter()
        .all(|column| *column.type_() == Type::TEXT)
    {
        let rows = client.query(&statement, &params).await?;
        let cells = |row: &tokio_postgres::Row| {
            columns
                .clone()
                .map(|index| row.try_get::<_, Option<String>>(index).map(Value::from))
                .collect()
        };
        return rows.iter().map(cells).collect();
    }
    let names = columns
        .map(|index| format!("c{index}"))
        .collect::<Vec<String>>()
        .join(", ");
    let as_json = format!(
        "select json_build_array({names}) from (\n{text}\n) as q({names}) limit {}",
        MAX_ROWS + 1
    );
    let rows = client
        .query(&client.prepare_typed(&as_json, &types).await?, &params)
        .await?;
    rows.iter()
        .map(|row| {
            Ok(row
                .try_get::<_, Value>(0)?
                .as_array()
                .cloned()
                .unwrap_or_default())
        })
        .collect()
}

fn login_fault(error: &Error) -> ProbeFault {
    match error.as_db_error() {
        Some(refusal) => {
            let reason = match *refusal.code() {
                SqlState::INVALID_PASSWORD => Reason::BadPassword,
                SqlState::INVALID_CATALOG_NAME => Reason::DatabaseMissing,
                _ => Reason::LoginRefused,
            };
            ProbeFault::new(reason, refusal.message())
        }
        // The crate keeps its error kinds private.
        None if error.to_string().contains("TLS") => ProbeFault::classify(error, Reason::TlsFailed),
        None => ProbeFault::classify(error, Reason::BadReply),
    }
}

fn query_fault(error: &Error) -> ProbeFault {
    match error.as_db_error() {
        Some(refusal) if *refusal.code() == SqlState::QUERY_CANCELED => {
            ProbeFault::new(Reason::TimedOut, refusal.message())
        }
        Some(refusal) if refusal.message().contains("statement pooling") => ProbeFault::new(
            Reason::QueryFailed,
            "the pooler is in statement mode, which allows no read-only transaction; probe a pool in transaction or session mode",
        ),
        Some(refusal) => ProbeFault::new(Reason::QueryFailed, refusal.message()),
        None => ProbeFault::classify(error, Reason::BadReply),
    }
}
