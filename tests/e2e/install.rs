//! The chart on a real API server: what the controller and people may do, upgrades, and uninstalling.

use std::path::{Path, PathBuf};

use crate::support::*;

pub const HOME: &str = "revroll-system";
pub const CONTROLLER: &str = "system:serviceaccount:revroll-system:revroll";

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A folder's files, less those about fleets, which need several clusters.
pub fn single_cluster_files(folder: &str) -> impl Iterator<Item = PathBuf> {
    let entries = std::fs::read_dir(project(folder))
        .unwrap()
        .map(Result::unwrap);
    entries
        .filter(|entry| !entry.file_name().to_string_lossy().starts_with("fleet"))
        .map(|entry| entry.path())
}

pub fn helm_binary() -> PathBuf {
    tools::install("helm").unwrap().join("helm")
}

pub fn helm(lab: &Lab, args: &[&str]) -> Output {
    Output::of(
        lab.command(helm_binary())
            .current_dir(project(""))
            .args(args)
            .args(["--namespace", HOME]),
    )
    .success()
}

/// A lab of its own, with the chart installed by Helm.
pub fn installed(values: &Value) -> Lab {
    let lab = Lab::start(Options::default());
    let values = lab.write("values.json", values.to_string());
    lab.apply(&std::fs::read_to_string(project("deploy/kustomize/namespace.yaml")).unwrap());
    let output = helm(
        &lab,
        &["install", "revroll", "deploy/chart", "--values", &values],
    );
    assert!(!output.stderr.contains("PodSecurity"), "{}", output.stderr);
    await_guarded_kinds(&lab);
    lab
}

/// The API server takes up to half a minute to notice the kind that the guards read. Until then it refuses every edit of
/// a Composition, but only from a second after the guards' creation, so an edit that passes proves nothing.
pub fn await_guarded_kinds(lab: &Lab) {
    let [function, policy] = [
        json!({
            "apiVersion": "pkg.crossplane.io/v1", "kind": "Function",
            "metadata": {"name": "probe", "annotations": {"crossplane.io/paused": "true"}},
            "spec": {"package": "registry.example.org/lab/probe:v1.0.0"},
        }),
        json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "RolloutPolicy", "metadata": {"name": "probe"}, "spec": {"guardFunctions": "Deny"}}),
    ]
    .map(|object| Ref::of(&lab.create(&object)));
    let delete = |more: &[&str]| {
        lab.kubectl(
            &[
                &["delete", "functions.pkg.crossplane.io", &function.name],
                more,
            ]
            .concat(),
        )
    };
    lab.wait_until("a guard to read a policy", || {
        delete(&["--dry-run=server"])
            .stderr
            .contains("may call this Function")
    });
    lab.delete(&policy);
    lab.wait_until("the guard to forget that policy", || delete(&[]).code == 0);
}

/// revroll's kinds and guards without the chart.
pub fn install_guards(lab: &Lab) {
    lab.install_crds();
    lab.apply(&lab.revroll(&["guards"]).success().stdout);
    await_guarded_kinds(lab);
}

