//! The lab itself: what the other tests take for granted.

use crate::support::*;

fn synced(resource: &Value) -> &Value {
    condition(resource, "Synced")
}

#[test]
fn every_layout_gets_a_database_and_follows_its_revision() {
    let lab = Lab::shared();
    let layouts = [
        Layout::Claim,
        Layout::LegacyComposite,
        Layout::Namespaced,
        Layout::Cluster,
    ];
    let count = if lab.options().crossplane == Version::V2 {
        4
    } else {
        2
    };
    for (index, layout) in layouts.into_iter().take(count).enumerate() {
        let fleet = lab.fleet_with(
            &format!("layout{index}"),
            FleetOptions {
                layout,
                ..FleetOptions::default()
            },
        );
        let claim = &fleet.populate(Claim::sample(1))[0];
        assert_eq!(fleet.orders(claim).unwrap(), 25);

        let good = fleet.publish(Change::Good);
        assert_eq!((good.number, fleet.observed(claim)), (2, Some(1)));
        fleet.move_to(claim, &good);
        let instance = Ref::of(&fleet.resources(claim)["instance"]);
        lab.wait_for(&instance, "the new retention", |it| {
            it["status"]["atProvider"]["backupRetentionDays"] == 14
        });

        lab.delete(claim);
        lab.wait_until("the database to go", || fleet.databases().is_empty());
    }
}

#[test]
fn a_broken_network_rule_refuses_logins_under_a_ready_claim() {
    let lab = Lab::shared();
    let fleet = lab.fleet("locked-out");
    let claim = &fleet.populate(Claim::sample(1))[0];
    fleet.move_to(claim, &fleet.publish(Change::BrokenNetwork));
    lab.wait_until("logins to fail", || {
        fleet
            .orders(claim)
            .is_err_and(|e| format!("{e:#}").contains("pg_hba.conf"))
    });
    assert_eq!(condition(&lab.get(claim), "Ready")["status"], "True");
}

#[test]
fn a_restore_has_the_rows_unless_no_backups_are_retained() {
    let lab = Lab::shared();
    let fleet = lab.fleet("restored");
    let source = &fleet.populate(Claim::sample(1))[0];
    let restored_rows = |name: &str| {
        let copy = fleet.create(Claim::new(name).parameter("restoreFrom", "db-0"));
        lab.eventually("a login to the copy", || fleet.orders(&copy))
    };
    assert_eq!(restored_rows("full"), 25);

    fleet.move_to(source, &fleet.publish(Change::EmptyBackups));
    let instance = Ref::of(&fleet.resources(source)["instance"]);
    lab.wait_for(&instance, "no retention", |it| {
        it["status"]["atProvider"]["backupRetentionDays"] == 0
    });
    assert_eq!(restored_rows("empty"), 0);
}

#[test]
fn the_provider_fails_until_told_otherwise() {
    let lab = Lab::shared();
    let fleet = lab.fleet("outage");
    let claim = &fleet.populate(Claim::sample(1))[0];
    fleet.provider(Behaviour {
        failure: Some("region is down".into()),
        ..Behaviour::default()
    });
    fleet.move_to(claim, &fleet.publish(Change::Good));
    let instance = Ref::of(&fleet.resources(claim)["instance"]);
    lab.wait_for(&instance, "the failure", |it| {
        synced(it)["message"] == "update failed: region is down"
    });

    fleet.provider(Behaviour {
        throttle: 1,
        ..Behaviour::default()
    });
    lab.wait_for(&instance, "recovery", |it| synced(it)["status"] == "True");
}

#[test]
fn a_job_runs_with_its_secret_and_leaves_a_termination_message() {
    let lab = Lab::shared();
    lab.namespace("kubelet");
    lab.apply(
        r#"
apiVersion: v1
kind: Secret
metadata: {name: greeting, namespace: kubelet}
stringData: {word: hello}
---
apiVersion: batch/v1
kind: Job
metadata: {name: greet, namespace: kubelet}
spec:
  template:
    spec:
      restartPolicy: Never
      volumes: [{name: greeting, secret: {secretName: greeting}}]
      containers:
        - name: greet
          image: example.org/shell
          command: [sh, -c, 'echo "$WORD" | cat - "$0" > "$1"', /etc/greeting/word, /dev/termination-log]
          env: [{name: WORD, valueFrom: {secretKeyRef: {name: greeting, key: word}}}]
          volumeMounts: [{name: greeting, mountPath: /etc/greeting}]
"#,
    );
    let job = Ref::new("batch/v1", "Job", "greet").within("kubelet");
    lab.wait_for(&job, "completion", |job| {
        condition(job, "Complete")["status"] == "True"
    });
    let pods = lab.list("v1", "Pod", "job-name=greet");
    assert_eq!(
        pods[0]["status"]["containerStatuses"][0]["state"]["terminated"]["message"],
        "hello\nhello"
    );
}

#[test]
fn other_users_have_no_rights_of_their_own() {
    let lab = Lab::shared();
    for kubeconfig in [
        lab.kubeconfig_for("visitor", &[]),
        lab.kubeconfig_for_service_account("visitors", "robot"),
    ] {
        let output = Output::of(
            lab.kubectl_command()
                .env("KUBECONFIG", kubeconfig)
                .args(["get", "namespaces"]),
        );
        assert!(output.stderr.contains("Forbidden"), "{output:?}");
    }
}

#[test]
fn a_template_gets_what_it_requires_from_a_function_that_speaks_only_v1beta1() {
    let lab = Lab::shared();
    let fleet = lab.fleet_with(
        "required",
        FleetOptions {
            template: Some("{}".into()),
            ..FleetOptions::default()
        },
    );
    let mut first = fleet.step("first", "context: {greeting: hello}");
    first["functionRef"]["name"] = json!("function-lab-v1beta1");
    let template = "require: {home: {apiVersion: v1, kind: Namespace, name: required}}\n\
        status: {outputs: {line: '{{ context.greeting }} {{ required.home[0].metadata.name }} {{ credentials.word.text }}'}}";
    let mut second = fleet.step("second", template);
    second["credentials"] = json!([{"name": "word", "source": "Secret", "secretRef": {"namespace": "required", "name": "word"}}]);
    lab.apply("{apiVersion: v1, kind: Secret, metadata: {name: word, namespace: required}, stringData: {text: world}}");
    fleet.publish_pipeline(json!([first, second]));
    let claim = fleet.create(Claim::new("app"));
    lab.wait_for(&claim, "the line", |claim| {
        claim["status"]["outputs"]["line"] == "hello required world"
    });
}
