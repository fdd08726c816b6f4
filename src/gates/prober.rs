//! Runs a gate's probe where the run says: as a Job, or in the controller.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering},
};

use serde_json::{Value, json};

use super::{
    attempts::{AttemptResult, Judged, pursue},
    jobs::{Exit, JobSeries},
    net::http::secret_value,
    pod,
    probe::{
        self, Credentials, KeyRole, Marker, ProbeAction, ProbeFault, Query, Reach, Reply, Request,
    },
    secret::{self, ClaimSecret, SecretEntry, SecretSource},
    step::{GateStep, NotPassed, render},
};
use crate::{
    api::{
        duration::Duration,
        gate::{Baseline, Keys, Probe, Protocol, RunIn, Sql},
        names,
        text::clip,
    },
    decide::gate::{retry::Setback, secret_choice::SecretNeeds},
    expr::{Escape, ExpressionError, Variables},
    model::{reason::Reason, redact::Redactor},
};

/// How long a probe's Pod may take to be scheduled, pulled and started.
const POD_START: Duration = Duration::from_secs(120);
/// It travels in an environment variable, which holds 128 KiB.
const MAX_CA_BYTES: usize = 64 * 1024;
const MAX_OWNER_QUERY_BYTES: usize = 4096;
/// `before` and `source` are stored on the promotion.
const MAX_STORED_BYTES: usize = 200;

/// What a gate asks of a probe, beyond the probe's own spec.
pub struct Errand<'a> {
    /// The Secret's name, as a template. `None` for the claim's own.
    pub secret: Option<&'a str>,
    pub keys: &'a Keys,
    /// Keeps the probe to the keys and credentials from before the move.
    pub baseline: Option<&'a Baseline>,
    pub marker: Option<Marker>,
    pub expect: Option<&'a str>,
}

impl Errand<'_> {
    fn source(&self, has_own_address: bool) -> SecretSource<'_> {
        if let Some(template) = self.secret {
            return SecretSource::Template(template);
        }
        if let Some(name) = self
            .baseline
            .and_then(|baseline| baseline.secret.as_deref())
        {
            return SecretSource::Remembered(name);
        }
        SecretSource::Own(SecretNeeds {
            address: !has_own_address && self.keys.host.is_none() && self.keys.uri.is_none(),
            keys: KeyRole::every()
                .filter_map(|role| role.key_in(self.keys))
                .collect(),
        })
    }
}

pub struct Prober<'a> {
    turn: &'a GateStep<'a>,
    request: Request,
    entries: BTreeMap<KeyRole, SecretEntry>,
    baseline: Baseline,
    saw_sidecar: AtomicBool,
}

impl<'a> Prober<'a> {
    pub async fn prepare(
        turn: &'a GateStep<'a>,
        probe: &Probe,
        errand: Errand<'_>,
        variables: &Variables,
    ) -> Result<Self, NotPassed> {
        let request = Request {
            action: action(turn, probe, &errand, variables)?,
            database: probe
                .database
                .as_ref()
                .map(|name| render(name, variables, Escape::None))
                .transpose()?,
            ssl_mode: probe.ssl_mode,
            timeout: turn.context.probes.timeout_or_default(),
            ca: named_ca(turn, probe).await?,
            start_delay: (turn.context.probes.run_in == RunIn::Job)
                .then_some(turn.context.probes.start_delay),
        };
        let is_absolute_url = probe
            .http
            .as_ref()
            .is_some_and(|http| !http.url.starts_with('/'));
        if is_absolute_url && errand.secret.is_none() && errand.keys.ca.is_none() {
            return Ok(Self {
                saw_sidecar: AtomicBool::default(),
                turn,
                request,
                entries: BTreeMap::new(),
                baseline: Baseline::default(),
            });
        }
        let secret = ClaimSecret::load(turn, errand.source(is_absolute_url), variables).await?;
        let keys = secret.choose_keys(errand.keys, errand.baseline)?;
        if errand
            .baseline
            .is_some_and(|baseline| secret.has_rotated_since(baseline, &keys))
        {
            let message = format!(
                "the user or password in Secret {} changed with the move, so running applications hold a stale one; \
                 if that is intended, set allowSecretChange",
                secret.name
            );
            return Err(Reason::CredentialsChanged.error(message).into());
        }
        Ok(Self {
            saw_sidecar: AtomicBool::default(),
            turn,
            request,
            entries: secret.entries(&keys),
            baseline: secret.baseline(&keys),
        })
    }

