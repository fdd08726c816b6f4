//! The MySQL and MariaDB probe.

use std::net::IpAddr;

use mysql_async::{
    ClientIdentity, Conn, DriverError, Error, OptsBuilder, Params, Row, SslOpts,
    consts::ColumnType, prelude::Queryable,
};
use rustls::CertificateError;
use serde_json::Value;

use super::{
    Endpoint, MAX_ROWS, Marker, ProbeFault, Query, Reach, Reply, marker_missing, shape, too_large,
};
use crate::{
    api::{duration::Duration, gate::SslMode},
    gates::net::{dial::causes, tls},
    model::reason::Reason,
};

const ACCESS_DENIED: u16 = 1045;
const UNKNOWN_DATABASE: u16 = 1049;
const NO_SUCH_TABLE: u16 = 1146;
const MAX_PACKET_BYTES: usize = 64 * 1024;

pub async fn run(query: &Query, endpoint: &Endpoint, timeout: Duration, reach: &Reach) -> Reply {
    let mut connection = connect(endpoint, reach).await?;
    let reply = converse(&mut connection, query, timeout).await;
    if reply.is_ok() {
        // MySQL counts a connection that ends without a goodbye as aborted.
        let _ = connection.disconnect().await;
    }
    reply
}

async fn connect(endpoint: &Endpoint, reach: &Reach) -> Result<Conn, ProbeFault> {
    let port = endpoint.port.unwrap_or(3306);
    let addresses: Vec<IpAddr> = reach
        .resolve(&endpoint.host, port)
        .await?
        .iter()
        .map(|address| address.ip())
        .collect();
    let options = OptsBuilder::default()
        .ip_or_hostname(endpoint.host.as_str())
        .resolved_ips(Some(addresses))
        .tcp_port(port)
        // Otherwise the server could send the client to a Unix socket of its choice.
        .prefer_socket(false)
        .max_allowed_packet(Some(MAX_PACKET_BYTES))
        .user(Some(endpoint.user()?))
        .pass(endpoint.password.as_deref())
        .db_name(endpoint.database.as_deref());
    let ssl = ssl_options(endpoint)?;
    let second_try = match Conn::new(options.clone().ssl_opts(ssl.clone())).await {
        Ok(connection) => return Ok(connection),
        Err(Error::Driver(DriverError::NoClientSslFlagFromServer))
            if endpoint.ssl_mode == SslMode::Prefer =>
        {
            None
        }
        // The crate skips a name error only if its text holds this word, and rustls puts the expected name there. The chain
        // is checked before the name. The first try is with the real name, by which a proxy may route.
        Err(error) if endpoint.ssl_mode == SslMode::VerifyCa && is_misnamed(&error) => {
            ssl.map(|ssl| {
                ssl.with_danger_tls_hostname_override(Some("NotValidForName"))
                    .with_danger_skip_domain_validation(true)
            })
        }
        Err(error) => return Err(login_fault(&error)),
    };
    Conn::new(options.ssl_opts(second_try))
        .await
        .map_err(|error| login_fault(&error))
}

fn ssl_options(endpoint: &Endpoint) -> Result<Option<SslOpts>, ProbeFault> {
    // The crate builds its TLS client from the process's default provider.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let identity = endpoint.certificate.clone().map(|own| {
        ClientIdentity::new(
            own.certificate.into_bytes().into(),
            own.key.into_bytes().into(),
        )
    });
    let options = SslOpts::default().with_client_identity(identity);
    Ok(match endpoint.ssl_mode {
        SslMode::Disable => None,
        SslMode::Prefer | SslMode::Require => Some(options.with_danger_accept_invalid_certs(true)),
        SslMode::VerifyCa | SslMode::VerifyFull => {
            let roots = tls::trusted(endpoint.ca.as_deref())?
                .iter()
                .map(|root| root.to_vec().into())
                .collect();
            Some(
                options
                    .with_disable_built_in_roots(true)
                    .with_root_certs(roots),
            )
        }
    })
}

fn is_misnamed(error: &Error) -> bool {
    causes(error).any(|cause| {
        matches!(
            cause.downcast_ref(),
            Some(rustls::Error::InvalidCertificate(
                CertificateError::NotValidForNameContext { .. } | CertificateError::NotValidForName
            ))
        )
    })
}

