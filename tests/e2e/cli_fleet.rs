//! The commands that need a cluster but no controller: inventory, pin, unpin and init.

use crate::support::*;

fn inventory(lab: &Lab, args: &[&str]) -> Vec<Value> {
    let listed = lab
        .revroll(&[&["inventory", "-o", "json"], args].concat())
        .success()
        .json();
    listed["claims"].as_array().unwrap().clone()
}

#[test]
fn pin_holds_claims_through_a_publication_and_unpin_refuses_to_let_them_jump() {
    let lab = Lab::shared();
    let fleet = lab.fleet_with(
        "pinning",
        FleetOptions {
            automatic: true,
            ..FleetOptions::default()
        },
    );
    let own_choice =
        Claim::new("manual").with(json!({"spec": {"compositionUpdatePolicy": "Manual"}}));
    let claims = fleet.populate(Claim::sample(2).into_iter().chain([own_choice]));
    let policies = || -> Vec<Value> {
        inventory(lab, &["pinning"])
            .iter()
            .map(|one| one["updatePolicy"].clone())
            .collect()
    };

    assert!(
        lab.revroll(&["pin", "pinning", "--dry-run"])
            .success()
            .stdout
            .contains("WouldChange")
    );
    assert_eq!(policies(), ["Automatic", "Automatic", "Manual"]);
    lab.revroll(&["pin", "pinning"]).success();
    assert_eq!(policies(), ["Manual"; 3]);

    fleet.publish(Change::Good);
    let refused = lab.revroll(&["unpin", "pinning"]);
    assert!(
        refused.code == 3 && refused.stderr.contains("would jump to revision 2"),
        "{}",
        refused.stderr
    );
    lab.revroll(&["unpin", "pinning", "-l", "env!=prod", "--force"])
        .success();
    fleet.wait_observed(&claims[0], 2);
    assert_eq!(policies(), ["Automatic", "Manual", "Manual"]);
    assert_eq!(
        [fleet.desired(&claims[1]), fleet.desired(&claims[2])],
        [Some(1); 2]
    );
}

#[test]
fn the_inventory_filters_flags_and_admits_what_it_could_not_list() {
    let lab = Lab::shared();
    let fleet = lab.fleet("listed");
    let claims = fleet.populate(vec![
        Claim::new("a").label("env", "prod"),
        Claim::new("b").namespace("shop"),
    ]);
    let first = &inventory(lab, &["listed", "-l", "env=prod"])[..];
    assert!(
        matches!(first, [only] if only["name"] == "a" && only["desired"]["revision"] == 1),
        "{first:?}"
    );

    lab.patch(
        &claims[1],
        json!({"spec": {"compositionRevisionRef": {"name": "gone"}}}),
    );
    lab.wait_until("the missing revision to show", || {
        let [shop] = &inventory(lab, &["listed", "-n", "listed-shop"])[..] else {
            panic!("not one claim")
        };
        shop["findings"][0]["reason"] == "MissingRevision" && shop["observed"].is_null()
    });
    assert!(
        lab.revroll(&["inventory", "lsted"])
            .stderr
            .contains("the cluster has listed")
    );

    lab.apply(
        "apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: half-sighted}
rules: [{apiGroups: [apiextensions.crossplane.io], resources: ['*'], verbs: [get, list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: half-sighted}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: half-sighted}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: half-sighted}]",
    );
    let partial = || lab.revroll(&["inventory", "listed", "-o", "json", "--as", "half-sighted"]);
    lab.wait_until("the role to take effect", || partial().code == 3);
    assert_eq!(partial().json()["complete"], false);
    assert!(
        partial()
            .stderr
            .contains("cannot list Database.listed.example.org")
    );
}

#[test]
fn a_drafted_policy_and_run_work_as_they_are() {
    let lab = Lab::shared();
    let fleet = lab.fleet("drafted");
    let claims = fleet.populate(Claim::sample(2));
    fleet.publish(Change::Good);
    lab.controller();

    let draft = lab.revroll(&["init", "drafted"]).success().stdout;
    for expected in [
        "{env: sandbox}",
        "postgres:",
        "restoreFrom",
        "cohorts: [canary]",
    ] {
        assert!(draft.contains(expected), "{expected}\n{draft}");
    }
    assert!(!draft.contains(&lab.secret("drafted", "db-0")["password"]));
    let file = lab.write("drafted.yaml", &draft);
    lab.revroll(&["lint", "-f", &file]).success();
    let plan = lab
        .revroll(&["plan", "-f", &file, "-o", "json"])
        .success()
        .json();
    assert!(
        plan["claims"]
            .as_array()
            .unwrap()
            .iter()
            .any(|claim| claim["cohort"] == "canary"),
        "{plan}"
    );
    lab.apply(&draft);
    lab.wait_for_phase("drafted-r2", "Completed");
    assert!(claims.iter().all(|claim| fleet.observed(claim) == Some(2)));
}
