//! The three kinds of Secret that name a cluster, and what their credentials may do on the hub.
//!
//! No message here quotes a Secret, beyond the name of a program or a variable.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use kube::config::{AuthInfo, Cluster, ExecConfig, ExecInteractiveMode, Kubeconfig};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{api::text::clip, model::object::Object};

const CLUSTER_API_NAME: &str = "cluster.x-k8s.io/cluster-name";
const ARGO_TYPE: &str = "argocd.argoproj.io/secret-type";
/// Variables that choose which code a program runs, or which files it takes its settings from.
const STEERING_PREFIXES: [&str; 7] = ["LD_", "DYLD_", "PYTHON", "NODE_", "PERL", "RUBY", "BASH_"];
const STEERING_NAMES: [&str; 5] = ["PATH", "HOME", "ENV", "GCONV_PATH", "AWS_CONFIG_FILE"];

/// A Secret that names a cluster.
pub struct Source {
    pub cluster: String,
    pub is_cluster_api: bool,
    kubeconfig: Result<Kubeconfig, &'static str>,
}

impl Source {
    pub fn read(secret: &Object) -> Option<Self> {
        let text = |key: &str| {
            let bytes = ByteString::deserialize(secret.0["data"].get(key)?).ok()?;
            Some(
                String::from_utf8_lossy(&bytes.0)
                    .trim_start_matches('\u{feff}')
                    .to_owned(),
            )
        };
        let parse = |yaml: String| {
            Kubeconfig::from_yaml(&yaml).map_err(|_| "does not hold a valid kubeconfig")
        };
        if secret.label(ARGO_TYPE) == Some("cluster") {
            let cluster = text("name")
                .filter(|name| !name.is_empty())
                .unwrap_or_else(|| secret.name().to_owned());
            let kubeconfig = from_argo(
                text("server"),
                &text("config").unwrap_or_else(|| "{}".to_owned()),
            );
            let kubeconfig = kubeconfig.ok_or("does not hold a valid Argo CD cluster config");
            return Some(Self {
                cluster: clip(&cluster, 253),
                is_cluster_api: false,
                kubeconfig,
            });
        }
        // Cluster API puts its label on a cluster's certificates and on its users' kubeconfig too.
        if let Some(cluster) = secret.label(CLUSTER_API_NAME)
            && secret.name().strip_suffix("-kubeconfig") == Some(cluster)
            && let Some(yaml) = text("value")
        {
            return Some(Self {
                cluster: cluster.to_owned(),
                is_cluster_api: true,
                kubeconfig: parse(yaml),
            });
        }
        Some(Self {
            cluster: secret.name().to_owned(),
            is_cluster_api: false,
            kubeconfig: parse(text("kubeconfig")?),
        })
    }

    /// A kubeconfig with only the current context, or the rest of a sentence on why the Secret is refused.
    pub fn vet(self, programs: &[String]) -> Result<Kubeconfig, String> {
        let all = self.kubeconfig?;
        let context = match (
            all.current_context.as_deref().unwrap_or_default(),
            all.contexts.as_slice(),
        ) {
            ("", [only]) => Some(only),
            (current, contexts) => contexts.iter().find(|context| context.name == current),
        };
        let context = context
            .and_then(|named| named.context.as_ref())
            .ok_or("has no current context")?;
        let cluster = all
            .clusters
            .iter()
            .find(|named| named.name == context.cluster);
        let cluster = cluster
            .and_then(|named| named.cluster.clone())
            .filter(|cluster| cluster.server.is_some());
        let cluster = cluster.ok_or("names no server")?;
        let user = all
            .auth_infos
            .iter()
            .find(|named| Some(&named.name) == context.user.as_ref());
        let mut user = user
            .and_then(|named| named.auth_info.clone())
            .unwrap_or_default();
        check_files(&cluster, &user)?;
        if user.auth_provider.is_some() {
            return Err(
                "uses an auth-provider, which can run programs; use a token, a certificate or exec"
                    .to_owned(),
            );
        }
        if let Some(exec) = &mut user.exec {
            check_program(exec, programs)?;
            exec.interactive_mode = Some(ExecInteractiveMode::Never);
        }
        single(json!(cluster), json!(user))
            .ok_or_else(|| "does not hold a valid kubeconfig".to_owned())
    }
}

