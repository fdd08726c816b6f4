//! `revroll plan`: what it predicts for each kind of change, and how it says so.

use crate::support::*;

/// One bucket, whose settings a test replaces.
pub const BUCKET: &str = "resources:
  data:
    apiVersion: {{ provider }}
    kind: Bucket
    spec: {forProvider: {tier: cold}}
";

/// A fleet on a template of its own.
pub struct Bench {
    pub lab: &'static Lab,
    pub fleet: Fleet,
    pub claims: Vec<Ref>,
}

impl Bench {
    pub fn new(name: &str, layout: Layout, template: &str, claims: Vec<Claim>) -> Self {
        let lab = Lab::shared();
        let fleet = lab.fleet_with(
            name,
            FleetOptions {
                layout,
                template: Some(template.to_owned()),
                ..FleetOptions::default()
            },
        );
        let claims: Vec<Ref> = claims
            .into_iter()
            .map(|claim| fleet.create(claim))
            .collect();
        for claim in &claims {
            lab.wait_for(claim, "Ready", |claim| {
                condition(claim, "Ready")["status"] == "True"
            });
        }
        Self { lab, fleet, claims }
    }

    pub fn of_one(name: &str, template: &str) -> Self {
        Self::new(name, Layout::Claim, template, Claim::sample(1))
    }

    pub fn run(&self, name: &str, spec: Value) -> Value {
        let mut run = Ref::revroll(
            "RevisionRollout",
            &format!("{}-{name}", self.fleet.composition),
        )
        .stub();
        run["spec"] = spec;
        run["spec"]["composition"] = json!(self.fleet.composition);
        run
    }

    /// Plans an unpublished Composition.
    pub fn plan_object(&self, composition: &Value, flags: &[&str]) -> Output {
        let cohorts = json!([{"name": "first", "size": 1, "optional": true}, {"name": "rest"}]);
        let run = self.run(
            "plan",
            json!({"target": {"matchLabels": {"release": "next"}}, "cohorts": cohorts}),
        );
        let file = self.lab.write(
            &format!("{}-plan.yaml", self.fleet.composition),
            format!("{run}\n---\n{composition}"),
        );
        self.lab
            .revroll(&[&["plan", "-f", &file, "--candidate", &file], flags].concat())
    }

    pub fn plan_with(&self, template: &str, flags: &[&str]) -> Output {
        self.plan_object(&self.fleet.composition_for(template), flags)
    }

    pub fn plan(&self, template: &str) -> Value {
        self.plan_with(template, &["-o", "json"]).json()
    }

    fn pipeline(&self, steps: Value) -> Value {
        let mut composition = self.fleet.composition_for("");
        composition["spec"]["pipeline"] = steps;
        composition
    }

    pub fn lab_endpoint(&self) -> String {
        let function = self.lab.get(&Ref::new(
            "pkg.crossplane.io/v1",
            "FunctionRevision",
            "function-lab-1",
        ));
        function["status"]["endpoint"].as_str().unwrap().to_owned()
    }

    /// Installs a Function, named as the Composition, that no other test calls.
    pub fn own_function(&self, endpoint: &str) -> Ref {
        let name = &self.fleet.composition;
        let function = Ref::new("pkg.crossplane.io/v1", "FunctionRevision", name);
        let (mut revision, mut status) = (
            function.stub(),
            self.lab.get(&Ref {
                name: "function-lab-1".into(),
                ..function.clone()
            }),
        );
        revision["metadata"]["labels"] = json!({"pkg.crossplane.io/package": name});
        revision["metadata"]["annotations"] = json!({"crossplane.io/paused": "true"});
        revision["spec"] = json!({"desiredState": "Active", "revision": 1, "image": format!("registry.example.org/lab/{name}:v1.0.0")});
        status["status"]["endpoint"] = json!(endpoint);
        self.lab.apply_object(&revision);
        self.lab
            .patch_status(&function, json!({"status": status["status"]}));
        function
    }

    pub fn through_own_function(&self, template: &str) -> Value {
        let mut composition = self.fleet.composition_for(template);
        composition["spec"]["pipeline"][0]["functionRef"]["name"] = json!(self.fleet.composition);
        composition
    }