/// A Deployment's Pods run nothing in the lab, so this starts what the Pod would: its arguments and settings, with its token.
pub fn start_as_installed(lab: &Lab, more: &[&str]) -> Controller {
    let deployment = lab.get(&Ref::new("apps/v1", "Deployment", "revroll").within(HOME));
    let container = &deployment["spec"]["template"]["spec"]["containers"][0];
    let args = container["args"]
        .as_array()
        .unwrap()
        .iter()
        .skip(1)
        .filter_map(Value::as_str)
        .map(|arg| match arg.strip_prefix("--knowledge=/etc/revroll/") {
            Some(key) => {
                let mounted =
                    lab.get(&Ref::new("v1", "ConfigMap", "revroll-knowledge").within(HOME));
                format!(
                    "--knowledge={}",
                    lab.write(key, mounted["data"][key].as_str().unwrap())
                )
            }
            None => arg.to_owned(),
        })
        .collect::<Vec<_>>();
    let args: Vec<&str> = args
        .iter()
        .map(String::as_str)
        .filter(|arg| !arg.starts_with("--listen"))
        .chain(more.iter().copied())
        .collect();
    let kubeconfig = lab.kubeconfig_for_service_account(HOME, "revroll");
    let settings = container["env"].as_array().unwrap().iter();
    let mut env: Vec<(&str, &str)> = settings
        .filter_map(|one| one["name"].as_str().zip(one["value"].as_str()))
        .collect();
    env.push(("KUBECONFIG", kubeconfig.to_str().unwrap()));
    let controller = lab.start_controller(&args, &env);
    let ready = format!("http://{}/readyz", controller.address);
    lab.wait_until("the controller to be ready", || {
        http_get(&ready).is_ok_and(|(status, _)| status == 200)
    });
    controller
}

/// The reference story's cohorts, conflict and gates, as JSON.
pub fn story(name: &str, fleet: &Fleet, revision: &Revision) -> Value {
    let restored = json!({
        "apiVersion": fleet.api_version, "kind": fleet.kind, "metadata": {"name": "{{ scratch }}"},
        "spec": {
            "parameters": {"restoreFrom": "{{ claim.metadata.name }}"},
            "writeConnectionSecretToRef": {"name": "{{ scratch }}"},
        },
    });
    let count = json!({"query": "select count(*) from orders"});
    let verify =
        json!({"secret": "{{ scratch }}", "postgres": count, "expect": "restored == source"});
    let spec = json!({
        "composition": fleet.composition, "target": {"name": revision.name}, "errorGrace": "3s",
        "cohorts": [
            {"name": "disposable", "selector": {"matchLabels": {"env": "sandbox"}}, "size": 1},
            {"name": "remaining", "maxInFlight": 8, "approval": "Required"},
        ],
        "conflicts": [{
            "name": "custom-network-policy", "when": "has(claim.spec.parameters.networkPolicy)",
            "message": "a custom network policy needs its owner's review",
        }],
        "gates": [
            {"name": "app-login", "connectivity": {"postgres": count, "expect": "result >= before"}},
            {"name": "restore", "cohorts": ["disposable"], "backupRestore": {"steps": [{"object": restored}], "verify": verify}},
        ],
    });
    json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "RevisionRollout", "metadata": {"name": name}, "spec": spec})
}

/// `count` ordinary claims, then one in conflict with the story.
pub fn claims_with_a_conflict(count: usize) -> Vec<Claim> {
    let custom = Claim::new("ledger").parameter("networkPolicy", json!({"cidrs": ["10.9.0.0/16"]}));
    Claim::sample(count).into_iter().chain([custom]).collect()
}

pub fn await_approval(lab: &Lab, run: &str) {
    let run = lab.wait_for(
        &Ref::revroll("RevisionRollout", run),
        "a wait for approval",
        |run| {
            run["status"]["waitingFor"]["reason"] == "Approval"
                || run["status"]["phase"] == "Halted"
        },
    );
    assert_eq!(run["status"]["halt"], Value::Null);
}

fn kubectl_as(lab: &Lab, user: &str, args: &str) -> Output {
    Output::of(
        lab.kubectl_command()
            .args(["--as", user])
            .args(args.split(' ')),
    )
}

fn create_as(lab: &Lab, user: &str, object: &Value) -> Output {
    Output::with_input(
        lab.kubectl_command()
            .args(["--as", user, "create", "-f", "-"]),
        object.to_string(),
    )
}