    /// Keeps its own host, and logs in as `source` does.
    pub fn borrow_login(&mut self, source: &Self) {
        const LOGIN: [KeyRole; 6] = [
            KeyRole::ClientCert,
            KeyRole::ClientKey,
            KeyRole::Username,
            KeyRole::Password,
            KeyRole::Database,
            KeyRole::Uri,
        ];
        self.entries.retain(|role, _| !LOGIN.contains(role));
        for (role, entry) in source
            .entries
            .iter()
            .filter(|(role, _)| LOGIN.contains(role) || **role == KeyRole::Port)
        {
            self.entries.entry(*role).or_insert_with(|| entry.clone());
        }
    }

    pub fn describe(&self) -> String {
        let is_proxied =
            self.request.action == ProbeAction::Tcp && self.saw_sidecar.load(Ordering::Relaxed);
        let caveat = if is_proxied {
            " (beside a sidecar, which may have accepted it for a server that is silent)"
        } else {
            ""
        };
        format!("{}{caveat}", self.request.action.describe())
    }

    pub fn baseline(&self) -> Baseline {
        self.baseline.clone()
    }

    pub fn credentials(&self) -> Credentials {
        self.entries
            .iter()
            .map(|(role, entry)| (*role, entry.value.clone()))
            .collect()
    }

    /// The probe's result, as `judge` accepts it. `purpose` keeps this series of attempts apart from the gate's others.
    pub async fn result<T: Send>(
        &self,
        purpose: &str,
        judge: impl Fn(Value) -> Result<T, Setback> + Send + Sync,
    ) -> Result<T, NotPassed> {
        let judge = |finding: AttemptResult, _| {
            judge(finding.map_err(|setback| setback.of(&self.describe()))?).map(Judged::Accept)
        };
        let turn = self.turn;
        if turn.context.probes.run_in == RunIn::Controller {
            let work = || {
                let (request, credentials) = (self.request.clone(), self.credentials());
                let reach = Reach::Within(turn.runtime.options.probe_cidr.clone());
                async move {
                    probe::run(&request, &credentials, &reach)
                        .await
                        .map_err(weigh_fault)
                }
            };
            return pursue(turn, &turn.runtime.tasks.series(turn, purpose, work), judge).await;
        }
        let start = POD_START.min(turn.gate.timeout_or_default());
        let series = JobSeries {
            turn,
            purpose,
            namespace: secret::namespace(turn)?,
            container: self.container(),
            allowance: Duration::from(
                start.std()
                    + turn.context.probes.start_delay.std()
                    + 2 * self.request.timeout.std(),
            ),
            read_exit: &|exit| {
                self.saw_sidecar.store(exit.has_sidecar, Ordering::Relaxed);
                read_exit(&exit, &self.credentials().redactor())
            },
            pull_secrets: if turn.context.probes.image.is_none() {
                &turn.runtime.options.probe_image_pull_secret
            } else {
                &[]
            },
        };
        pursue(turn, &series, judge).await
    }

    fn container(&self) -> Value {
        // The kubelet would expand `$(NAME)` in a query, and put the password there.
        let request = json!(self.request).to_string().replace('$', "\\u0024");
        let secrets = self
            .entries
            .iter()
            .map(|(role, entry)| pod::secret_variable(&role.variable(), &entry.secret, &entry.key));
        let env: Value = secrets
            .chain([json!({"name": probe::REQUEST_VARIABLE, "value": request})])
            .collect();
        json!({
            "image": self.turn.context.probes.image.as_ref().unwrap_or(&self.turn.runtime.options.probe_image),
            "args": ["probe", "--result-file", "/dev/termination-log"],
            "env": env,
            "resources": pod::resources(self.turn.context.probes, pod::PROBE_SIZE, None),
            "securityContext": {"readOnlyRootFilesystem": true},
        })
    }
}

