//! What Flux, webhooks, kubeconfigs and injected settings do to revroll.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
};

use serde_json::{Value, json};

use crate::{
    gates::servers::{Scripted, respond},
    install::project,
    install_files::{of_kind, render},
    support::*,
};

#[test]
fn an_owner_holds_releases_and_accepts_under_a_manager_that_flux_leaves_alone() {
    let lab = Lab::shared();
    let fleet = lab.fleet("wishes");
    let claim = &fleet.populate(vec![
        Claim::new("db-0").annotation("revroll.dev/hold-until", "2001-01-01"),
    ])[0];
    let role =
        json!({"apiGroups": [fleet.group], "resources": ["databases"], "verbs": ["get", "patch"]});
    let metadata = json!({"name": "owner", "namespace": "wishes"});
    lab.apply_object(&json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": metadata, "rules": [role]}));
    lab.kubectl(&[
        "create",
        "rolebinding",
        "owner",
        "-n",
        "wishes",
        "--role=owner",
        "--user=owner",
    ])
    .success();
    let owner = |args: &[&str]| lab.revroll(&[args, &["-n", "wishes", "--as", "owner"]].concat());
    let said =
        |key: &str| lab.get(claim)["metadata"]["annotations"][format!("revroll.dev/{key}")].clone();

    lab.wait_until("the owner's rights", || {
        owner(&["hold", "db-0", "--reason", "freeze"]).code == 0
    });
    assert_eq!(
        [said("hold"), said("hold-until")],
        [json!("freeze"), Value::Null]
    );
    // Flux takes over, and then removes, the fields of every manager whose name starts with kubectl.
    let entries = lab.get(claim)["metadata"]["managedFields"].take();
    let holder = entries
        .as_array()
        .unwrap()
        .iter()
        .find(|entry| entry.to_string().contains("\"f:revroll.dev/hold\""));
    assert_eq!(holder.unwrap()["manager"], "revroll");

    owner(&[
        "hold",
        "database/db-0",
        "--until",
        "2999-01-10",
        "--window",
        "@weekly;4h",
    ])
    .success();
    assert_eq!(
        [said("hold-until"), said("window")],
        ["2999-01-11T00:00:00Z", "@weekly;4h"]
    );
    owner(&["release", &format!("databases.{}/db-0", fleet.group)]).success();
    assert_eq!(
        [said("hold"), said("hold-until"), said("window")],
        [Value::Null, Value::Null, json!("@weekly;4h")]
    );
    owner(&["release", "db-0", "--window"]).success();
    let revision = fleet.revisions().remove(0).name;
    owner(&["accept", "db-0", &revision]).success();
    assert_eq!(
        [said("window"), said("accept")],
        [Value::Null, json!(revision)]
    );

    for (args, code, words) in [
        (&["hold", "db-0"][..], 2, "--reason"),
        (&["hold", "db-0", "--until", "2001-01-01"], 2, "has passed"),
        (&["hold", "db-0", "--until", "soon"], 2, "not a date"),
        (&["hold", "db-0", "--window", "nights"], 2, "--window"),
        (&["release", "db-9"], 1, "no claim \"db-9\""),
        (&["accept", "db-0", "nothing"], 1, "no CompositionRevision"),
    ] {
        let output = lab.revroll(&[args, &["-n", "wishes"]].concat());
        assert!(
            output.code == code && output.stderr.contains(words),
            "{output:?}"
        );
    }
}

#[test]
fn the_runs_of_past_releases_do_not_wait_for_ever_on_a_rebuilt_cluster() {
    let lab = Lab::shared();
    lab.controller();
    let fleet = lab.fleet("rebuilt");
    fleet.populate(Claim::sample(1));
    for (name, target) in [
        ("rebuilt-now", json!({"revision": 1})),
        (
            "rebuilt-past",
            json!({"matchLabels": {"revroll.dev/release": "past"}}),
        ),
    ] {
        let spec = json!({"composition": "rebuilt", "target": target});
        lab.apply_object(&json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "RevisionRollout", "metadata": {"name": name}, "spec": spec}));
    }
    lab.wait_for_phase("rebuilt-now", "Completed");
    assert_eq!(
        lab.wait_for_phase("rebuilt-past", "Aborted")["status"]["supersededBy"],
        "rebuilt-now"
    );
}