/// As a policy engine does. Validation sees the stamp as a part of the controller's own write.
fn stamp_the_controllers_writes(lab: &Lab, fleet: &Fleet, claim: &Ref) {
    let stamp = "Object{metadata: Object.metadata{annotations: {'audit.example.org/seen': oldObject.metadata.resourceVersion}}}";
    let policy = json!({
        "reinvocationPolicy": "Never",
        "matchConstraints": {"resourceRules": [{"apiGroups": [fleet.group], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["databases"]}]},
        "matchConditions": [{"name": "revroll", "expression": format!("request.userInfo.username == '{CONTROLLER}'")}],
        "mutations": [{"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": stamp}}],
    });
    lab.mutate("stamp", policy);
    let write = format!(
        "annotate databases.{} {} -n {} revroll.dev/note=x --dry-run=server -o json",
        fleet.group, claim.name, claim.namespace
    );
    lab.wait_until("the stamp", || {
        kubectl_as(lab, CONTROLLER, &write)
            .stdout
            .contains("audit.example.org/seen")
    });
}

#[test]
fn the_story_needs_no_more_than_the_charts_rights_and_outlives_the_chart() {
    let user = |name: &str| json!([{"kind": "User", "name": name}]);
    let lab = installed(&json!({"rbac": {
        "viewers": user("viewer"), "operators": user("operator"), "approvers": user("approver"),
        "planners": user("planner"), "dryRunGroups": ["db.lab.example.org"],
    }, "admission": {"toleratedPrefixes": ["audit.example.org/"]}}));
    let fleet = lab.fleet_with(
        "story",
        FleetOptions {
            automatic: true,
            ..FleetOptions::default()
        },
    );
    let claims = fleet.populate(claims_with_a_conflict(3));
    stamp_the_controllers_writes(&lab, &fleet, &claims[0]);
    let controller = start_as_installed(&lab, &[]);
    let revroll_as = |user: &str, args: &[&str]| {
        Output::of(lab.revroll_command().args(["--as", user]).args(args))
    };

    let policy = json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "RolloutPolicy", "metadata": {"name": "story"}, "spec": {}});
    let policy_ref = Ref::of(&policy);
    create_as(&lab, "operator", &policy).success();
    lab.wait_for(&policy_ref, "every claim to be pinned", |policy| {
        condition(policy, "Ready")["status"] == "True"
    });
    await_guards(&lab, "story");
    crate::pull_requests::a_planner_reads_no_connection_secret(&lab, &fleet, &claims[0]);

    create_as(
        &lab,
        "operator",
        &story("bad", &fleet, &fleet.publish(Change::BrokenNetwork)),
    )
    .success();
    assert_eq!(
        lab.wait_for_phase("bad", "Halted")["status"]["halt"]["gate"],
        "app-login"
    );
    assert_eq!(revroll_as("viewer", &["abort", "bad"]).code, 1);
    let back = revroll_as("operator", &["rollback", "bad"])
        .success()
        .stdout;
    lab.wait_for_phase(back.trim(), "Completed");
    let metrics = http_get(&format!("http://{}/metrics", controller.address))
        .unwrap()
        .1;
    assert!(
        metrics.contains(r#"revroll_holdouts{composition="story",reason="Conflict"} 1"#),
        "{metrics}"
    );

    let good = fleet.publish(Change::Good);
    create_as(&lab, "operator", &story("good", &fleet, &good)).success();
    await_approval(&lab, "good");
    for user in ["viewer", "operator", CONTROLLER] {
        assert_eq!(
            revroll_as(user, &["approve", "good"]).code,
            1,
            "{user} could approve"
        );
    }
    assert!(
        lab.list("revroll.dev/v1alpha1", "RolloutApproval", "")
            .is_empty()
    );
    assert_eq!(revroll_as("approver", &["suspend", "good"]).code, 1);
    revroll_as("approver", &["approve", "good"]).success();
    let counts = lab.wait_for_phase("good", "Completed")["status"]["counts"].clone();
    assert_eq!([&counts["verified"], &counts["held"]], [3, 1]);
    assert_eq!(
        revroll_as("viewer", &["inventory", "-o", "json"])
            .success()
            .json()["complete"],
        true
    );
    revroll_as("viewer", &["report", "good"]).success();
    // RBAC names the user that it refuses, and admission the policy.
    let log = controller.log();
    assert!(
        !log.contains(CONTROLLER) && !log.contains("revroll-controller-writes"),
        "{log}"
    );

    each_forbidden_write_is_refused(&lab, &fleet, &claims[0]);
    crate::functions::an_upgrade_in_place_is_refused_unless_it_is_deliberate_and_is_then_noticed(
        &lab,
        &controller,
    );
    drop(controller);
    an_upgrade_updates_the_crds(&lab);

    let before = (lab.promotions("good"), lab.get(&claims[0])["spec"].clone());
    helm(&lab, &["uninstall", "revroll"]);
    assert_eq!(
        (lab.promotions("good"), lab.get(&claims[0])["spec"].clone()),
        before
    );
    assert_eq!(
        lab.list(
            "admissionregistration.k8s.io/v1",
            "ValidatingAdmissionPolicy",
            ""
        ),
        Vec::<Value>::new()
    );
    assert_eq!(
        (
            fleet.observed(&claims[0]),
            fleet.orders(&claims[0]).unwrap()
        ),
        (Some(good.number), 25)
    );
}