    pub fn resource(&self, key: &str) -> Ref {
        Ref::of(&self.fleet.resources(&self.claims[0])[key])
    }
}

pub fn bucket(settings: &str) -> String {
    BUCKET.replace("tier: cold", settings)
}

pub fn another(key: &str, settings: &str) -> String {
    bucket(settings).replace("resources:\n  data:", &format!("  {key}:"))
}

/// Each change as `Action resource path to`.
pub fn changes(claim: &Value) -> Vec<String> {
    let line = |change: &Value| {
        let [action, resource, path] =
            ["action", "resource", "path"].map(|field| change[field].as_str().unwrap_or_default());
        if action == "Update" {
            format!("{action} {resource} {path} {}", change["to"])
        } else {
            format!("{action} {resource}")
        }
    };
    claim["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

fn named<'a>(plan: &'a Value, name: &str) -> &'a Value {
    plan["claims"]
        .as_array()
        .unwrap()
        .iter()
        .find(|claim| claim["name"] == name)
        .unwrap()
}

#[track_caller]
fn assert_says(text: &Value, part: &str) {
    assert!(text.to_string().contains(part), "{part:?} is not in {text}");
}

#[test]
fn each_kind_of_change_is_classified_and_judged() {
    let template = bucket("tier: cold, engineVersion: '15', zone: a")
        .replace("spec: {", "spec: {deletionPolicy: Orphan, ");
    let bench = Bench::of_one("kinds", &template);
    let planned = |template: String| bench.plan(&template)["claims"][0].take();

    let same = planned(template.replace(
        "kind: Bucket",
        "kind: Bucket\n    metadata: {name: ignored-once-it-exists}",
    ));
    assert_eq!(
        (
            changes(&same),
            &same["verdict"],
            &same["rollback"]["verdict"]
        ),
        (vec![], &json!("Pass"), &json!("Safe"))
    );

    let dropped = planned(
        template
            .replace("deletionPolicy: Orphan, ", "")
            .replace(", zone: a", ""),
    );
    assert_eq!(
        changes(&dropped),
        [
            r#"Update data spec.deletionPolicy "Delete""#,
            "Update data spec.forProvider.zone null"
        ]
    );
    assert_says(
        &dropped["changes"][0]["note"],
        "deletes the external resource",
    );

    let upgraded = planned(template.replace("'15'", "'16'"));
    assert_eq!(
        (&upgraded["reason"], &upgraded["changes"][0]["reversible"]),
        (&json!("IrreversibleChange"), &json!(false))
    );
    assert_eq!(upgraded["rollback"]["verdict"], "Unsafe");

    let renamed = planned(template.replace("  data:", "  store:"));
    assert_eq!(
        (changes(&renamed), &renamed["reason"]),
        (
            vec!["Delete data".into(), "Create store".into()],
            &json!("DestructiveChange")
        )
    );
    assert_eq!(renamed["changes"][0]["fate"], "Orphaned");

    let other_kind = planned(bucket("identifier: x").replace("Bucket", "Instance"));
    assert_eq!(
        (changes(&other_kind), &other_kind["changes"][0]["fate"]),
        (vec!["Replace data".into()], &json!("Abandoned"))
    );

    let rules = bench.lab.write(
        "kinds-rules.yaml",
        "rules: [{kinds: [Bucket], fields: [zone], effect: Refused, because: it stays put}]",
    );
    let own_rule = bench.plan_with(
        &template.replace("zone: a", "zone: b"),
        &["--irreversible", &rules],
    );
    assert!(
        own_rule.code == 3
            && own_rule
                .stdout
                .contains("the provider will refuse: it stays put"),
        "{}",
        own_rule.stdout
    );
}

