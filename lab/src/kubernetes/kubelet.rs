//! Plays the kubelet for Jobs: a Pod's first container runs as a local process, with no isolation of any kind.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    api::{Api, refusal},
    controller::{Controller, RESYNC, Reconciler},
    object::{
        Ref, SecretData, controller_of, entries, is_deleting, items, name, namespace, now,
        secret_data, text,
    },
    workloads,
};
use crate::host::process::{Process, Supervisor};

/// The most that Kubernetes keeps of a termination message.
const MESSAGE_LIMIT: usize = 4096;

pub struct Kubelet {
    pub host: Arc<Supervisor>,
    pub revroll: PathBuf,
}

#[tonic::async_trait]
impl Reconciler for Kubelet {
    async fn reconcile(&self, controller: &Arc<Controller>, pod: Value) -> Result<Duration> {
        // A Pod that is bound to a node is left to that node's real kubelet.
        if pod["status"]["phase"] != "Pending"
            || is_deleting(&pod)
            || pod["spec"]["nodeName"].is_string()
        {
            return Ok(RESYNC);
        }
        if workloads::is_played(&pod) {
            return workloads::start(&controller.api, &pod)
                .await
                .map(|()| RESYNC);
        }
        if controller_of(&pod).is_none_or(|owner| owner["kind"] != "Job") {
            return Ok(RESYNC);
        }
        let (api, container) = (&controller.api, &pod["spec"]["containers"][0]);
        let dir = format!("pods/{}", text(&pod["metadata"]["uid"]));
        let message_file = self.host.write(&format!("{dir}/termination-log"), "")?;
        let mut command = match self.command(api, &pod, &dir, &message_file).await {
            Ok(command) => command,
            Err(error) => {
                let waiting = json!({"reason": "CreateContainerConfigError", "message": format!("{error:#}")});
                report(api, &pod, "Pending", json!({"waiting": waiting})).await;
                return Err(error);
            }
        };
        let started = now();
        let (code, reason, message) = match self
            .host
            .spawn(&format!("pod-{}", name(&pod)), &mut command)
        {
            Err(error) => (128, "StartError", format!("{error:#}")),
            Ok(process) => {
                report(
                    api,
                    &pod,
                    "Running",
                    json!({"running": {"startedAt": started}}),
                )
                .await;
                let code = exit_code(controller, &pod, &process).await;
                let mut message = std::fs::read(&message_file)?;
                if message.is_empty()
                    && code != 0
                    && container["terminationMessagePolicy"] == "FallbackToLogsOnError"
                {
                    message = process.log_tail().into_bytes();
                }
                let kept = message.split_off(message.len().saturating_sub(MESSAGE_LIMIT));
                (
                    code,
                    if code == 0 { "Completed" } else { "Error" },
                    String::from_utf8_lossy(&kept).into_owned(),
                )
            }
        };
        let state = json!({"exitCode": code, "reason": reason, "message": message, "startedAt": started, "finishedAt": now()});
        report(
            api,
            &pod,
            if code == 0 { "Succeeded" } else { "Failed" },
            json!({"terminated": state}),
        )
        .await;
        Ok(RESYNC)
    }
}

impl Kubelet {
    async fn command(
        &self,
        api: &Api,
        pod: &Value,
        dir: &str,
        message_file: &Path,
    ) -> Result<Command> {
        let container = &pod["spec"]["containers"][0];
        let mut paths = self.mount_secrets(api, pod, dir).await?;
        paths.push((
            text(&container["terminationMessagePath"]).into(),
            message_file.into(),
        ));
        let env = environment(api, pod).await?;

        let mut words: Vec<_> = items(&container["command"]).iter().map(text).collect();
        if words.is_empty() && text(&container["image"]).contains("revroll") {
            words.push("revroll");
        }
        words.extend(items(&container["args"]).iter().map(text));
        let (program, args) = words
            .split_first()
            .context("the lab pulls no image, so a container needs a command")?;
        let is_revroll = Path::new(program)
            .file_name()
            .is_some_and(|file| file == "revroll");
        let mut command = Command::new(if is_revroll {
            &self.revroll
        } else {
            Path::new(program)
        });
        command
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .current_dir(self.host.path(dir));
        command.envs(
            env.iter()
                .map(|(key, value)| (key, localise(value, &paths))),
        );
        command.args(args.iter().map(|arg| localise(&expand(arg, &env), &paths)));
        Ok(command)
    }

    /// Writes each Secret volume to a folder, and returns the mount paths with their local places.
    async fn mount_secrets(
        &self,
        api: &Api,
        pod: &Value,
        dir: &str,
    ) -> Result<Vec<(String, PathBuf)>> {
        let mut paths = Vec::new();
        for mount in items(&pod["spec"]["containers"][0]["volumeMounts"]) {
            let local = format!("{dir}/{}", text(&mount["name"]));
            std::fs::create_dir_all(self.host.path(&local))?;
            paths.push((text(&mount["mountPath"]).into(), self.host.path(&local)));
            let volume = items(&pod["spec"]["volumes"])
                .iter()
                .find(|volume| volume["name"] == mount["name"]);
            let Some(source) = volume.and_then(|volume| volume.get("secret")) else {
                continue;
            };
            for (key, content) in secret(api, pod, &source["secretName"], source).await? {
                let chosen = items(&source["items"])
                    .iter()
                    .find(|item| item["key"] == key);
                if chosen.is_some() || items(&source["items"]).is_empty() {
                    let file = chosen.map_or(key.as_str(), |item| text(&item["path"]));
                    self.host.write(&format!("{local}/{file}"), content)?;
                }
            }
        }
        Ok(paths)
    }
}