async fn converse(connection: &mut Conn, query: &Query, timeout: Duration) -> Reply {
    // The server would go on with a query whose client has given up. Each flavour refuses the other's setting.
    let (millis, seconds) = (timeout.std().as_millis(), timeout.std().as_secs_f64());
    if connection
        .query_drop(format!("set max_execution_time = {millis}"))
        .await
        .is_err()
    {
        let _ = connection
            .query_drop(format!("set max_statement_time = {seconds}"))
            .await;
    }
    if let Some(Marker::Write(marker)) = &query.marker {
        write_marker(connection, marker)
            .await
            .map_err(|error| query_fault(&error))?;
    }
    // For the session, since DDL ends a transaction and would then go through.
    connection
        .query_drop("set session transaction read only")
        .await
        .map_err(|error| query_fault(&error))?;
    if let Some(Marker::Require(marker)) = &query.marker {
        match connection
            .exec_first::<Row, _, _>(
                "select 1 from revroll_marker where marker = ? limit 1",
                (marker,),
            )
            .await
        {
            Ok(Some(_)) => {}
            Err(Error::Server(refusal)) if refusal.code == NO_SUCH_TABLE => {
                return Err(marker_missing());
            }
            Ok(None) => return Err(marker_missing()),
            Err(error) => return Err(query_fault(&error)),
        }
    }
    shape(rows(connection, query).await?)
}

async fn write_marker(connection: &mut Conn, marker: &str) -> Result<(), Error> {
    connection
        .query_drop("create table if not exists revroll_marker (marker varchar(63) primary key)")
        .await?;
    connection.query_drop("delete from revroll_marker").await?;
    connection
        .exec_drop("insert into revroll_marker values (?)", (marker,))
        .await?;
    connection.query_drop("commit").await
}

async fn rows(connection: &mut Conn, query: &Query) -> Result<Vec<Vec<Value>>, ProbeFault> {
    let params = if query.params.is_empty() {
        Params::Empty
    } else {
        query.params.clone().into()
    };
    let mut result = connection
        .exec_iter(query.text.as_str(), params)
        .await
        .map_err(|error| query_fault(&error))?;
    let mut rows: Vec<Vec<Value>> = Vec::new();
    while let Some(row) = result.next().await.map_err(|error| query_fault(&error))? {
        if rows.len() == MAX_ROWS {
            return Err(too_large());
        }
        let columns = row.columns_ref().iter().enumerate();
        rows.push(
            columns
                .map(|(index, column)| cell(row.as_ref(index), column.column_type()))
                .collect(),
        );
    }
    Ok(rows)
}

fn cell(value: Option<&mysql_async::Value>, column: ColumnType) -> Value {
    use mysql_async::Value as Sql;
    match value {
        None | Some(Sql::NULL) => Value::Null,
        Some(Sql::Int(number)) => Value::from(*number),
        Some(Sql::UInt(number)) => Value::from(*number),
        Some(Sql::Float(number)) => Value::from(*number),
        Some(Sql::Double(number)) => Value::from(*number),
        Some(Sql::Bytes(bytes)) => {
            let is_json = matches!(
                column,
                ColumnType::MYSQL_TYPE_NEWDECIMAL | ColumnType::MYSQL_TYPE_JSON
            );
            let parsed = is_json
                .then(|| serde_json::from_slice(bytes).ok())
                .flatten();
            parsed.unwrap_or_else(|| Value::from(String::from_utf8_lossy(bytes)))
        }
        Some(time @ (Sql::Date(..) | Sql::Time(..))) => {
            Value::from(time.as_sql(true).trim_matches('\''))
        }
    }
}

fn login_fault(error: &Error) -> ProbeFault {
    match error {
        Error::Server(refusal) if refusal.code == ACCESS_DENIED => {
            ProbeFault::new(Reason::BadPassword, &refusal.message)
        }
        Error::Server(refusal) if refusal.code == UNKNOWN_DATABASE => {
            ProbeFault::new(Reason::DatabaseMissing, &refusal.message)
        }
        Error::Server(refusal) => ProbeFault::new(Reason::LoginRefused, &refusal.message),
        Error::Driver(DriverError::NoClientSslFlagFromServer) => {
            ProbeFault::new(Reason::TlsFailed, "the server does not offer TLS")
        }
        Error::Io(mysql_async::IoError::Tls(_)) => ProbeFault::classify(error, Reason::TlsFailed),
        _ => ProbeFault::classify(error, Reason::BadReply),
    }
}

fn query_fault(error: &Error) -> ProbeFault {
    match error {
        Error::Server(refusal) => ProbeFault::new(Reason::QueryFailed, &refusal.message),
        Error::Driver(cause) => ProbeFault::new(Reason::QueryFailed, cause.to_string()),
        _ => ProbeFault::classify(error, Reason::BadReply),
    }
}