#[test]
fn a_target_that_cannot_be_composed_never_reads_as_no_change() {
    let bench = Bench::of_one("broken", BUCKET);
    let template = |template: String| bench.fleet.composition_for(&template);
    let step = |field: &str, value: Value| {
        let mut step = bench.fleet.step("render", BUCKET);
        step[field] = value;
        bench.pipeline(json!([step]))
    };
    let absent = json!([{"name": "a", "source": "Secret", "secretRef": {"namespace": "default", "name": "absent"}}]);
    let restless = "require: {a: {apiVersion: v1, kind: ConfigMap, namespace: default, name: 'n{{ context.n }}'}}\ncontext: {n: {{ (context.n or 0) + 1 }} }";
    let cases = [
        (
            template(format!("{BUCKET}fatal: no vault")),
            "FunctionFailed",
            "no vault",
        ),
        (
            template("error: crashed".into()),
            "FunctionFailed",
            "crashed",
        ),
        (
            template(format!("{BUCKET}delay: 600")),
            "FunctionFailed",
            "did not answer within",
        ),
        (
            template(restless.into()),
            "FunctionFailed",
            "still change after 6 calls",
        ),
        (
            step("functionRef", json!({"name": "function-absent"})),
            "FunctionFailed",
            "is not installed",
        ),
        (
            step("credentials", absent),
            "CannotCompose",
            "default/absent does not exist",
        ),
        (
            template(format!("{BUCKET}    metadata: {{labels: {{team: a b}}}}")),
            "InvalidResource",
            "not a valid label value",
        ),
        (
            template(BUCKET.replace("Bucket", "Barrel")),
            "CannotCompose",
            "does not serve",
        ),
        (
            template(BUCKET.replace("spec: {", "spec: {colour: red, ")),
            "InvalidResource",
            "spec.colour: field not declared",
        ),
        (
            template(BUCKET.replace("spec: {", "spec: {deletionPolicy: Keep, ")),
            "InvalidResource",
            "must be one of",
        ),
    ];
    for (composition, reason, message) in cases {
        let timeout = if message.starts_with("did not answer") {
            "1s"
        } else {
            "2m"
        };
        let output =
            bench.plan_object(&composition, &["-o", "json", "--function-timeout", timeout]);
        let claim = &output.json()["claims"][0];
        assert_eq!(
            (output.code, &claim["verdict"], &claim["reason"]),
            (3, &json!("Blocked"), &json!(reason)),
            "{claim}"
        );
        assert_says(&claim["message"], message);
    }
}

#[test]
fn steps_get_context_credentials_and_requirements_and_no_format_shows_a_secret() {
    let bench = Bench::of_one("inputs", BUCKET);
    bench.lab.apply(
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: tiers, namespace: inputs, labels: {inputs: tiers}}, data: {tier: warm}}\n---\n\
         {apiVersion: v1, kind: Secret, metadata: {name: vault, namespace: inputs}, stringData: {key: s3cr3t-value}}",
    );
    let look_up = "require: {tiers: {apiVersion: v1, kind: ConfigMap, labels: {inputs: tiers} }}\ncontext: {tier: '{{ required.tiers[0].data.tier }}'}";
    let secret = "  login: {apiVersion: v1, kind: Secret, metadata: {name: login, namespace: inputs}, stringData: {pin: literal-pin}}\n";
    let render =
        bucket("tier: '{{ context.tier }}', url: 'https://{{ credentials.vault.key }}@vault'")
            + secret
            + "warning: 'using {{ credentials.vault.key }}'";
    let mut second = bench.fleet.step("render", &render);
    second["functionRef"]["name"] = json!("function-lab-v1beta1");
    second["credentials"] = json!([{"name": "vault", "source": "Secret", "secretRef": {"namespace": "inputs", "name": "vault"}}]);
    let composition = bench.pipeline(json!([bench.fleet.step("look-up", look_up), second]));

    let plan = bench
        .plan_object(&composition, &["-o", "json"])
        .success()
        .json();
    let expected = [
        r#"Update data spec.forProvider.tier "warm""#,
        r#"Update data spec.forProvider.url "https://(redacted)@vault""#,
        "Create login",
    ];
    assert_eq!(changes(&plan["claims"][0]), expected);
    for format in ["table", "wide", "json", "yaml", "csv", "markdown"] {
        let shown = bench
            .plan_object(&composition, &["-o", format])
            .success()
            .stdout;
        let leaks = ["s3cr3t-value", "literal-pin", "bGl0ZXJhbC1waW4"]
            .iter()
            .any(|secret| shown.contains(secret));
        assert!(shown.contains("(redacted)") && !leaks, "{shown}");
    }
}