/// The CA goes into a Job in the claim's namespace, so it must hold nothing private.
async fn named_ca(turn: &GateStep<'_>, probe: &Probe) -> Result<Option<String>, NotPassed> {
    let Some(name) = &probe.ca_secret else {
        return Ok(None);
    };
    let ca = secret_value(turn, name, "ca.crt").await?;
    if ca.len() > MAX_CA_BYTES || ca.contains("PRIVATE KEY") || !ca.contains("BEGIN CERTIFICATE") {
        return Err(Reason::InvalidGate.failure(format!("ca.crt of Secret {name} must hold only PEM certificates, at most {MAX_CA_BYTES} bytes; use one region's bundle")).into());
    }
    Ok(Some(ca))
}

fn action(
    turn: &GateStep<'_>,
    probe: &Probe,
    errand: &Errand<'_>,
    variables: &Variables,
) -> Result<ProbeAction, Setback> {
    let render_all = |sources: &[String]| -> Result<Vec<String>, ExpressionError> {
        sources
            .iter()
            .map(|source| render(source, variables, Escape::None))
            .collect()
    };
    let query = |sql: &Sql| -> Result<Query, Setback> {
        let marker = errand.marker.clone();
        match turn
            .context
            .subject
            .claim
            .annotation(names::QUERY)
            .filter(|_| sql.allow_owner_query)
        {
            Some(text) if text.trim().is_empty() || text.len() > MAX_OWNER_QUERY_BYTES => {
                Err(Reason::QueryFailed.failure(format!(
                    "the annotation {} must hold a query of at most {MAX_OWNER_QUERY_BYTES} bytes",
                    names::QUERY
                )))
            }
            Some(text) => Ok(Query {
                text: text.to_owned(),
                params: Vec::new(),
                marker,
            }),
            None => {
                let text = sql.query.as_deref().unwrap_or("select 1").to_owned();
                Ok(Query {
                    text,
                    params: render_all(&sql.params)?,
                    marker,
                })
            }
        }
    };
    Ok(
        match probe
            .protocol()
            .ok_or_else(|| Reason::InvalidGate.failure("the probe needs exactly one protocol"))?
        {
            Protocol::Postgres(sql) => ProbeAction::Postgres(query(sql)?),
            Protocol::Mysql(sql) => ProbeAction::Mysql(query(sql)?),
            Protocol::Redis(redis) if redis.command.is_empty() => {
                ProbeAction::Redis(vec!["PING".to_owned()])
            }
            Protocol::Redis(redis) => ProbeAction::Redis(render_all(&redis.command)?),
            Protocol::Tcp => ProbeAction::Tcp,
            Protocol::Http(http) => ProbeAction::Http {
                url: render(&http.url, variables, Escape::Url)?,
                body: errand.expect.is_some(),
            },
        },
    )
}

fn weigh_fault(fault: ProbeFault) -> Setback {
    match fault.reason {
        Reason::AddressNotAllowed | Reason::ResultTooLarge | Reason::MarkerMissing => {
            fault.reason.failure(fault.message)
        }
        _ => fault.reason.error(fault.message),
    }
}

/// A reply has been through the redactor of the probe that wrote it.
fn read_exit(exit: &Exit<'_>, redactor: &Redactor) -> AttemptResult {
    match exit.message.parse::<Reply>() {
        Some(reply) => reply.map_err(weigh_fault),
        None => Err(Reason::JobInconclusive.inconclusive(format!(
            "the probe ended with code {} ({}) and no result; is its image revroll's? {}",
            exit.code,
            exit.reason,
            clip(redactor.open(&exit.message).trim(), 80)
        ))),
    }
}

/// A result as the promotion keeps it. One that `expect` will not need may be left out.
pub fn storable(result: Value, is_needed: bool) -> Result<Option<Value>, Setback> {
    match result {
        Value::Null => Ok(None),
        _ if result.to_string().len() <= MAX_STORED_BYTES => Ok(Some(result)),
        _ if !is_needed => Ok(None),
        _ => Err(Reason::ResultTooLarge.failure(format!(
            "a result that is compared later is at most {MAX_STORED_BYTES} bytes; ask for a count or a hash"
        ))),
    }
}

/// Whether `expect` names this variable, whatever else it names.
pub fn mentions(expect: Option<&str>, variable: &str, variables: &Variables) -> bool {
    let known = [
        variables.names().as_slice(),
        &["result", "before", "source", "restored"],
    ]
    .concat();
    expect.is_some_and(|source| {
        crate::expr::Expression::compile(source, &known)
            .is_ok_and(|expression| expression.uses(variable))
    })
}
