//! What can be said about a gate without running it: its mistakes, and what it will create.

use serde_json::Value;
use url::Url;

use crate::{
    api::{
        duration::Duration,
        gate::{
            ALL_GATE_TYPES, BackupRestore, BurnRate, Check, Gate, HttpAccess, JobGate, Probe,
            Probes, Protocol, RunIn, Step, Verify,
        },
        names,
    },
    expr::{CLAIM_VARIABLES, Expression, Template},
    model::{
        field_path::{FieldPath, Segment},
        object::Object,
        problem::Problem,
    },
};

/// The mistakes in one gate. `field` is its path, such as `spec.gates[1]`.
pub fn problems(gate: &Gate, field: &str) -> Vec<Problem> {
    let Some(check) = gate.check() else {
        return vec![Problem::new(
            field,
            format!("give exactly one of {}", ALL_GATE_TYPES.join(", ")),
        )];
    };
    let mut found: Vec<Problem> = Vec::new();
    let mut outer = GateReview::new(field, &mut found);
    outer.require(
        gate.timeout != Some(Duration::ZERO),
        "timeout",
        "must be longer than 0s",
    );
    let has_choice = matches!(check, Check::Job(_) | Check::Webhook(_) | Check::Backup(_));
    outer.require(
        has_choice || gate.when.is_none(),
        "when",
        "only a job, webhook or backup gate can have this",
    );
    let mut review = outer.within(gate.type_name(), &[]);
    match check {
        Check::ProviderDiff(_) => {}
        Check::Connectivity(connectivity) => {
            review.probe(&connectivity.probe);
            review.expression(
                "expect",
                connectivity.expect.as_deref(),
                &["result", "before"],
            );
        }
        Check::BackupRestore(restore) => review.restore(restore),
        Check::Backup(backup) => {
            review.steps(&backup.steps);
            review.require(
                backup.keep > Duration::ZERO,
                "keep",
                "must be longer than 0s, such as 7d",
            );
            review
                .within("restore", &["scratch", "steps"])
                .template("", backup.restore.as_deref().unwrap_or_default());
        }
        Check::BurnRate(burn) => review.burn_rate(burn),
        Check::Prometheus(prometheus) => {
            review.address(&prometheus.address, &prometheus.access);
            review.template("query", &prometheus.query);
            review.expression("expect", Some(&prometheus.expect), &["value"]);
            let is_paced = prometheus
                .interval
                .is_none_or(|interval| interval >= Duration::from_secs(1));
            review.require(is_paced, "interval", "must be at least 1s");
        }
        Check::Job(job) => review.job(job),
        Check::Webhook(webhook) => {
            review.url("url", &webhook.url);
            review.access(&webhook.access);
            webhook
                .data
                .iter()
                .for_each(|data| review.document(&FieldPath::of(&["data"]), data));
            review.expression("expect", webhook.expect.as_deref(), &["response"]);
        }
    }
    found
}

/// The mistakes in a run's `probes`.
pub fn probes_problems(probes: &Probes, field: &str) -> Vec<Problem> {
    let mut found: Vec<Problem> = Vec::new();
    let mut review = GateReview::new(field, &mut found);
    review.require(
        probes.timeout != Some(Duration::ZERO),
        "timeout",
        "must be longer than 0s",
    );
    let fixed = [
        ("image", &probes.image),
        ("namespace", &probes.namespace),
        ("serviceAccountName", &probes.service_account_name),
    ];
    for (name, value) in fixed {
        review.fixed(name, value.as_deref().unwrap_or_default());
    }
    for (name, entries) in [
        ("podLabels", &probes.pod_labels),
        ("podAnnotations", &probes.pod_annotations),
    ] {
        for (key, value) in entries {
            let field = FieldPath::of(&[name, key]).to_string();
            review.require(
                !key.starts_with(names::PREFIX),
                &field,
                "revroll.dev/ is reserved; choose another key",
            );
            review.template(&field, value);
        }
    }
    found
}

/// What the gate creates for each claim, a phrase for each thing.
pub fn creates(gate: &Gate, probes: &Probes) -> Vec<String> {
    let probe_jobs =
        (probes.run_in == RunIn::Job).then(|| "probe Jobs in the claim's namespace".to_owned());
    match gate.check() {
        Some(Check::Connectivity(_)) => probe_jobs.into_iter().collect(),
        Some(Check::Job(job)) => vec![format!(
            "a Job in the claim's namespace that runs {}",
            job.image
        )],
        Some(Check::Backup(backup)) => {
            let kept = |step: &Step| {
                format!(
                    "a {} that is kept for {}",
                    Object(step.object.clone()).kind(),
                    backup.keep
                )
            };
            backup.steps.iter().map(kept).collect()
        }
        Some(Check::BackupRestore(restore)) => {
            let objects = restore.steps.iter().map(|step| {
                let object = Object(step.object.clone());
                let place = object
                    .namespace()
                    .map(|namespace| format!(" in {namespace}"))
                    .unwrap_or_default();
                format!("a scratch {}{place}", object.kind())
            });
            let marker = restore
                .verify
                .marker
                .then(|| "a row in the claim's table revroll_marker".to_owned());
            marker
                .into_iter()
                .chain(objects)
                .chain(probe_jobs)
                .collect()
        }
        _ => Vec::new(),
    }
}

