//! Servers for probes and gates to talk to, all on loopback.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    sync::{Arc, Mutex},
    time::Instant,
};

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

use crate::support::*;

/// A CA, and files with a certificate that is valid for `localhost` but not for its address.
pub struct Tls {
    pub ca: String,
    pub certificate_file: String,
    pub key_file: String,
}

impl Tls {
    pub fn generate(lab: &Lab, name: &str) -> Self {
        let (ca_key, key) = (KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, name);
        let ca = authority.self_signed(&ca_key).unwrap().pem();
        let server = CertificateParams::new(["localhost".to_owned()]).unwrap();
        let certificate = server
            .signed_by(&key, &Issuer::new(authority, ca_key))
            .unwrap()
            .pem();
        Self {
            ca,
            certificate_file: lab.write(&format!("{name}/tls.crt"), certificate),
            key_file: lab.write(&format!("{name}/tls.key"), key.serialize_pem()),
        }
    }

    /// As a database's manual has it made: with a common name, and no other.
    pub fn by_openssl(lab: &Lab, name: &str, common_name: &str, signing: Signing) -> Self {
        let [ca, ca_key, certificate_file, key_file] = ["ca.crt", "ca.key", "tls.crt", "tls.key"]
            .map(|file| lab.write(&format!("{name}/{file}"), ""));
        let make = |subject: &str, certificate: &str, key: &str, more: &[&str]| {
            let mut openssl = lab.command(tools::install("postgresql").unwrap().join("openssl"));
            openssl.args([
                "req",
                "-config",
                "/dev/null",
                "-new",
                "-newkey",
                "ec",
                "-pkeyopt",
                "ec_paramgen_curve:P-256",
                "-nodes",
            ]);
            Output::of(
                openssl
                    .args([
                        "-subj",
                        &format!("/CN={subject}"),
                        "-out",
                        certificate,
                        "-keyout",
                        key,
                    ])
                    .args(more),
            )
            .success();
        };
        let authority = ["-x509", "-addext", "basicConstraints=critical,CA:TRUE"];
        make("authority", &ca, &ca_key, &authority);
        let (how, trusted): (&[&str], _) = match signing {
            Signing::Itself => (&authority, &certificate_file),
            Signing::Version1 => (&["-x509v1", "-CA", &ca, "-CAkey", &ca_key], &ca),
            Signing::Version3 => (
                &[
                    "-addext",
                    "basicConstraints=CA:FALSE",
                    "-CA",
                    &ca,
                    "-CAkey",
                    &ca_key,
                ],
                &ca,
            ),
        };
        make(common_name, &certificate_file, &key_file, how);
        let text = Output::of(
            lab.command(tools::install("postgresql").unwrap().join("openssl"))
                .args(["x509", "-text", "-in", &certificate_file]),
        )
        .stdout;
        assert_eq!(
            text.contains("Version: 1 "),
            matches!(signing, Signing::Version1),
            "{text}"
        );
        Self {
            ca: std::fs::read_to_string(trusted).unwrap(),
            certificate_file,
            key_file,
        }
    }

