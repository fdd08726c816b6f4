//! The `job` gate.

use serde_json::{Value, json};

use crate::{
    api::{gate::JobGate, reference::Kind},
    decide::gate::secret_choice::SecretNeeds,
    expr::Escape,
    gates::{
        attempts::{AttemptResult, Judged, pursue},
        jobs::{Exit, JobSeries},
        pod,
        secret::{self, ClaimSecret, SecretSource},
        step::{GateStep, NotPassed, render},
    },
    model::{reason::Reason, redact::Redactor},
};

const NON_ROOT_USER: u32 = 65532;
/// OpenShift gives a Pod a user from this range, and refuses one that asks for another.
const USER_RANGE: &str = "openshift.io/sa.scc.uid-range";
const MAX_OUTPUT_BYTES: usize = 200;

pub async fn step(gate: &JobGate, turn: &GateStep<'_>) -> Result<String, NotPassed> {
    let keys: Vec<&str> = gate
        .env
        .values()
        .filter_map(|source| source.connection_key.as_deref())
        .collect();
    let secret = if keys.is_empty() {
        ClaimSecret::default()
    } else {
        let own = SecretSource::Own(SecretNeeds {
            address: false,
            keys,
        });
        let source = gate.secret.as_deref().map_or(own, SecretSource::Template);
        ClaimSecret::load(turn, source, turn.context.variables).await?
    };
    let redactor = secret.redactor();
    let namespace = secret::namespace(turn)?;
    let home = turn
        .context
        .reader
        .get(&Kind::new("v1", "Namespace").named(None, namespace))
        .await?;
    let assigns_users = home.is_some_and(|home| home.annotation(USER_RANGE).is_some());
    let user = gate
        .run_as_user
        .or((!assigns_users).then_some(NON_ROOT_USER));
    let series = JobSeries {
        turn,
        purpose: "job",
        namespace,
        container: container(gate, turn, &secret, user)?,
        pull_secrets: &[],
        allowance: turn.gate.timeout_or_default(),
        read_exit: &|exit| read_exit(&gate.image, &exit, &redactor),
    };
    pursue(turn, &series, |finding, _| {
        Ok(Judged::Accept(
            finding?.as_str().unwrap_or_default().to_owned(),
        ))
    })
    .await
}

fn container(
    gate: &JobGate,
    turn: &GateStep<'_>,
    secret: &ClaimSecret,
    user: Option<u32>,
) -> Result<Value, NotPassed> {
    let rendered = |source: &str| render(source, turn.context.variables, Escape::Container);
    // A variable can refer to earlier ones as `$(NAME)`, so those from the Secret go first.
    let mut env: Vec<Value> = Vec::new();
    for (name, source) in &gate.env {
        if let Some(key) = &source.connection_key {
            secret.require(key)?;
            env.insert(0, pod::secret_variable(name, &secret.name, key));
        } else {
            env.push(json!({"name": name, "value": rendered(source.value.as_deref().unwrap_or_default())?}));
        }
    }
    Ok(json!({
        "image": gate.image,
        "command": gate.command,
        "args": gate.args.iter().map(|arg| rendered(arg)).collect::<Result<Vec<String>, _>>()?,
        "env": env,
        "resources": pod::resources(turn.context.probes, pod::JOB_SIZE, gate.memory.as_deref()),
        "securityContext": {"runAsUser": user},
    }))
}

/// The Job is deleted afterwards, so the end of its output is kept.
fn read_exit(image: &str, exit: &Exit<'_>, redactor: &Redactor) -> AttemptResult {
    let output = redactor
        .open(&exit.message)
        .split_whitespace()
        .collect::<Vec<&str>>()
        .join(" ");
    let start = output.ceil_char_boundary(output.len().saturating_sub(MAX_OUTPUT_BYTES));
    let said = match (start, &output[start..]) {
        (_, "") => String::new(),
        (0, all) => format!(": {all}"),
        (_, end) => format!(": …{end}"),
    };
    match exit.code {
        0 => Ok(Value::from(format!("{image} exited with 0{said}"))),
        1 => Err(Reason::JobFailed.failure(format!("{image} exited with 1{said}"))),
        code => Err(Reason::JobInconclusive.inconclusive(format!(
            "{image} exited with {code} ({}){said}",
            exit.reason
        ))),
    }
}