/// Until the API server has seen the Composition's policy.
pub fn await_guards(lab: &Lab, composition: &str) {
    let probe = [
        "annotate",
        "composition",
        composition,
        "revroll.dev/probe=1",
        "--dry-run=server",
    ];
    lab.wait_until("the guards to be in force", || {
        lab.kubectl(&probe).stderr.contains("the guard is in force")
    });
}

fn each_forbidden_write_is_refused(lab: &Lab, fleet: &Fleet, claim: &Ref) {
    let name = |object: &Value| object["metadata"]["name"].as_str().unwrap().to_owned();
    let own = format!("database {} -n story", claim.name);
    let composite = format!("xdatabase {}", name(&fleet.composite(claim)));
    let instance = format!(
        "instances.db.lab.example.org {}",
        name(&fleet.resources(claim)["instance"])
    );
    let resize = format!(
        r#"patch {instance} --type merge -p {{"spec":{{"forProvider":{{"storageGB":21}}}}}}"#
    );
    let (fields, scratch, rbac) = (
        "only the update policy",
        "labelled revroll.dev/scratch",
        "cannot",
    );
    for (command, refusal) in [
        (
            format!(r#"patch {own} --type merge -p {{"spec":{{"parameters":{{"size":1}}}}}}"#),
            fields,
        ),
        (
            format!(
                r#"patch {own} --type merge -p {{"spec":{{"writeConnectionSecretToRef":null}}}}"#
            ),
            fields,
        ),
        (
            format!(
                r#"patch {own} --type merge -p {{"metadata":{{"finalizers":["example.org/x"]}}}}"#
            ),
            fields,
        ),
        (
            format!(
                r#"patch {own} --subresource status --type merge -p {{"status":{{"conditions":null}}}}"#
            ),
            fields,
        ),
        (format!("label {own} revroll.dev/scratch=x"), fields),
        (format!("annotate {own} crossplane.io/paused=true"), fields),
        (
            format!("annotate {own} revroll.dev/accept=any"),
            "what an owner says",
        ),
        (format!("delete {own}"), scratch),
        (format!("delete {composite}"), scratch),
        (resize.clone(), "only ask for a dry run"),
        (
            format!("annotate {instance} revroll.dev/note=x"),
            "only ask for a dry run",
        ),
        (format!("delete {instance}"), rbac),
        ("annotate composition story note=x".to_owned(), rbac),
        ("get secrets -A".to_owned(), rbac),
        ("get secrets -n story".to_owned(), rbac),
        (format!("delete secret {} -n story", claim.name), rbac),
        (
            "delete validatingadmissionpolicy revroll-controller-writes".to_owned(),
            rbac,
        ),
        (
            "create job unlabelled -n story --image none".to_owned(),
            scratch,
        ),
    ] {
        let output = kubectl_as(lab, CONTROLLER, &command);
        assert!(
            output.code != 0 && output.stderr.contains(refusal),
            "{command}: {output:?}"
        );
    }
    kubectl_as(lab, CONTROLLER, &format!("{resize} --dry-run=server")).success();
    kubectl_as(
        lab,
        CONTROLLER,
        &format!("annotate {own} revroll.dev/note=x"),
    )
    .success();

    // What a mutating webhook adds reaches validation as part of the controller's own write.
    for verb in ["annotate", "label"] {
        kubectl_as(
            lab,
            CONTROLLER,
            &format!("{verb} {own} audit.example.org/by=revroll"),
        )
        .success();
        assert!(
            kubectl_as(
                lab,
                CONTROLLER,
                &format!("{verb} {own} other.example.org/by=revroll")
            )
            .stderr
            .contains("admission.toleratedPrefixes")
        );
    }
    let real = json!({"apiVersion": fleet.api_version, "kind": "Database", "metadata": {"name": "x", "namespace": "story"}, "spec": {}});
    assert!(create_as(lab, CONTROLLER, &real).stderr.contains(scratch));
    for power in [
        json!({"automountServiceAccountToken": true}),
        json!({"hostNetwork": true}),
        json!({"volumes": [{"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "t"}}]}}]}),
        json!({"containers": [{"name": "c", "image": "none", "securityContext": {"allowPrivilegeEscalation": true}}]}),
    ] {
        let refusal = create_as(lab, CONTROLLER, &scratch_job(&power)).stderr;
        assert!(
            refusal.contains("no token, no privilege"),
            "{power}: {refusal}"
        );
    }
    create_as(lab, CONTROLLER, &scratch_job(&json!({}))).success();
}

/// Suspended, so that it runs nothing.
fn scratch_job(patch: &Value) -> Value {
    let container = json!({"name": "c", "image": "none", "securityContext": {"allowPrivilegeEscalation": false}});
    let mut pod = json!({"restartPolicy": "Never", "automountServiceAccountToken": false, "containers": [container]});
    json_patch::merge(&mut pod, patch);
    json!({
        "apiVersion": "batch/v1", "kind": "Job", "spec": {"suspend": true, "template": {"spec": pod}},
        "metadata": {"name": "scratch", "namespace": "story", "labels": {"revroll.dev/scratch": "x"}},
    })
}

fn an_upgrade_updates_the_crds(lab: &Lab) {
    let folder = tempfile::tempdir().unwrap();
    let newer = folder.path().join("chart");
    Output::of(
        lab.command("cp")
            .arg("-RL")
            .arg(project("deploy/chart"))
            .arg(&newer),
    )
    .success();
    let file = newer.join("files/crds/revisionrollouts.yaml");
    let mut crd = parse_yaml(&std::fs::read_to_string(&file).unwrap())
        .unwrap()
        .remove(0);
    crd["spec"]["names"]["shortNames"] = json!(["rr", "newer"]);
    std::fs::write(&file, crd.to_string()).unwrap();
    // The lab applies the CRDs too, and so shares their fields with Helm.
    helm(
        lab,
        &[
            "upgrade",
            "revroll",
            newer.to_str().unwrap(),
            "--force-conflicts",
            "--set",
            "rbac.secretNamespaces={story}",
        ],
    );
    assert_eq!(
        lab.get(&Ref::of(&crd))["spec"]["names"]["shortNames"],
        json!(["rr", "newer"])
    );

    let reads = |namespace: &str| {
        kubectl_as(
            lab,
            CONTROLLER,
            &format!("auth can-i get secrets -n {namespace}"),
        )
        .code
            == 0
    };
    lab.wait_until("Secrets elsewhere to be out of reach", || !reads("default"));
    assert!(["story", "crossplane-system", HOME].into_iter().all(reads));
}