async fn secret(api: &Api, pod: &Value, name: &Value, source: &Value) -> Result<SecretData> {
    match api.find(&Ref::secret(namespace(pod), text(name))).await? {
        None if source["optional"] != true => bail!("secret {name} not found"),
        secret => Ok(secret_data(&secret.unwrap_or_default())),
    }
}

async fn environment(api: &Api, pod: &Value) -> Result<BTreeMap<String, String>> {
    let container = &pod["spec"]["containers"][0];
    let mut env = BTreeMap::new();
    for from in items(&container["envFrom"]) {
        let source = from
            .get("secretRef")
            .context("the lab supports only secretRef under envFrom")?;
        for (key, value) in secret(api, pod, &source["name"], source).await? {
            env.insert(
                format!("{}{key}", text(&from["prefix"])),
                String::from_utf8(value)?,
            );
        }
    }
    for variable in items(&container["env"]) {
        let value = match entries(&variable["valueFrom"])
            .next()
            .map(|(kind, source)| (kind.as_str(), source))
        {
            None => expand(text(&variable["value"]), &env),
            Some(("secretKeyRef", source)) => {
                let key = text(&source["key"]);
                match secret(api, pod, &source["name"], source).await?.remove(key) {
                    Some(value) => String::from_utf8(value)?,
                    None if source["optional"] == true => continue,
                    None => bail!(
                        "couldn't find key {key} in Secret {}/{}",
                        namespace(pod),
                        text(&source["name"])
                    ),
                }
            }
            Some(("fieldRef", source)) => text(
                text(&source["fieldPath"])
                    .split('.')
                    .fold(pod, |value, key| &value[key]),
            )
            .into(),
            Some((other, _)) => bail!("the lab does not support {other} under valueFrom"),
        };
        env.insert(text(&variable["name"]).into(), value);
    }
    Ok(env)
}

/// Kubernetes' substitution: `$(NAME)` if the variable is defined, and `$$` for a dollar sign.
fn expand(word: &str, env: &BTreeMap<String, String>) -> String {
    let (mut expanded, mut rest) = (String::new(), word);
    while let Some((before, after)) = rest.split_once('$') {
        let variable = after
            .strip_prefix('(')
            .and_then(|inner| inner.split_once(')'));
        let (value, remainder) =
            match variable.and_then(|(name, tail)| Some((env.get(name)?, tail))) {
                Some((value, tail)) => (value.as_str(), tail),
                None => ("$", after.strip_prefix('$').unwrap_or(after)),
            };
        expanded.extend([before, value]);
        rest = remainder;
    }
    expanded + rest
}

/// Points a path inside the container, alone or as `--flag=path`, at its local place.
fn localise(word: &str, paths: &[(String, PathBuf)]) -> String {
    if let Some((flag, value)) = word
        .split_once('=')
        .filter(|(flag, _)| flag.starts_with("--"))
    {
        return format!("{flag}={}", localise(value, paths));
    }
    let moved = paths.iter().find_map(|(inside, local)| {
        let rest = word
            .strip_prefix(inside.as_str())
            .filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
        Some(format!("{}{rest}", local.display()))
    });
    moved.unwrap_or_else(|| word.into())
}

async fn exit_code(controller: &Controller, pod: &Value, process: &Process) -> i32 {
    loop {
        if let Some(code) = process.exit_code() {
            return code;
        }
        if controller
            .cached(&Ref::of(pod))
            .is_none_or(|pod| is_deleting(&pod))
        {
            process.kill();
        }
        sleep(Duration::from_millis(25)).await;
    }
}

/// Outlasts an API server restart: a lost report would run the container twice.
async fn report(api: &Api, pod: &Value, phase: &str, state: Value) {
    let running = phase == "Running";
    // Only the first container runs here; a sidecar is reported as that one is.
    let of_container = |container: &Value| {
        json!({
            "name": container["name"], "image": container["image"], "imageID": "",
            "ready": running, "started": running, "restartCount": 0, "state": state,
        })
    };
    let status = json!({"status": {
        "phase": phase, "startTime": pod["metadata"]["creationTimestamp"],
        "containerStatuses": Value::from_iter(items(&pod["spec"]["containers"]).iter().map(of_container)),
    }});
    while let Err(error) = api.merge(&Ref::of(pod), "/status", &status).await
        && !matches!(refusal(&error), Some(404 | 422))
    {
        sleep(Duration::from_millis(500)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_expand_as_in_kubernetes() {
        let env = BTreeMap::from([("A".to_owned(), "1".to_owned())]);
        assert_eq!(
            expand("$(A) $$(A) $(B) $A $$ $", &env),
            "1 $(A) $(B) $A $ $"
        );
    }

    #[test]
    fn only_whole_path_components_are_localised() {
        let paths = [("/etc/db".to_owned(), PathBuf::from("/local"))];
        assert_eq!(localise("/etc/db/ca.crt", &paths), "/local/ca.crt");
        assert_eq!(localise("--dir=/etc/db", &paths), "--dir=/local");
        assert_eq!(localise("/etc/dbx", &paths), "/etc/dbx");
    }
}
