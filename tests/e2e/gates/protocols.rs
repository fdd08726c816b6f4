//! `revroll probe` against real servers.

use std::net::TcpListener;

use super::servers::{self, PROMETHEUS_PASSWORD, Scripted, Signing, Tls, respond};
use crate::support::*;

const PASSWORD: &str = "planted-p@ss/word";

/// What a probe Job would be given.
#[derive(Clone)]
struct Probe {
    request: Value,
    secret: Vec<(&'static str, String)>,
}

impl Probe {
    fn at(port: u16) -> Self {
        Self {
            request: json!({"timeout": "60s"}),
            secret: Vec::new(),
        }
        .key("HOST", "localhost")
        .key("PORT", port)
    }

    fn key(&self, role: &'static str, value: impl ToString) -> Self {
        Self {
            secret: [self.secret.as_slice(), &[(role, value.to_string())]].concat(),
            ..self.clone()
        }
    }

    fn set(&self, field: &str, value: impl Into<Value>) -> Self {
        let mut changed = self.clone();
        changed.request[field] = value.into();
        changed
    }

    fn tls(&self, mode: &str, ca: &str) -> Self {
        self.set("sslMode", mode).key("CA", ca)
    }

    /// The result, or the reason.
    #[track_caller]
    fn gives(&self, action: Value, expected: impl Into<Value>) {
        let mut command = Lab::shared().revroll_command();
        command.args([
            "probe",
            "--request",
            &self.set("action", action).request.to_string(),
        ]);
        let output = Output::of(
            command.envs(
                self.secret
                    .iter()
                    .map(|(role, value)| (format!("REVROLL_PROBE_{role}"), value)),
            ),
        );
        assert!(!format!("{output:?}").contains("planted"), "{output:?}");
        let reply = output.json();
        assert_eq!(
            *reply.get("Ok").unwrap_or(&reply["Err"]["reason"]),
            expected.into(),
            "{output:?}"
        );
        assert_eq!(output.code, if reply.get("Ok").is_some() { 0 } else { 3 });
    }

