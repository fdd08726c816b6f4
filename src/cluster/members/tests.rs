use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::credentials::Source;
use crate::model::object::Object;

const TOKEN: &str = "planted-token";

fn secret(name: &str, labels: Value, data: &[(&str, String)]) -> Object {
    let data: Value = data
        .iter()
        .map(|(key, text)| (*key, json!(ByteString(text.clone().into_bytes()))))
        .collect();
    Object(json!({"metadata": {"name": name, "labels": labels}, "data": data}))
}

fn kubeconfig(cluster: Value, user: Value) -> String {
    let mut server = json!({"server": "https://127.0.0.1:6443"});
    json_patch::merge(&mut server, &cluster);
    json!({
        "current-context": "used",
        "contexts": [{"name": "other", "context": {"cluster": "c", "user": "other"}}, {"name": "used", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": server}],
        "users": [{"name": "other", "user": {"exec": {"command": "unused"}}}, {"name": "u", "user": user}],
    })
    .to_string()
}

fn vet(secret: &Object) -> Result<Value, String> {
    Source::read(secret)
        .unwrap()
        .vet(&["aws".to_owned()])
        .map(|kubeconfig| json!(kubeconfig))
}

fn plain(text: String) -> Object {
    secret("eu-1", json!({}), &[("kubeconfig", text)])
}

fn argo(config: Value) -> Object {
    let data = [
        ("name", "eu-3".into()),
        ("server", "https://127.0.0.1:6443".into()),
        ("config", config.to_string()),
    ];
    secret(
        "cluster-123",
        json!({"argocd.argoproj.io/secret-type": "cluster"}),
        &data,
    )
}

#[test]
fn each_kind_of_secret_gives_a_name_and_only_the_current_credentials() {
    let text = kubeconfig(json!({}), json!({"token": TOKEN}));
    let cluster_api = secret(
        "eu-2-kubeconfig",
        json!({"cluster.x-k8s.io/cluster-name": "eu-2"}),
        &[("value", text.clone())],
    );
    let saved_on_windows = format!(
        "\u{feff}{}",
        serde_saphyr::to_string(&text.parse::<Value>().unwrap()).unwrap()
    );
    for (secret, name) in [
        (plain(text), "eu-1"),
        (plain(saved_on_windows.replace('\n', "\r\n")), "eu-1"),
        (cluster_api, "eu-2"),
        (
            argo(json!({"bearerToken": TOKEN, "tlsClientConfig": {"insecure": false}})),
            "eu-3",
        ),
    ] {
        assert_eq!(Source::read(&secret).unwrap().cluster, name);
        let vetted = vet(&secret).unwrap();
        assert_eq!(
            vetted["users"],
            json!([{"name": "member", "user": {"token": TOKEN}}])
        );
        assert_eq!(
            vetted["clusters"][0]["cluster"]["server"],
            "https://127.0.0.1:6443"
        );
    }
}

#[test]
fn other_secrets_are_no_clusters() {
    let of_cluster = json!({"cluster.x-k8s.io/cluster-name": "eu-2"});
    assert!(
        Source::read(&secret(
            "eu-2-user-kubeconfig",
            of_cluster,
            &[("value", String::new())]
        ))
        .is_none()
    );
    assert!(Source::read(&secret("webhook", json!({}), &[("token", TOKEN.into())])).is_none());
}

#[test]
fn what_reads_a_file_or_runs_a_program_is_refused_without_quoting_the_secret() {
    let user = |user: Value| plain(kubeconfig(json!({}), user));
    let with_variable = |name: &str| {
        user(json!({"exec": {"command": "aws", "env": [{"name": name, "value": TOKEN}]}}))
    };
    for (secret, expected) in [
        (
            user(json!({"tokenFile": "token"})),
            "reads a file on the hub (tokenFile)",
        ),
        (user(json!({"client-key": "key"})), "(client-key)"),
        (
            user(json!({"client-certificate": "crt"})),
            "(client-certificate)",
        ),
        (
            plain(kubeconfig(
                json!({"certificate-authority": "ca"}),
                json!({}),
            )),
            "(certificate-authority)",
        ),
        (
            user(json!({"auth-provider": {"name": "gcp", "config": {"cmd-path": "helper"}}})),
            "auth-provider",
        ),
        (
            user(json!({"exec": {"command": "helper", "args": [TOKEN]}})),
            "runs the program \"helper\"",
        ),
        (user(json!({"exec": {"command": "./aws"}})), "--allow-exec"),
        (with_variable("PATH"), "sets PATH"),
        (with_variable("LD_PRELOAD"), "sets LD_PRELOAD"),
        (
            argo(json!({"execProviderConfig": {"command": "helper"}})),
            "runs the program \"helper\"",
        ),
        (
            argo(json!({"awsAuthConfig": {"clusterName": "eu"}})),
            "runs the program \"argocd-k8s-auth\"",
        ),
        (argo(json!(TOKEN)), "valid Argo CD cluster config"),
        (plain(format!("users: {TOKEN}: [")), "valid kubeconfig"),
        (plain(String::new()), "no current context"),
    ] {
        let refusal = vet(&secret).unwrap_err();
        assert!(
            refusal.contains(expected) && !refusal.contains(TOKEN),
            "{refusal}"
        );
    }
    assert_eq!(
        vet(&with_variable("AWS_PROFILE")).unwrap()["users"][0]["user"]["exec"]["interactiveMode"],
        "Never"
    );
}