#[test]
fn the_chart_suits_an_umbrella_and_mimir_and_refuses_to_install_in_part() {
    let chart = project("deploy/chart");
    let settings = [
        "enabled=true",
        "monitoring.rules.enabled=true",
        "extraContainers[0].name=signer",
        "probes.imagePullSecrets={pull}",
    ];
    let rendered = render(&chart, &settings).success().stdout;
    let groups = of_kind(&rendered, "PrometheusRule").remove(0)["spec"]["groups"].take();
    assert!(
        groups
            .as_array()
            .unwrap()
            .iter()
            .all(|group| group["rules"].as_array().unwrap().len() <= 20)
    );
    let containers =
        of_kind(&rendered, "Deployment").remove(0)["spec"]["template"]["spec"]["containers"].take();
    assert_eq!(containers[1]["name"], "signer");
    assert!(
        containers[0]["env"]
            .as_array()
            .unwrap()
            .contains(&json!({"name": "REVROLL_PROBE_IMAGE_PULL_SECRET", "value": "pull"}))
    );
    assert!(
        of_kind(&rendered, "NetworkPolicy")[0]["spec"]["egress"][0]["ports"]
            .as_array()
            .unwrap()
            .contains(&json!({"port": 5353, "protocol": "UDP"}))
    );
    for prefix in ["cross", "crossplane.io/paused", "revroll.dev/"] {
        assert!(
            render(
                &chart,
                &[&format!("admission.toleratedPrefixes={{{prefix}}}")]
            )
            .stderr
            .contains("cannot hold")
        );
    }
    for lost in ["crds", "guards.yaml", "rules", "dashboards"] {
        let copy = tempfile::tempdir().unwrap();
        Output::of(
            std::process::Command::new("cp")
                .arg("-R")
                .arg(chart.join("."))
                .arg(copy.path()),
        )
        .success();
        std::fs::rename(
            copy.path().join("files").join(lost),
            copy.path().join("lost"),
        )
        .unwrap();
        let output = render(
            copy.path(),
            &[
                "monitoring.rules.enabled=true",
                "monitoring.dashboards.enabled=true",
            ],
        );
        assert!(
            output.stderr.contains(&format!("lacks files/{lost}")),
            "{output:?}"
        );
    }
}

fn kubeconfig(lab: &Lab) -> Value {
    lab.kubectl(&["config", "view", "--flatten", "-o", "json"])
        .success()
        .json()
}

/// Leads every client to `port` on this machine, whatever it asks for.
fn relay_as_socks5(listener: &TcpListener, port: u16) {
    for mut client in listener.incoming().flatten() {
        client.read_exact(&mut [0; 3]).unwrap();
        client.write_all(&[5, 0]).unwrap();
        assert!(client.read(&mut [0; 300]).unwrap() > 0);
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
        let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
        for (mut from, mut to) in [
            (client.try_clone().unwrap(), server.try_clone().unwrap()),
            (server, client),
        ] {
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
        }
    }
}

#[test]
fn proxies_are_used_as_kubectl_uses_them() {
    let lab = Lab::shared();
    let _fleet = lab.fleet("proxied");
    let closed = format!("http://127.0.0.1:{}", free_port());
    Output::of(
        lab.revroll_command()
            .args(["revisions", "proxied"])
            .env("HTTPS_PROXY", &closed)
            .env_remove("NO_PROXY")
            .env_remove("no_proxy"),
    )
    .success();

    let mut config = kubeconfig(lab);
    let cluster = &mut config["clusters"][0]["cluster"];
    let port: u16 = cluster["server"]
        .as_str()
        .unwrap()
        .rsplit(':')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    // Nothing listens there, so only the proxy leads to the cluster.
    cluster["server"] = closed.replace("http", "https").into();
    cluster["proxy-url"] = format!("socks5://{}", proxy.local_addr().unwrap()).into();
    std::thread::spawn(move || relay_as_socks5(&proxy, port));
    let file = lab.write("socks-kubeconfig", config.to_string());
    Output::of(
        lab.revroll_command()
            .args(["revisions", "proxied", "--kubeconfig", &file])
            .env_remove("NO_PROXY")
            .env_remove("no_proxy"),
    )
    .success();
}