    /// For a server whose certificate is from `tls`.
    #[track_caller]
    fn verifies_certificates(&self, tls: &Tls, action: &Value, result: &Value) {
        let (by_address, stranger) = (self.key("HOST", "127.0.0.1"), Lab::shared().ca());
        self.tls("verify-full", &tls.ca)
            .gives(action.clone(), result.clone());
        by_address
            .tls("verify-ca", &tls.ca)
            .gives(action.clone(), result.clone());
        by_address
            .set("sslMode", "require")
            .gives(action.clone(), result.clone());
        by_address
            .tls("verify-full", &tls.ca)
            .gives(action.clone(), "TlsFailed");
        self.tls("verify-ca", stranger)
            .gives(action.clone(), "TlsFailed");
        self.set("sslMode", "verify-full")
            .gives(action.clone(), "TlsFailed");
    }
}

fn checks_markers(probe: &Probe, protocol: &str) {
    let marker =
        |verb: &str, value: &str| json!({protocol: {"text": "select 1", "marker": {verb: value}}});
    probe.gives(marker("require", "a"), "MarkerMissing");
    probe.gives(marker("write", "a"), 1);
    probe.gives(marker("require", "a"), 1);
    probe.gives(marker("write", "b"), 1);
    probe.gives(marker("require", "a"), "MarkerMissing");
}

#[test]
fn postgres_logins_queries_and_tls() {
    let lab = Lab::shared();
    let fleet = lab.fleet("probe-postgres");
    let claim = &fleet.populate(Claim::sample(1))[0];
    let secret = lab.secret(&claim.namespace, &claim.name);
    let login = Probe::at(lab.postgres().port)
        .key("USERNAME", &secret["username"])
        .key("DATABASE", &secret["database"]);
    let probe = login.key("PASSWORD", &secret["password"]);
    let sql = |text: &str| json!({"postgres": {"text": text}});

    probe.gives(sql("select count(*) from orders; "), 25);
    probe.gives(
        sql("select count(*), count(*) * 0.5, null, 'a' from orders -- all"),
        json!([25, 12.5, null, "a"]),
    );
    probe.gives(
        sql("select id from orders order by id limit 2"),
        json!([1, 2]),
    );
    probe.gives(sql("select id from orders where false"), Value::Null);
    probe.gives(sql("show transaction_read_only"), "on");
    probe.gives(
        json!({"postgres": {"text": "select $1", "params": ["'; drop table orders"]}}),
        "'; drop table orders",
    );
    probe.gives(
        sql(&format!("select '{}'", secret["password"])),
        "<password>",
    );
    for write in [
        "delete from orders",
        "commit; delete from orders",
        "delete from orders returning id::text",
        "drop table orders",
    ] {
        probe.gives(sql(write), "QueryFailed");
    }
    assert_eq!(fleet.orders(claim).unwrap(), 25);
    probe.gives(
        sql("select generate_series(1, 100000000)"),
        "ResultTooLarge",
    );
    probe
        .set("timeout", "1s")
        .gives(sql("select pg_sleep(600)"), "TimedOut");
    login
        .key("PASSWORD", PASSWORD)
        .gives(sql("select 1"), "BadPassword");
    probe
        .key("DATABASE", "other")
        .gives(sql("select 1"), "LoginRefused");

    let encrypted = || sql("select ssl from pg_stat_ssl where pid = pg_backend_pid()");
    probe.gives(encrypted(), true);
    probe.set("sslMode", "disable").gives(encrypted(), false);
    probe.tls("verify-full", lab.ca()).gives(encrypted(), true);
    probe
        .tls("verify-ca", &Tls::generate(lab, "stranger").ca)
        .gives(encrypted(), "TlsFailed");
    probe
        .tls("verify-ca", "not a certificate")
        .gives(encrypted(), "SecretInvalid");
    checks_markers(&probe, "postgres");
    let hosts = format!(
        "localhost:{},localhost:{}",
        free_port(),
        lab.postgres().port
    );
    probe
        .key("HOST", hosts)
        .key("PORT", "")
        .gives(sql("select 1"), 1);
}

#[test]
fn mysql_logins_queries_and_tls() {
    let server = servers::mysql(Lab::shared(), PASSWORD);
    let probe = Probe::at(server.port)
        .key("USERNAME", "app")
        .key("PASSWORD", PASSWORD)
        .key("DATABASE", "shop");
    let sql = |text: &str| json!({"mysql": {"text": text}});

    probe.set("sslMode", "disable").gives(
        sql("select count(*), sum(total), null, 'a' from orders"),
        json!([2, 3.5, null, "a"]),
    );
    probe.gives(
        json!({"mysql": {"text": "select id from orders where id > ?", "params": ["1"]}}),
        2,
    );
    for write in [
        "delete from orders",
        "commit; delete from orders",
        "drop table orders",
    ] {
        probe.gives(sql(write), "QueryFailed");
    }
    probe
        .key("PASSWORD", "planted-wrong")
        .gives(sql("select 1"), "BadPassword");
    probe
        .key("DATABASE", "other")
        .gives(sql("select 1"), "DatabaseMissing");
    probe.verifies_certificates(&server.tls, &sql("select count(*) from orders"), &json!(2));
    checks_markers(&probe, "mysql");
}

#[test]
fn mysql_is_verified_by_a_certificate_that_has_no_alternative_name() {
    let lab = Lab::shared();
    let server = servers::mysql_with(
        lab,
        PASSWORD,
        Tls::by_openssl(
            lab,
            "mysql-plain",
            "my-project:my-instance",
            Signing::Version3,
        ),
    );
    let (probe, query) = (
        Probe::at(server.port)
            .key("USERNAME", "app")
            .key("PASSWORD", PASSWORD),
        json!({"mysql": {"text": "select 1"}}),
    );
    probe.key("CA", &server.tls.ca).gives(query.clone(), 1);
    probe
        .key(
            "CA",
            &Tls::by_openssl(lab, "mysql-twin", "other", Signing::Version3).ca,
        )
        .gives(query.clone(), "TlsFailed");
    probe
        .tls("verify-full", &server.tls.ca)
        .gives(query, "TlsFailed");
}

#[test]
fn certificates_that_libpq_takes_are_taken_and_only_from_their_own_ca() {
    let (lab, ping) = (Lab::shared(), || json!({"redis": ["PING"]}));
    for signing in [Signing::Itself, Signing::Version1, Signing::Version3] {
        for protocol in ["TLSv1.2", "TLSv1.3"] {
            let name = format!("plain-{signing:?}-{protocol}");
            let tls = Tls::by_openssl(lab, &name, "localhost", signing);
            // Its names are the same, and its keys are not.
            let twin = Tls::by_openssl(lab, &format!("{name}-twin"), "localhost", signing);
            let server = servers::redis_with(
                lab,
                tls,
                &[
                    "--port",
                    "0",
                    "--tls-auth-clients",
                    "no",
                    "--tls-protocols",
                    protocol,
                ],
            );
            let (probe, ca) = (Probe::at(server.port), &server.tls.ca);
            probe.tls("require", ca).gives(ping(), "PONG");
            probe.tls("verify-full", ca).gives(ping(), "PONG");
            probe
                .tls("verify-full", &twin.ca)
                .set("ca", ca.as_str())
                .gives(ping(), "PONG");
            probe
                .key("HOST", "127.0.0.1")
                .tls("verify-full", ca)
                .gives(ping(), "TlsFailed");
            probe.tls("require", &twin.ca).gives(ping(), "TlsFailed");
            probe.set("sslMode", "verify-ca").gives(ping(), "TlsFailed");
        }
    }
}

#[test]
fn a_client_certificate_is_presented() {
    let (lab, ping) = (Lab::shared(), || json!({"redis": ["PING"]}));
    let client = Tls::generate(lab, "redis-client");
    let options = [
        "--port",
        "0",
        "--tls-ca-cert-file",
        &lab.write("redis-client/ca.crt", &client.ca),
    ];
    let server = servers::redis_with(lab, Tls::generate(lab, "redis-mutual"), &options);
    let (probe, read) = (
        Probe::at(server.port).tls("verify-full", &server.tls.ca),
        |file: &str| std::fs::read_to_string(file).unwrap(),
    );
    let known = probe.key("CLIENTCERT", read(&client.certificate_file));
    known
        .key("CLIENTKEY", read(&client.key_file))
        .gives(ping(), "PONG");
    known
        .key("CLIENTKEY", "planted")
        .gives(ping(), "SecretInvalid");
    known.gives(ping(), "SecretInvalid");
}

#[test]
fn a_redis_cluster_is_followed_to_the_key_and_no_shard_speaks_for_all() {
    let lab = Lab::shared();
    let ports = [(); 2].map(|()| [free_port(), free_port()].map(|port| port.to_string()));
    let _nodes = ports.each_ref().map(|[port, bus]| {
        let options = [
            "--port",
            port,
            "--cluster-enabled",
            "yes",
            "--cluster-port",
            bus,
            "--tls-auth-clients",
            "no",
        ];
        servers::redis_with(lab, Tls::generate(lab, &format!("shard-{port}")), &options)
    });
    let [one, two] = ports
        .each_ref()
        .map(|[port, _]| Probe::at(port.parse().unwrap()));
    one.gives(
        json!({"redis": ["CLUSTER", "ADDSLOTSRANGE", "0", "8191"]}),
        "OK",
    );
    two.gives(
        json!({"redis": ["CLUSTER", "ADDSLOTSRANGE", "8192", "16383"]}),
        "OK",
    );
    one.gives(
        json!({"redis": ["CLUSTER", "MEET", "127.0.0.1", ports[1][0], ports[1][1]]}),
        "OK",
    );
    let client = revroll_lab::tools::install("redis")
        .unwrap()
        .join("redis-cli");
    lab.wait_until("the cluster to form", || {
        ports.iter().all(|[port, _]| {
            Output::of(lab.command(&client).args(["-p", port, "cluster", "info"]))
                .stdout
                .contains("cluster_state:ok")
        })
    });
    // One key in each shard.
    for key in ["a", "b"] {
        one.gives(json!({"redis": ["SET", key, "1"]}), "OK");
        two.gives(json!({"redis": ["GET", key]}), "1");
    }
    one.gives(json!({"redis": ["dbsize"]}), "QueryFailed");
}

#[test]
fn a_redis_that_hides_whether_it_is_a_cluster_gives_no_count() {
    let lab = Lab::shared();
    for (hidden, expected) in [
        (&["CLUSTER"][..], json!(0)),
        (&["HELLO"], json!(0)),
        (&["CLUSTER", "HELLO"], json!("QueryFailed")),
    ] {
        let port = free_port();
        let number = port.to_string();
        let mut options = vec!["--port", &number, "--tls-auth-clients", "no"];
        options.extend(
            hidden
                .iter()
                .flat_map(|command| ["--rename-command", command, ""]),
        );
        let _server =
            servers::redis_with(lab, Tls::generate(lab, &format!("hiding-{port}")), &options);
        Probe::at(port).gives(json!({"redis": ["DBSIZE"]}), expected);
    }
}

#[test]
fn a_proxy_that_hangs_up_is_no_server_and_a_pod_waits_for_its_network() {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let probe = Probe::at(proxy.local_addr().unwrap().port());
    std::thread::scope(|scope| {
        // It drops the single dial and the Pod's first two, and keeps the next.
        let server = scope.spawn(|| proxy.incoming().nth(3));
        probe.gives(json!("tcp"), "ConnectionRefused");
        probe.set("startDelay", "0s").gives(json!("tcp"), true);
        assert!(server.join().unwrap().is_some());
    });
    Probe::at(free_port())
        .set("startDelay", "0s")
        .set("timeout", "1s")
        .gives(json!("tcp"), "ConnectionRefused");
}

#[test]
fn redis_logins_commands_and_tls() {
    let plain_port = free_port();
    let server = servers::redis(Lab::shared(), PASSWORD, plain_port);
    let (plain, ping) = (Probe::at(plain_port), json!({"redis": ["PING"]}));
    let probe = plain.key("PASSWORD", PASSWORD);

    probe.gives(json!({"redis": ["RPUSH", "orders", "a b", "c"]}), 2);
    probe.key("USERNAME", "default").gives(
        json!({"redis": ["LRANGE", "orders", "0", "-1"]}),
        json!(["a b", "c"]),
    );
    probe
        .key("DATABASE", 1)
        .gives(json!({"redis": ["DBSIZE"]}), 0);
    probe.gives(json!({"redis": ["ECHO", PASSWORD]}), "<password>");
    probe.gives(json!({"redis": ["GET", "orders"]}), "QueryFailed");
    plain.gives(ping.clone(), "BadPassword");
    plain
        .key("PASSWORD", "planted-wrong")
        .gives(ping.clone(), "BadPassword");
    probe
        .key("PORT", server.port)
        .verifies_certificates(&server.tls, &ping, &json!("PONG"));
}

#[test]
fn http_statuses_logins_and_tls() {
    let server = servers::guarded_prometheus(Lab::shared(), "probed-prometheus");
    let probe = Probe::at(server.port)
        .key("USERNAME", "reader")
        .key("PASSWORD", PROMETHEUS_PASSWORD);
    let secure = probe.tls("verify-full", &server.tls.ca);
    let get = |url: &str| json!({"http": {"url": url, "body": false}});

    probe.verifies_certificates(&server.tls, &get("/-/ready"), &json!({"status": 200}));
    let body = json!({"status": "success", "data": {"resultType": "scalar", "result": [1, "7"]}});
    secure.gives(
        json!({"http": {"url": "/api/v1/query?query=7&time=1", "body": true}}),
        json!({"status": 200, "body": body}),
    );
    secure.gives(get("/nothing"), "HttpStatus");
    secure
        .key("PASSWORD", "planted-wrong")
        .gives(get("/-/ready"), "BadPassword");
    // The login goes only with a path, never to a URL that the Secret did not name.
    secure.gives(
        get(&format!("https://localhost:{}/-/ready", server.port)),
        "BadPassword",
    );
}

#[test]
fn a_redirect_is_not_followed() {
    let server = Scripted::start(|_, _| respond("302\nLocation: /elsewhere", ""));
    Probe::at(1).gives(
        json!({"http": {"url": server.url("/moved"), "body": false}}),
        "HttpStatus",
    );
    assert_eq!(
        (
            server.calls("/moved").len(),
            server.calls("/elsewhere").len()
        ),
        (1, 0)
    );
}

#[test]
fn every_protocol_tells_refused_silent_and_unknown_hosts_apart() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = Probe::at(listener.local_addr().unwrap().port())
        .key("USERNAME", "app")
        .set("timeout", "300ms");
    let closed = Probe::at(free_port()).key("USERNAME", "app");
    // A label this long is refused by the resolver itself, so no query leaves the machine.
    let unknown = closed.key("HOST", format!("{}.invalid", "x".repeat(64)));
    let query = json!({"text": "select 1"});
    let talking = [
        json!({"postgres": query}),
        json!({"mysql": query}),
        json!({"redis": ["PING"]}),
        json!({"http": {"url": "/", "body": false}}),
    ];
    for action in talking.iter().chain([&json!("tcp")]) {
        closed.gives(action.clone(), "ConnectionRefused");
        unknown.gives(action.clone(), "NameNotFound");
    }
    talking
        .into_iter()
        .for_each(|action| silent.gives(action, "TimedOut"));
    silent.set("timeout", "60s").gives(json!("tcp"), true);
}