/// Collects the problems below one field.
struct GateReview<'a> {
    path: String,
    variables: Vec<&'static str>,
    found: &'a mut Vec<Problem>,
}

impl<'a> GateReview<'a> {
    fn new(path: &str, found: &'a mut Vec<Problem>) -> Self {
        Self {
            path: path.to_owned(),
            variables: CLAIM_VARIABLES.to_vec(),
            found,
        }
    }

    fn within(&mut self, field: &str, more: &[&'static str]) -> GateReview<'_> {
        GateReview {
            path: format!("{}.{field}", self.path),
            variables: [&self.variables, more].concat(),
            found: self.found,
        }
    }

    fn report(&mut self, field: &str, message: impl ToString) {
        let path = if field.is_empty() {
            self.path.clone()
        } else {
            format!("{}.{field}", self.path)
        };
        self.found.push(Problem::new(path, message));
    }

    fn require(&mut self, holds: bool, field: &str, message: &str) {
        if !holds {
            self.report(field, message);
        }
    }

    fn expression(&mut self, field: &str, source: Option<&str>, more: &[&'static str]) {
        if let Some(Err(error)) =
            source.map(|source| Expression::compile(source, &[&self.variables, more].concat()))
        {
            self.report(field, error);
        }
    }

    fn template(&mut self, field: &str, source: &str) -> Option<Template> {
        Template::compile(source, &self.variables)
            .map_err(|error| self.report(field, error))
            .ok()
    }

    fn templates(&mut self, field: &str, sources: &[String]) {
        for (index, source) in sources.iter().enumerate() {
            self.template(&format!("{field}[{index}]"), source);
        }
    }

    /// A claim's owner must have no say in this field.
    fn fixed(&mut self, field: &str, value: &str) {
        self.require(
            !value.contains("{{"),
            field,
            "cannot contain {{ }}, since a claim's owner must not choose it",
        );
    }

    fn document(&mut self, path: &FieldPath, document: &Value) {
        match document {
            Value::String(source) => {
                let field = &path.to_string();
                let is_identity = matches!(path.0.last(), Some(Segment::Key(key)) if ["apiVersion", "kind", "namespace", "image", "imageName"].contains(&key.as_str()));
                if is_identity && path.is_under(&["object"]) {
                    self.fixed(field, source);
                } else {
                    self.template(field, source);
                }
            }
            Value::Array(items) => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(index, item)| self.document(&path.index(index), item));
            }
            Value::Object(fields) => fields
                .iter()
                .for_each(|(key, item)| self.document(&path.key(key), item)),
            _ => {}
        }
    }

    fn url(&mut self, field: &str, source: &str) {
        self.template(field, source);
        let fixed = source.split("{{").next().unwrap_or_default();
        let authority_ends = fixed
            .split_once("://")
            .is_some_and(|(_, rest)| rest.trim_start_matches('/').contains(['/', '?']));
        if fixed.len() < source.len() && !authority_ends {
            return self
                .report(field, "only the path and query can contain {{ }}; a claim's owner must not choose the host");
        }
        match Url::parse(fixed) {
            Ok(url) if !["http", "https"].contains(&url.scheme()) => {
                self.report(field, "must start with http:// or https://")
            }
            Ok(url) if !url.username().is_empty() || url.password().is_some() => {
                self.report(field, "cannot hold credentials; keep them in a Secret");
            }
            Ok(_) => {}
            Err(error) => self.report(
                field,
                format!("not a URL such as https://example.org/path: {error}"),
            ),
        }
    }

    fn address(&mut self, address: &str, access: &HttpAccess) {
        if address.contains("{{") {
            self.fixed("address", address);
        } else {
            self.url("address", address);
        }
        self.access(access);
    }

    fn access(&mut self, access: &HttpAccess) {
        let has_both = access.token_secret.is_some() && access.basic_auth_secret.is_some();
        self.require(
            !has_both,
            "basicAuthSecret",
            "give either tokenSecret or basicAuthSecret",
        );
        let has_other = access.token_secret.is_some() || access.basic_auth_secret.is_some();
        self.require(
            !has_other || access.oauth_secret.is_none(),
            "oauthSecret",
            "give only one of tokenSecret, basicAuthSecret and oauthSecret",
        );
        let secrets = [
            ("oauthSecret", &access.oauth_secret),
            ("tokenSecret", &access.token_secret),
            ("basicAuthSecret", &access.basic_auth_secret),
            ("caSecret", &access.ca_secret),
        ];
        for (field, name) in secrets {
            self.fixed(field, name.as_deref().unwrap_or_default());
        }
        for (name, value) in &access.headers {
            let field = FieldPath::of(&["headers", name]).to_string();
            match name.parse::<http::HeaderName>() {
                Ok(http::header::AUTHORIZATION) => {
                    self.report(&field, "use tokenSecret or basicAuthSecret")
                }
                Ok(http::header::HOST) => self.fixed(&field, value),
                Ok(_) => drop(self.template(&field, value)),
                Err(_) => self.report(&field, "not a header name"),
            }
        }
    }

    fn probe(&mut self, probe: &Probe) {
        for (field, source) in [("secret", &probe.secret), ("database", &probe.database)] {
            self.template(field, source.as_deref().unwrap_or_default());
        }
        let Some(protocol) = probe.protocol() else {
            return self.report(
                "",
                format!("give exactly one of {}", Probe::PROTOCOLS.join(", ")),
            );
        };
        let has_databases = !matches!(protocol, Protocol::Tcp | Protocol::Http(_));
        self.require(
            has_databases || probe.database.is_none(),
            "database",
            "applies to postgres, mysql and redis only",
        );
        let is_tcp = matches!(protocol, Protocol::Tcp);
        self.require(
            !is_tcp || probe.ssl_mode.is_none(),
            "sslMode",
            "a tcp probe only connects; it speaks no TLS",
        );
        self.require(
            !is_tcp || probe.ca_secret.is_none(),
            "caSecret",
            "a tcp probe only connects; it speaks no TLS",
        );
        self.fixed("caSecret", probe.ca_secret.as_deref().unwrap_or_default());
        let has_certificate = probe.keys.client_cert.is_some();
        self.require(
            has_certificate == probe.keys.client_key.is_some(),
            "keys",
            "give both clientCert and clientKey",
        );
        let logs_in =
            has_databases || matches!(protocol, Protocol::Http(http) if http.url.starts_with('/'));
        self.require(
            logs_in || !has_certificate,
            "keys.clientCert",
            "is presented only to the Secret's own host, and not by a tcp probe",
        );
        let mut review = self.within(protocol.name(), &[]);
        match protocol {
            Protocol::Postgres(sql) | Protocol::Mysql(sql) => {
                let is_fixed = sql
                    .query
                    .as_ref()
                    .is_none_or(|query| !has_claim_template(query));
                review.require(
                    is_fixed,
                    "query",
                    "SQL is never interpolated; put the value in params",
                );
                review.require(
                    sql.query.is_some() || sql.params.is_empty(),
                    "params",
                    "needs a query to bind them to",
                );
                review.templates("params", &sql.params);
            }
            Protocol::Redis(redis) => {
                review.fixed(
                    "command[0]",
                    redis.command.first().map_or("", String::as_str),
                );
                review.templates("command", &redis.command);
            }
            Protocol::Http(http) if http.url.starts_with('/') => {
                drop(review.template("url", &http.url))
            }
            Protocol::Http(http) => review.url("url", &http.url),
            Protocol::Tcp => {}
        }
    }

    fn steps(&mut self, steps: &[Step]) {
        self.require(!steps.is_empty(), "steps", "give at least one step");
        for (index, step) in steps.iter().enumerate() {
            let mut review = self.within(&format!("steps[{index}]"), &["scratch", "steps"]);
            review.step(step);
            let identity = |step: &Step| Object(step.object.clone()).reference();
            for earlier in steps.iter().take(index) {
                review.require(
                    step.name.is_none() || step.name != earlier.name,
                    "name",
                    "an earlier step has this name",
                );
                let is_new = !identity(step).same_name_as(&identity(earlier));
                review.require(
                    is_new,
                    "object.metadata.name",
                    "an earlier step creates this object; add a suffix",
                );
            }
        }
    }

    fn restore(&mut self, restore: &BackupRestore) {
        self.steps(&restore.steps);
        self.within("verify", &["scratch", "steps"])
            .verify(&restore.verify);
        self.expression("backupTime", restore.backup_time.as_deref(), &["steps"]);
        let knows_age = restore.max_backup_age.is_none() || restore.backup_time.is_some();
        self.require(
            knows_age,
            "maxBackupAge",
            "needs backupTime, which says when the backup was taken",
        );
    }

    fn step(&mut self, step: &Step) {
        let object = Object(step.object.clone());
        for field in ["apiVersion", "kind"] {
            self.require(
                object.text(&format!("/{field}")).is_some(),
                &format!("object.{field}"),
                "is required",
            );
        }
        // Cleanup finds the object by its name, also when the claim is gone.
        let is_scratch =
            Template::compile(object.name(), &["scratch"]).is_ok_and(|name| name.uses("scratch"));
        let advice =
            "must contain {{ scratch }} and no other variable, as in \"{{ scratch }}-backup\"";
        self.require(is_scratch, "object.metadata.name", advice);
        self.document(&FieldPath::of(&["object"]), &step.object);
        if let Some(wait) = &step.wait_for {
            self.require(
                wait.condition.is_some() != wait.when.is_some(),
                "waitFor",
                "give exactly one of condition, when",
            );
            self.expression("waitFor.when", wait.when.as_deref(), &["object"]);
        }
        self.expression("failWhen", step.fail_when.as_deref(), &["object"]);
    }

    fn verify(&mut self, verify: &Verify) {
        self.probe(&verify.probe);
        self.template(
            "sourceSecret",
            verify.source_secret.as_deref().unwrap_or_default(),
        );
        self.expression(
            "expect",
            verify.expect.as_deref(),
            &["restored", "source", "before"],
        );
        self.require(
            verify.probe.secret.is_some(),
            "secret",
            "name the restored copy's Secret, such as \"{{ scratch }}\"",
        );
        self.require(
            !verify.marker || verify.probe.sql().is_some(),
            "marker",
            "needs postgres or mysql",
        );
        let reads_data = match verify.probe.protocol() {
            Some(Protocol::Postgres(sql) | Protocol::Mysql(sql)) => {
                verify.marker || sql.query.is_some()
            }
            Some(Protocol::Redis(redis)) => !redis.command.is_empty(),
            Some(Protocol::Http(http)) => http.url.starts_with('/'),
            Some(Protocol::Tcp) => false,
            None => true,
        };
        let advice = "this would pass on an empty copy; give a query, a command, a path on the copy, or marker: true";
        self.require(reads_data, "", advice);
    }

    fn burn_rate(&mut self, burn: &BurnRate) {
        self.address(&burn.address, &burn.access);
        let is_percentage = burn.objective > 0.0 && burn.objective < 100.0;
        self.require(
            is_percentage,
            "objective",
            "must be a percentage above 0 and below 100, such as 99.9",
        );
        let mut review = self.within("errorRatio", &["window"]);
        let ratio = review.template("", &burn.error_ratio);
        review.require(
            ratio.is_none_or(|ratio| ratio.uses("window")),
            "",
            "must use {{ window }}",
        );
        self.require(
            !burn.windows_or_default().is_empty(),
            "windows",
            "give at least one pair, or omit the field",
        );
        for (index, pair) in burn.windows_or_default().iter().enumerate() {
            let mut review = self.within(&format!("windows[{index}]"), &[]);
            let is_ordered = Duration::ZERO < pair.short && pair.short <= pair.long;
            review.require(
                is_ordered,
                "short",
                "must be longer than 0s, and no longer than long",
            );
            review.require(pair.factor > 0.0, "factor", "must be above 0");
            let advice = format!(
                "cannot be reached at an objective of {}%, even if every event is bad; lower it",
                burn.objective
            );
            review.require(
                !is_percentage || pair.factor * (100.0 - burn.objective) < 100.0,
                "factor",
                &advice,
            );
        }
    }

    fn job(&mut self, job: &JobGate) {
        self.fixed("image", &job.image);
        for (index, word) in job.command.iter().enumerate() {
            let advice = "is never interpolated; pass the value in args or env";
            self.require(
                !has_claim_template(word),
                &format!("command[{index}]"),
                advice,
            );
        }
        self.templates("args", &job.args);
        self.template("secret", job.secret.as_deref().unwrap_or_default());
        for (name, source) in &job.env {
            let mut review = self.within(&FieldPath::of(&["env", name]).to_string(), &[]);
            let has_one = source.value.is_some() != source.connection_key.is_some();
            review.require(has_one, "", "give exactly one of value, connectionKey");
            review.template("value", source.value.as_deref().unwrap_or_default());
        }
    }
}

/// SQL and scripts have uses of their own for `{{`, such as the array literal `'{{1,2}}'`.
fn has_claim_template(text: &str) -> bool {
    let mut opened = text.split("{{").skip(1).map(str::trim_start);
    opened.any(|rest| {
        CLAIM_VARIABLES
            .iter()
            .chain(&["scratch", "steps"])
            .any(|name| rest.starts_with(name))
    })
}

#[cfg(test)]
mod tests;