#[test]
fn a_certificate_from_a_credential_program_is_renewed() {
    let lab = Lab::shared();
    let _fleet = lab.fleet("renewed");
    let stranger = crate::gates::servers::Tls::generate(lab, "renewed");
    let read = |file: &str| std::fs::read_to_string(file).unwrap();
    let status = json!({"expirationTimestamp": "2001-01-01T00:00:00Z", "clientCertificateData": read(&stranger.certificate_file), "clientKeyData": read(&stranger.key_file)});
    let reply = lab.write("renewed/reply", json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}).to_string());

    let count = lab.write("renewed/count", "");
    let mut config = kubeconfig(lab);
    let script = format!("echo >> {count}; cat {reply}");
    config["users"][0]["user"] = json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script], "interactiveMode": "Never"}});
    let runs = |config: &Value| {
        lab.write("renewed/count", "");
        lab.revroll(&[
            "revisions",
            "renewed",
            "--kubeconfig",
            &lab.write("renewed/kubeconfig", config.to_string()),
        ]);
        read(&count).len()
    };
    let when_expired = runs(&config);
    lab.write(
        "renewed/reply",
        read(&reply).replace("2001-01-01", "2999-01-01"),
    );
    let when_fresh = runs(&config);
    assert!(
        when_fresh > 0 && when_expired > when_fresh,
        "{when_expired} and {when_fresh}"
    );
}

#[test]
fn an_expired_oidc_token_is_refreshed() {
    let lab = Lab::shared();
    lab.namespace("oidc");
    lab.kubectl(&["create", "serviceaccount", "person", "-n", "oidc"])
        .success();
    let token = lab
        .kubectl(&["create", "token", "person", "-n", "oidc"])
        .success()
        .stdout;
    let tls = crate::gates::servers::Tls::generate(lab, "oidc");
    let issuer = crate::gates::servers::oidc_issuer(&tls, token.trim().to_owned());
    let mut config = kubeconfig(lab);
    // Its claims are {"exp":1}.
    let settings = json!({"id-token": "e30.eyJleHAiOjF9.c2ln", "refresh-token": "r", "client-id": "c", "client-secret": "s", "idp-issuer-url": issuer});
    config["users"][0]["user"] = json!({"auth-provider": {"name": "oidc", "config": settings}});
    let file = lab.write("oidc/kubeconfig", config.to_string());
    let refused = Output::of(
        lab.revroll_command()
            .args(["revisions", "any", "--kubeconfig", &file])
            .env("SSL_CERT_FILE", lab.write("oidc/ca.crt", &tls.ca)),
    );
    crate::pair::assert_says(
        refused.stderr,
        "User \"system:serviceaccount:oidc:person\" cannot",
    );
}

#[test]
fn opentelemetrys_variables_steer_traces_and_a_useless_one_stops_nothing() {
    let lab = Lab::start(Options::default());
    lab.install_crds();
    lab.namespace("revroll-system");
    let start = |name: &str, variables: &[(&str, &str)]| {
        let mut command = lab.revroll_command();
        command.args([
            "controller",
            "--namespace",
            "revroll-system",
            "--listen",
            "127.0.0.1:0",
            "--lease-duration",
            "2s",
        ]);
        lab.spawn(name, command.envs(variables.iter().copied()))
    };
    let inherited = ("OTEL_EXPORTER_OTLP_ENDPOINT", "localhost:1");
    let useless = start("useless", &[inherited]);
    lab.wait_until("a warning", || useless.log().contains("sending no traces"));
    assert_eq!(useless.exit_code(), None);
    drop(useless);

    let collector =
        Scripted::start(|_, earlier| respond(if earlier == 0 { "503" } else { "200" }, "{}"));
    let exact = collector.url("/exact");
    let _controller = start(
        "traced",
        &[
            inherited,
            ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &exact),
            ("OTEL_SERVICE_NAME", "mover"),
            ("OTEL_RESOURCE_ATTRIBUTES", "team=platform"),
        ],
    );
    let fleet = lab.fleet("traced");
    fleet.populate(Claim::sample(1));
    let spec =
        json!({"composition": "traced", "target": {"name": fleet.publish(Change::Good).name}});
    lab.apply_object(&json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "RevisionRollout", "metadata": {"name": "traced"}, "spec": spec}));
    lab.wait_until("a trace, and its retry", || {
        collector.calls("/exact").len() == 2
    });
    let attributes =
        collector.calls("/exact").remove(1).body["resourceSpans"][0]["resource"]["attributes"]
            .take();
    for (key, value) in [("service.name", "mover"), ("team", "platform")] {
        assert!(
            attributes
                .as_array()
                .unwrap()
                .contains(&json!({"key": key, "value": {"stringValue": value}})),
            "{attributes}"
        );
    }
}