#[test]
fn a_function_gets_the_schema_that_it_asks_for() {
    let bench = Bench::of_one("schemas", BUCKET);
    let template = bucket("tier: '{{ schemas.map.properties.immutable.type or \"unanswered\" }}'")
        + "requireSchemas: {map: {apiVersion: v1, kind: ConfigMap} }";
    let tier = if bench.lab.options().crossplane == Version::V2 {
        "boolean"
    } else {
        "unanswered"
    };
    assert_eq!(
        changes(&bench.plan(&template)["claims"][0]),
        [format!(r#"Update data spec.forProvider.tier "{tier}""#)]
    );
}

#[test]
fn later_stages_show_with_their_values_not_yet_known() {
    let bench = Bench::new("stages", Layout::Namespaced, BUCKET, Claim::sample(1));
    let follower = another(
        "policy",
        "key: '{{ observed.key.status.atProvider.id | b64encode }}', mode: strict",
    );
    let staged = format!(
        "{BUCKET}{}{{% if observed.key.status.atProvider.id %}}\n{follower}{{% endif %}}",
        another("key", "size: 1")
    );
    let (first, second) = (bench.plan(&staged), bench.plan(&staged));
    let claim = &first["claims"][0];
    assert_eq!(changes(claim), ["Create key", "Create policy"]);
    assert_eq!(
        claim["changes"][1]["to"]["spec"]["forProvider"],
        json!({"key": "(not yet known)", "mode": "strict"})
    );
    assert_eq!(claim["digest"], second["claims"][0]["digest"]);

    let doubtful = &bench.plan(&format!("{staged}\nready: {{key: false}}"))["claims"][0];
    assert_says(
        &doubtful["notes"],
        "whether more follows once key is ready is not yet known",
    );

    // Crossplane deletes a key that is missing for even one pass.
    let guarded = format!(
        "resources:\n{}{{% if observed.key %}}\n{}{{% endif %}}",
        another("key", "size: 1"),
        another("data", "tier: cold")
    );
    assert_eq!(
        changes(&bench.plan(&guarded)["claims"][0]),
        ["Replace data", "Create key"]
    );
}

#[test]
fn a_change_is_followed_into_nested_composites() {
    let lab = Lab::shared();
    let nest = |child: &Fleet, tier: &str| {
        format!(
            "resources:\n  child: {{apiVersion: {}, kind: {}, spec: {{parameters: {{tier: \"{tier}\"}}}}}}\n",
            child.api_version,
            child.composite_kind()
        )
    };
    let fleet = |name: &str, template: String| {
        lab.fleet_with(
            name,
            FleetOptions {
                template: Some(template),
                ..FleetOptions::default()
            },
        )
    };
    let inner = fleet("nest-inner", bucket("tier: '{{ params.tier }}'"));
    let middle = fleet("nest-middle", nest(&inner, "{{ params.tier }}"));
    let bench = Bench::of_one("nest", &nest(&middle, "cold"));

    let warmed = &bench.plan(&nest(&middle, "warm"))["claims"][0];
    assert_eq!(
        changes(warmed).last().unwrap(),
        r#"Update child/child/data spec.forProvider.tier "warm""#
    );
    assert_eq!(
        changes(&bench.plan("resources: {}")["claims"][0]),
        [
            "Delete child",
            "Delete child/child",
            "Delete child/child/data"
        ]
    );
    let regrouped = &bench.plan(&nest(&inner, "cold"))["claims"][0];
    assert_eq!(
        changes(regrouped),
        [
            "Replace child",
            "Delete child/child",
            "Delete child/child/data",
            "Create child/data"
        ]
    );
    assert_eq!(regrouped["changes"][2]["fate"], "Abandoned");
}

#[test]
fn an_owners_setting_or_edit_that_the_target_overrides_is_a_conflict() {
    let template = bucket("days: {{ params.days or 7 }}, team: '{{ params.team }}'");
    let claims = vec![
        Claim::new("edited"),
        Claim::new("plain"),
        Claim::new("own-days")
            .parameter("days", json!(30))
            .parameter("team", json!("shop")),
        Claim::new("own-team").parameter("team", json!("risk")),
    ];
    let bench = Bench::new("overrides", Layout::Claim, &template, claims);
    let edit = r#"{"spec": {"forProvider": {"audit": "off"}}}"#;
    bench
        .lab
        .kubectl(&[
            "patch",
            "bucket.db.lab.example.org",
            &bench.resource("data").name,
            "--type=merge",
            "-p",
            edit,
        ])
        .success();

    let plan = bench.plan(&bucket(
        "days: 14, team: '{{ params.team }}', audit: strict",
    ));
    let verdicts = ["edited", "plain", "own-days", "own-team"]
        .map(|name| named(&plan, name)["reason"].as_str());
    assert_eq!(verdicts, [Some("Conflict"), None, Some("Conflict"), None]);
    assert_says(
        &named(&plan, "own-days")["message"],
        "spec.parameters.days (30), which the owner set: data spec.forProvider.days would go from 30 to 14",
    );
    assert_says(
        &named(&plan, "edited")["message"],
        "kubectl-patch manages: data spec.forProvider.audit",
    );

    let moved = bench.plan(&template.replace(
        "days: {{ params.days or 7 }}",
        "retention: {{ params.days or 14 }}",
    ));
    assert_eq!(
        named(&moved, "own-days")["verdict"],
        "Pass",
        "a setting that moves to another field is still honoured"
    );
}

#[test]
fn read_access_is_enough_and_a_dry_run_adds_admission() {
    let bench = Bench::of_one("admitted", BUCKET);
    let lab = bench.lab;
    lab.apply(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: plan-reader},
          rules: [{apiGroups: ['*'], resources: ['*'], verbs: [get, list]}]}\n---
         {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: plan-reader},
          roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: plan-reader}, subjects: [{kind: User, name: reader}]}\n---
         {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: no-lava}, spec: {
          matchConstraints: {resourceRules: [{apiGroups: [db.lab.example.org], apiVersions: ['*'], operations: ['*'], resources: [buckets]}]},
          validations: [{expression: \"object == null || object.spec.forProvider.?tier.orValue('') != 'lava'\", message: too hot}]}}\n---
         {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: no-lava},
          spec: {policyName: no-lava, validationActions: [Deny]}}",
    );
    let (lava, before) = (bucket("tier: lava"), lab.get(&bench.resource("data")));
    lab.wait_until("the reader's rights", || {
        bench
            .plan_with(&lava, &["--as", "reader"])
            .stdout
            .contains("Predicted read-only")
    });
    let refused = bench.plan_with(&lava, &["--as", "reader", "--server-dry-run"]);
    assert!(
        refused.code == 1 && refused.stderr.contains("needs the right to patch"),
        "{}",
        refused.stderr
    );

    let dry_run = |template: &str| {
        bench
            .plan_with(template, &["--server-dry-run", "-o", "json"])
            .json()
    };
    lab.wait_until("the policy", || {
        dry_run(&lava)["claims"][0]["reason"] == "PolicyDenied"
    });
    let passing = dry_run(&bucket("size: 1"));
    let mut predicted = bench.plan(&bucket("size: 1"))["claims"][0]["changes"].take();
    for change in predicted.as_array_mut().unwrap() {
        assert_eq!(
            std::mem::replace(&mut change["basis"], json!("DryRun")),
            "Nothing"
        );
    }
    assert_eq!(
        (&passing["method"], &passing["claims"][0]["changes"]),
        (&json!("ServerDryRun"), &predicted)
    );
    assert_eq!(lab.get(&bench.resource("data"))["spec"], before["spec"]);
}