    fn dir(&self) -> &Path {
        Path::new(&self.key_file).parent().unwrap()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Signing {
    Itself,
    Version1,
    Version3,
}

pub struct Server {
    pub port: u16,
    pub tls: Tls,
    _process: Process,
}

fn await_log(lab: &Lab, process: &Process, words: &str) {
    lab.wait_until(words, || {
        assert_eq!(process.exit_code(), None, "{}", process.log());
        process.log().contains(words)
    });
}

/// With the database `shop`, its table `orders` of two rows, and the user `app`.
pub fn mysql(lab: &Lab, password: &str) -> Server {
    mysql_with(lab, password, Tls::generate(lab, "mysql"))
}

pub fn mysql_with(lab: &Lab, password: &str, tls: Tls) -> Server {
    let (bin, port) = (tools::install("mysql").unwrap(), free_port());
    let setup = format!(
        "create database shop;\ncreate table shop.orders (id int, total decimal(6, 2));\n\
         insert into shop.orders values (1, 1.5), (2, 2);\n\
         create user app identified by '{password}';\ngrant all on *.* to app;\n"
    );
    let mysqld = || {
        let mut command = lab.command(bin.join("mysqld"));
        command.args([
            "--no-defaults",
            "--user=root",
            "--skip-log-bin",
            "--performance-schema=off",
            "--auto-generate-certs=off",
        ]);
        command.args([
            "--innodb-redo-log-capacity=8M",
            "--innodb-buffer-pool-size=16M",
            "--innodb-use-native-aio=off",
        ]);
        command.arg("--datadir").arg(tls.dir().join("data"));
        command
    };
    Output::of(mysqld().arg("--initialize-insecure")).success();
    let mut command = mysqld();
    command.args([
        "--mysqlx=off",
        "--bind-address=127.0.0.1",
        "--port",
        &port.to_string(),
    ]);
    command.args([
        "--ssl-cert",
        &tls.certificate_file,
        "--ssl-key",
        &tls.key_file,
    ]);
    command.args([
        "--init-file",
        &lab.write(&format!("mysql-{port}.sql"), setup),
        "--socket=mysql.sock",
    ]);
    let process = lab.spawn(&format!("mysqld-{port}"), &mut command);
    await_log(lab, &process, "ready for connections");
    Server {
        port,
        tls,
        _process: process,
    }
}

/// Speaks TLS on its own port, and no TLS on `plain_port`.
pub fn redis(lab: &Lab, password: &str, plain_port: u16) -> Server {
    let options = [
        "--requirepass",
        password,
        "--port",
        &plain_port.to_string(),
        "--tls-auth-clients",
        "no",
    ];
    redis_with(lab, Tls::generate(lab, "redis"), &options)
}

pub fn redis_with(lab: &Lab, tls: Tls, options: &[&str]) -> Server {
    let port = free_port();
    let mut command = lab.command(tools::install("redis").unwrap().join("redis-server"));
    command
        .current_dir(tls.dir())
        .args([
            "--bind",
            "127.0.0.1",
            "--save",
            "",
            "--tls-port",
            &port.to_string(),
        ])
        .args(options);
    command.args([
        "--tls-cert-file",
        &tls.certificate_file,
        "--tls-key-file",
        &tls.key_file,
    ]);
    let process = lab.spawn(&format!("redis-{port}"), &mut command);
    await_log(lab, &process, "Ready to accept connections");
    Server {
        port,
        tls,
        _process: process,
    }
}

pub const PROMETHEUS_PASSWORD: &str = "scrape-planted";

/// A Prometheus that demands TLS and the login `reader`.
pub fn guarded_prometheus(lab: &Lab, name: &str) -> Server {
    const PASSWORD_HASH: &str = "$2b$04$abcdefghijklmnopqrstuuWn8YVg1wTRPFaSGlEJ4kycKXDGNLRoS";
    let (tls, port) = (Tls::generate(lab, name), free_port());
    let web = json!({
        "tls_server_config": {"cert_file": tls.certificate_file, "key_file": tls.key_file},
        "basic_auth_users": {"reader": PASSWORD_HASH},
    });
    let mut command = lab.command(tools::install("prometheus").unwrap().join("prometheus"));
    command
        .current_dir(tls.dir())
        .arg(format!("--web.listen-address=127.0.0.1:{port}"));
    command.args([
        "--config.file",
        &lab.write(&format!("{name}/config.yaml"), "{}"),
    ]);
    command.args([
        "--web.config.file",
        &lab.write(&format!("{name}/web.yaml"), web.to_string()),
    ]);
    let process = lab.spawn(name, &mut command);
    await_log(lab, &process, "Server is ready");
    Server {
        port,
        tls,
        _process: process,
    }
}

#[derive(Clone, Debug)]
pub struct Call {
    pub at: Instant,
    /// With the query.
    pub path: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

/// An HTTP server whose answers a test writes.
pub struct Scripted {
    pub address: String,
    calls: Arc<Mutex<Vec<Call>>>,
}

/// A whole response. `head` is a status code, and perhaps header lines after it.
pub fn respond(head: &str, body: impl ToString) -> Option<String> {
    let (code, headers) = head
        .split_once('\n')
        .map_or((head, String::new()), |(code, rest)| {
            (code, format!("{rest}\r\n"))
        });
    let body = body.to_string();
    Some(format!(
        "HTTP/1.1 {code} X\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    ))
}

impl Scripted {
    /// `script` gets each call, and how many came to its path before. `None` leaves the caller waiting.
    pub fn start(script: impl Fn(&Call, usize) -> Option<String> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            address: listener.local_addr().unwrap().to_string(),
            calls: Arc::default(),
        };
        let calls = server.calls.clone();
        std::thread::spawn(move || {
            let mut waiting: Vec<TcpStream> = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let Some(call) = read_call(&stream) else {
                    continue;
                };
                let earlier = calls
                    .lock()
                    .unwrap()
                    .iter()
                    .filter(|other| other.path == call.path)
                    .count();
                calls.lock().unwrap().push(call.clone());
                match script(&call, earlier) {
                    Some(response) => drop(stream.write_all(response.as_bytes())),
                    None => waiting.push(stream),
                }
            }
        });
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn calls(&self, path_prefix: &str) -> Vec<Call> {
        self.calls
            .lock()
            .unwrap()
            .iter()
            .filter(|call| call.path.starts_with(path_prefix))
            .cloned()
            .collect()
    }
}

/// An OIDC issuer that trades any refresh token for `id_token`. Returns its URL.
pub fn oidc_issuer(tls: &Tls, id_token: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!(
        "https://localhost:{}",
        listener.local_addr().unwrap().port()
    );
    let config = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    )
    .with_safe_default_protocol_versions()
    .unwrap()
    .with_no_client_auth()
    .with_single_cert(
        vec![CertificateDer::from_pem_file(&tls.certificate_file).unwrap()],
        PrivateKeyDer::from_pem_file(&tls.key_file).unwrap(),
    );
    let config = Arc::new(config.unwrap());
    let reply = respond(
        "200",
        json!({"token_endpoint": format!("{url}/token"), "id_token": id_token}),
    )
    .unwrap();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut stream = rustls::StreamOwned::new(
                rustls::ServerConnection::new(config.clone()).unwrap(),
                stream,
            );
            if read_call(&mut stream).is_some() {
                let _ = stream.write_all(reply.as_bytes());
            }
        }
    });
    url
}

fn read_call(stream: impl Read) -> Option<Call> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let headers = head.iter().skip(1).filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<String, String> = headers
        .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        .collect();
    let mut body = vec![
        0;
        headers
            .get("content-length")
            .map_or(0, |length| length.parse().unwrap())
    ];
    reader.read_exact(&mut body).ok()?;
    let path = head.first()?.split(' ').nth(1)?.to_owned();
    Some(Call {
        at: Instant::now(),
        path,
        headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
    })
}
