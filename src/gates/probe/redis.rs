//! The Redis and Valkey probe. It speaks RESP2 itself: a probe needs three commands over a stream that has passed
//! the address guard, and a bound on what comes back.

use futures::{FutureExt, future::BoxFuture};
use rustls::pki_types::ServerName;
use serde_json::Value;
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
};

use super::{Endpoint, MAX_REPLY_BYTES, MAX_ROWS, ProbeFault, Reach, Reply, too_large};
use crate::{api::gate::SslMode, gates::net::tls, model::reason::Reason};

const MAX_NESTING: usize = 4;

const MAX_REDIRECTS: usize = 3;
/// These see only the keys of the node that answers.
const PER_NODE: [&str; 4] = ["DBSIZE", "KEYS", "SCAN", "RANDOMKEY"];

/// Follows a cluster to the node that has the key.
pub async fn run(command: &[String], endpoint: &Endpoint, reach: &Reach) -> Reply {
    let mut node = endpoint.clone();
    let mut reply = ask(command, false, &node, reach).await;
    for _ in 0..MAX_REDIRECTS {
        let Some((is_migrating, host, port)) = reply
            .as_ref()
            .err()
            .and_then(|fault| redirect(&fault.message))
        else {
            break;
        };
        if !host.is_empty() {
            node.host = host.to_owned();
        }
        node.port = Some(port);
        reply = ask(command, is_migrating, &node, reach).await;
    }
    reply
}

/// `MOVED <slot> <host>:<port>`, or `ASK` while the slot migrates. No host means the same one.
fn redirect(message: &str) -> Option<(bool, &str, u16)> {
    let [kind @ ("MOVED" | "ASK"), _, address] = message.split(' ').collect::<Vec<&str>>()[..]
    else {
        return None;
    };
    let (host, port) = address.rsplit_once(':')?;
    Some((kind == "ASK", host, port.parse().ok()?))
}

async fn ask(command: &[String], is_migrating: bool, endpoint: &Endpoint, reach: &Reach) -> Reply {
    let stream = reach
        .connect(&endpoint.host, endpoint.port.unwrap_or(6379))
        .await?;
    // Redis cannot negotiate TLS, so `prefer` means none.
    if endpoint.ssl_mode < SslMode::Require {
        return converse(stream, command, is_migrating, endpoint).await;
    }
    let name = ServerName::try_from(endpoint.host.clone())
        .map_err(|error| ProbeFault::classify(&error, Reason::TlsFailed))?;
    let config = tls::client_config(
        endpoint.ssl_mode,
        endpoint.ca.as_deref(),
        endpoint.certificate.as_ref(),
    )?;
    let secured = tokio_rustls::TlsConnector::from(std::sync::Arc::new(config))
        .connect(name, stream)
        .await;
    converse(
        secured.map_err(|error| ProbeFault::classify(&error, Reason::TlsFailed))?,
        command,
        is_migrating,
        endpoint,
    )
    .await
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Send,
    command: &[String],
    is_migrating: bool,
    endpoint: &Endpoint,
) -> Reply {
    let (reader, mut writer) = tokio::io::split(stream);
    let mut reader = BufReader::new(reader.take(MAX_REPLY_BYTES as u64));
    let login = endpoint.password.as_deref().map(|password| {
        ["AUTH"]
            .into_iter()
            .chain(endpoint.username.as_deref())
            .chain([password])
            .collect::<Vec<&str>>()
    });
    let select = endpoint
        .database
        .as_deref()
        .map(|database| vec!["SELECT", database]);
    for words in login
        .into_iter()
        .chain(select)
        .chain(is_migrating.then(|| vec!["ASKING"]))
    {
        exchange(&mut reader, &mut writer, &words).await?;
    }
    let words: Vec<&str> = command.iter().map(String::as_str).collect();
    if let Some(name) = PER_NODE.iter().find(|name| {
        words
            .first()
            .is_some_and(|first| first.eq_ignore_ascii_case(name))
    }) {
        let doubt = match holds_every_key(&mut reader, &mut writer).await {
            Some(true) => None,
            Some(false) => Some("sees only one shard of this cluster"),
            None => {
                Some("may see only one shard, as the server does not say whether it is a cluster")
            }
        };
        if let Some(doubt) = doubt {
            return Err(ProbeFault::new(
                Reason::QueryFailed,
                format!("{name} {doubt}; use a command that names a key"),
            ));
        }
    }
    exchange(&mut reader, &mut writer, &words).await
}