#[test]
fn a_function_that_drops_one_database_in_fifty_moves_nothing() {
    let bench = Bench::new(
        "fifty",
        Layout::Namespaced,
        &format!("{BUCKET}{}", another("logs", "days: 7")),
        Claim::sample(50),
    );
    let template = format!(
        "resources:\n{}{{% if xr.metadata.name != 'db-37' %}}\n{}{{% endif %}}",
        another("logs", "days: 14"),
        another("data", "tier: cold")
    );
    let text = bench.plan_with(&template, &[]);
    let at = |part: &str| {
        text.stdout
            .find(part)
            .unwrap_or_else(|| panic!("{part:?} is not in {}", text.stdout))
    };
    assert_eq!(text.code, 3);
    assert!(
        at("1 claim: the changes of the largest group, and 1 more") < at("- data (Bucket): delete")
    );
    assert!(at("this drops your data") < at("49 claims: 1 change"));
    assert!(
        at("~ logs (Bucket) spec.forProvider.days: 7 -> 14")
            < at("50 claims: 49 pass, 0 held, 1 blocked")
    );
    let comment = bench.plan_with(&template, &["-o", "markdown"]).stdout;
    assert!(
        comment.starts_with("## Blocked") && comment.contains("```diff\n- data (Bucket): delete"),
        "{comment}"
    );
    let untried = bench.plan_with(
        &bucket("tier: {{ 'warm' if xr.metadata.name == 'db-9' else 'cold' }}, days: 1").replace(
            "resources:\n",
            &format!("resources:\n{}", another("logs", "days: 7")),
        ),
        &["-l", "env", "-o", "json"],
    );
    assert_says(
        &untried.json()["warnings"],
        "no early cohort tries the changes of",
    );

    let target = bench.fleet.publish_template(&template);
    bench.lab.controller();
    bench
        .lab
        .apply_object(&bench.run("drop", json!({"target": {"name": target.name}})));
    assert_eq!(
        bench.lab.wait_for_phase("fifty-drop", "Halted")["status"]["halt"]["claim"],
        "fifty/db-37"
    );
    assert!(
        bench
            .claims
            .iter()
            .all(|claim| bench.fleet.desired(claim) == Some(1))
    );
}