fn check_files(cluster: &Cluster, user: &AuthInfo) -> Result<(), String> {
    let files = [
        ("certificate-authority", &cluster.certificate_authority),
        ("client-certificate", &user.client_certificate),
        ("client-key", &user.client_key),
        ("tokenFile", &user.token_file),
    ];
    match files.into_iter().find(|(_, path)| path.is_some()) {
        Some((field, _)) => Err(format!(
            "reads a file on the hub ({field}); embed it, as `kubectl config view --flatten` does"
        )),
        None => Ok(()),
    }
}

fn check_program(exec: &ExecConfig, programs: &[String]) -> Result<(), String> {
    let program = exec.command.as_deref().unwrap_or_default();
    if program.is_empty() || !programs.iter().any(|allowed| allowed == program) {
        return Err(format!(
            "runs the program {:?}; if you trust it, allow it with --allow-exec",
            clip(program, 128)
        ));
    }
    let mut names = exec
        .env
        .iter()
        .flatten()
        .filter_map(|variable| variable.get("name"));
    let steers = |name: &&String| {
        name.contains('=')
            || STEERING_NAMES.contains(&name.as_str())
            || STEERING_PREFIXES
                .iter()
                .any(|prefix| name.starts_with(prefix))
    };
    match names.find(steers).and_then(|name| name.split('=').next()) {
        Some(name) => Err(format!(
            "sets {} for {program}, which could make it run other code",
            clip(name, 64)
        )),
        None => Ok(()),
    }
}

fn single(cluster: Value, user: Value) -> Option<Kubeconfig> {
    let mut document = json!({});
    // A merge leaves out the nulls.
    let [mut clean_cluster, mut clean_user] = [json!({}), json!({})];
    json_patch::merge(&mut clean_cluster, &cluster);
    json_patch::merge(&mut clean_user, &user);
    document["current-context"] = json!("member");
    document["contexts"] =
        json!([{"name": "member", "context": {"cluster": "member", "user": "member"}}]);
    document["clusters"] = json!([{"name": "member", "cluster": clean_cluster}]);
    document["users"] = json!([{"name": "member", "user": clean_user}]);
    serde_json::from_value(document).ok()
}

fn from_argo(server: Option<String>, config: &str) -> Option<Kubeconfig> {
    let config = Object(serde_json::from_str(config).ok().filter(Value::is_object)?);
    let tls = |field: &str| config.text(&format!("/tlsClientConfig/{field}"));
    let cluster = json!({
        "server": server.as_deref().map(str::trim),
        "certificate-authority-data": tls("caData"),
        "tls-server-name": tls("serverName"),
        "insecure-skip-tls-verify": config.0["tlsClientConfig"]["insecure"],
        "proxy-url": config.text("/proxyUrl"),
    });
    let user = json!({
        "token": config.text("/bearerToken"),
        "username": config.text("/username"),
        "password": config.text("/password"),
        "client-certificate-data": tls("certData"),
        "client-key-data": tls("keyData"),
        "exec": argo_program(&config),
    });
    single(cluster, user)
}

fn argo_program(config: &Object) -> Option<Value> {
    if config.0["awsAuthConfig"].is_object() {
        let flags = [
            ("--cluster-name", "clusterName"),
            ("--role-arn", "roleARN"),
            ("--profile", "profile"),
        ];
        let given = flags
            .map(|(flag, field)| Some([flag, config.text(&format!("/awsAuthConfig/{field}"))?]));
        let args: Vec<&str> = ["aws"]
            .into_iter()
            .chain(given.into_iter().flatten().flatten())
            .collect();
        let version = "client.authentication.k8s.io/v1beta1";
        return Some(json!({"apiVersion": version, "command": "argocd-k8s-auth", "args": args}));
    }
    let exec = Some(&config.0["execProviderConfig"]).filter(|exec| exec.is_object())?;
    let variables: BTreeMap<String, String> = config.strings("/execProviderConfig/env");
    let env: Vec<Value> = variables
        .iter()
        .map(|(name, value)| json!({"name": name, "value": value}))
        .collect();
    Some(
        json!({"apiVersion": exec["apiVersion"], "command": exec["command"], "args": exec["args"], "env": env}),
    )
}