/// `None` unless the server says.
async fn holds_every_key(
    reader: &mut (impl AsyncBufRead + Unpin + Send),
    writer: &mut (impl AsyncWrite + Unpin),
) -> Option<bool> {
    match exchange(reader, writer, &["CLUSTER", "INFO"]).await {
        Ok(info) => Some(info.as_str()?.lines().any(|line| line == "cluster_size:1")),
        Err(fault) if fault.message.contains("cluster support disabled") => Some(true),
        // Any user may say HELLO, whose reply names the mode.
        Err(_) => {
            let hello = exchange(reader, writer, &["HELLO", "2"]).await.ok()?;
            let mode = hello
                .as_array()?
                .chunks_exact(2)
                .find(|pair| pair[0] == "mode")?;
            Some(mode[1] == "standalone")
        }
    }
}

async fn exchange(
    reader: &mut (impl AsyncBufRead + Unpin + Send),
    writer: &mut (impl AsyncWrite + Unpin),
    words: &[&str],
) -> Reply {
    writer
        .write_all(encode(words).as_bytes())
        .await
        .map_err(broken)?;
    writer.flush().await.map_err(broken)?;
    read_value(reader, 0).await
}

fn encode(words: &[&str]) -> String {
    let strings: String = words
        .iter()
        .map(|word| format!("${}\r\n{word}\r\n", word.len()))
        .collect();
    format!("*{}\r\n{strings}", words.len())
}

fn read_value(
    reader: &mut (impl AsyncBufRead + Unpin + Send),
    depth: usize,
) -> BoxFuture<'_, Reply> {
    async move {
        let mut line = String::new();
        reader.read_line(&mut line).await.map_err(broken)?;
        let not_redis = || {
            ProbeFault::new(
                Reason::BadReply,
                "the server does not answer as Redis does; does it need TLS?",
            )
        };
        let (kind, rest) = line
            .strip_suffix("\r\n")
            .and_then(|line| line.split_at_checked(1))
            .ok_or_else(not_redis)?;
        match (kind, rest.parse::<usize>()) {
            ("+", _) => Ok(Value::from(rest)),
            ("-", _) => Err(refusal(rest)),
            (":", _) => rest
                .parse::<i64>()
                .map(Value::from)
                .map_err(|_| not_redis()),
            ("$" | "*", _) if rest == "-1" => Ok(Value::Null),
            ("$", Ok(length)) if length < MAX_REPLY_BYTES => {
                let mut bytes = vec![0; length + "\r\n".len()];
                reader.read_exact(&mut bytes).await.map_err(broken)?;
                bytes.truncate(length);
                Ok(Value::from(String::from_utf8_lossy(&bytes)))
            }
            ("*", Ok(count)) if count <= MAX_ROWS && depth < MAX_NESTING => {
                let mut items: Vec<Value> = Vec::new();
                for _ in 0..count {
                    items.push(read_value(reader, depth + 1).await?);
                }
                Ok(Value::Array(items))
            }
            ("$" | "*", Ok(_)) => Err(too_large()),
            _ => Err(not_redis()),
        }
    }
    .boxed()
}

fn refusal(message: &str) -> ProbeFault {
    let reason = match message.split(' ').next() {
        Some("WRONGPASS" | "NOAUTH") => Reason::BadPassword,
        Some("DENIED") => Reason::LoginRefused,
        _ if message.contains("password") => Reason::BadPassword,
        _ => Reason::QueryFailed,
    };
    ProbeFault::new(reason, message)
}

fn broken(error: std::io::Error) -> ProbeFault {
    ProbeFault::classify(&error, Reason::BadReply)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    async fn read(mut bytes: &[u8]) -> Result<Value, Reason> {
        read_value(&mut bytes, 0)
            .await
            .map_err(|fault| fault.reason)
    }

    #[tokio::test]
    async fn replies_become_json() {
        assert_eq!(
            read(b"*4\r\n+OK\r\n:-7\r\n$4\r\na\r\nb\r\n$-1\r\n").await,
            Ok(json!(["OK", -7, "a\r\nb", null]))
        );
    }

    #[tokio::test]
    async fn huge_endless_and_foreign_replies_are_refused() {
        assert_eq!(
            read(b"$18446744073709551615\r\n").await,
            Err(Reason::ResultTooLarge)
        );
        assert_eq!(
            read("*1\r\n".repeat(9999).as_bytes()).await,
            Err(Reason::ResultTooLarge)
        );
        for foreign in [
            "",
            "\r\n",
            "é\r\n",
            "$5\r\nab",
            "HTTP/1.1 400 Bad Request\r\n",
        ] {
            assert_eq!(
                read(foreign.as_bytes()).await,
                Err(Reason::BadReply),
                "{foreign:?}"
            );
        }
    }

    #[test]
    fn an_argument_cannot_start_another_command() {
        assert_eq!(
            encode(&["GET", "é\r\nFLUSHALL"]),
            "*2\r\n$3\r\nGET\r\n$12\r\né\r\nFLUSHALL\r\n"
        );
    }
}