#[test]
fn a_function_whose_endpoint_is_silent_is_reached_where_the_user_says() {
    let bench = Bench::of_one("far-away", BUCKET);
    bench.own_function(&format!("dns:///localhost:{}", free_port()));
    let composition = bench.through_own_function(&bucket("tier: warm"));
    let silent = bench.plan_object(&composition, &[]);
    assert!(
        silent.code == 3
            && silent
                .stdout
                .contains("a port-forward failed (no Pod of it is running)"),
        "{}",
        silent.stdout
    );

    let address = bench
        .lab_endpoint()
        .replace("dns:///localhost", "far-away=127.0.0.1");
    let plan = bench
        .plan_object(&composition, &["--function", &address, "-o", "json"])
        .success()
        .json();
    assert_eq!(
        changes(&plan["claims"][0]),
        [r#"Update data spec.forProvider.tier "warm""#]
    );
}

#[test]
fn built_in_kinds_and_new_api_versions_raise_no_false_alarm() {
    let version = |name: &str| json!({"name": name, "served": true, "storage": name == "v1", "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}});
    let mut crd = Ref::new(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "notes.quiet.example.org",
    )
    .stub();
    crd["spec"] = json!({"group": "quiet.example.org", "scope": "Namespaced", "names": {"kind": "Note", "plural": "notes"}, "versions": [version("v1"), version("v2")]});
    let crd = Ref::of(&Lab::shared().apply_object(&crd));
    Lab::shared().wait_for(&crd, "Established", |crd| {
        condition(crd, "Established")["status"] == "True"
    });
    let template = "ready: {note: true, app: true}
resources:
  note: {apiVersion: quiet.example.org/v1, kind: Note, spec: {text: hello}}
  app:
    apiVersion: apps/v1
    kind: Deployment
    spec:
      selector: {matchLabels: {app: a}}
      template:
        metadata: {labels: {app: a}}
        spec:
          hostNetwork: false
          containers: [{name: a, image: 'a:1', ports: [{containerPort: 80}], resources: {limits: {cpu: 0.5}}}]
";
    let bench = Bench::new("quiet", Layout::Namespaced, template, Claim::sample(1));
    let claim = &bench.plan(
        &template
            .replace("example.org/v1", "example.org/v2")
            .replace("a:1", "a:2"),
    )["claims"][0];
    assert_eq!(
        changes(claim),
        [r#"Update app spec.template.spec.containers[0].image "a:2""#]
    );
    assert_eq!(
        claim["notes"],
        json!([
            "note moves from quiet.example.org/v1 to quiet.example.org/v2, and stays the same object"
        ])
    );
}
