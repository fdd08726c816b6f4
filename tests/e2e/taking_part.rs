//! Who moves when: holdouts, approvals, windows, pace, and relatives.

use crate::{runs::*, support::*};

fn everyone(more: Value) -> Value {
    let mut spec = json!({"cohorts": [{"name": "all", "maxInFlight": 10}]});
    json_patch::merge(&mut spec, &more);
    spec
}

/// A daily schedule that starts this many hours from now.
fn in_hours(hours: i64) -> String {
    let start = (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(hours))
        .to_zoned(jiff::tz::TimeZone::UTC);
    format!("{} {} * * *", start.minute(), start.hour())
}

#[test]
fn holdouts_stay_with_their_reason_and_a_retry_collects_them_once_it_clears() {
    let lab = Lab::shared();
    let fleet = lab.fleet("holdouts");
    let claims = fleet.populate([
        Claim::new("plain")
            .annotation("revroll.dev/hold", "over")
            .annotation("revroll.dev/hold-until", "2020-01-01T00:00:00Z"),
        Claim::new("custom").label("custom", "true"),
        Claim::new("busy").annotation("revroll.dev/hold", "quarter close"),
        Claim::new("paused"),
        Claim::new("synced"),
        Claim::new("unwanted").label("skip", "true"),
    ]);
    lab.patch(
        &claims[3],
        json!({"metadata": {"annotations": {"crossplane.io/paused": "true"}}}),
    );
    let declared = json!({
        "apiVersion": fleet.api_version,
        "kind": fleet.kind,
        "metadata": {"name": "synced", "namespace": "holdouts"},
        "spec": {"compositionRevisionRef": {"name": fleet.revisions()[0].name}},
    });
    let manifest = lab.write("synced.json", declared.to_string());
    lab.kubectl(&[
        "apply",
        "--server-side",
        "--field-manager=kustomize-controller",
        "-f",
        &manifest,
    ])
    .success();
    let spec = json!({
        "cohorts": [{"name": "all", "maxInFlight": 5, "selector": {"matchExpressions": [{"key": "skip", "operator": "DoesNotExist"}]}}],
        "conflicts": [{"name": "custom", "when": "has(claim.metadata.labels) && 'custom' in claim.metadata.labels"}],
    });
    let run = Run::start(&fleet, "r2", &fleet.publish(Change::Good), spec);
    run.wait("Completed");

    let reasons: Vec<Value> = claims
        .iter()
        .map(|claim| run.promotion(claim)["reason"].clone())
        .collect();
    assert_eq!(
        json!(reasons),
        json!([
            null,
            "Conflict",
            "OwnerHold",
            "Paused",
            "ManagedElsewhere",
            "NotSelected"
        ])
    );
    assert!(text(&run.promotion(&claims[4])["message"]).contains("kustomize-controller"));
    assert_eq!(revisions(&fleet, &claims), [2, 1, 1, 1, 1, 1]);
    assert_eq!(
        condition(&lab.get(&run.reference()), "Converged")["status"],
        "False"
    );

    for claim in &claims[1..3] {
        let advice = event(claim, "RevisionHeld");
        lab.revroll(
            &advice
                .split_once("To go ahead: revroll ")
                .unwrap()
                .1
                .split(' ')
                .collect::<Vec<_>>(),
        )
        .success();
    }
    let retry = Run::named(&run.command("retry", &[]).success().stdout);
    assert_eq!(retry.wait("Completed")["counts"]["verified"], 3);
    assert_eq!(
        retry.promotion(&claims[0])["message"],
        format!("verified by the run {}", run.name)
    );
    assert_eq!(revisions(&fleet, &claims), [2, 2, 2, 1, 1, 1]);
}

#[test]
fn an_approved_cohort_opens_only_while_the_one_before_is_healthy() {
    let lab = Lab::shared();
    let fleet = lab.fleet("approved");
    let claims = fleet.populate(Claim::sample(2));
    let cohorts = json!([{"name": "canary", "size": 1}, {"name": "rest", "approval": "Required"}]);
    let run = Run::start(
        &fleet,
        "r2",
        &fleet.publish(Change::Good),
        json!({"cohorts": cohorts, "errorGrace": "3m"}),
    );
    run.waiting_for("Approval");

    let instance = Ref::of(&fleet.resources(&claims[0])["instance"]);
    fleet.provider(Behaviour {
        failure: Some("disk failed".into()),
        ..Behaviour::default()
    });
    lab.patch(
        &instance,
        json!({"spec": {"forProvider": {"tags": {"touched": "yes"}}}}),
    );
    lab.wait_for(&instance, "the failure", |it| {
        condition(it, "Synced")["status"] == "False"
    });
    run.command("approve", &[]).success();
    assert!(text(&run.waiting_for("Health")["waitingFor"]["message"]).contains("disk failed"));
    assert_eq!(revisions(&fleet, &claims), [2, 1]);
    let mut follow = next_step(&run, "--watch");
    fleet.provider(Behaviour::default());
    Output::of(&mut follow).success();
    assert!(run.wait("Completed")["cohorts"][1]["approvedBy"].is_string());
}

#[test]
fn windows_keep_claims_waiting_without_a_slot_until_a_hotfix_overrides_them() {
    let fleet = Lab::shared().fleet("windows");
    let nightly = Claim::new("a-nightly")
        .annotation("revroll.dev/window", &format!("{};1h;UTC", in_hours(6)));
    let claims = fleet.populate([nightly, Claim::new("b-anytime")]);
    let target = fleet.publish(Change::Good);
    let freeze = json!([{"kind": "Deny", "schedule": in_hours(-1), "duration": "3h"}]);

    let frozen = Run::start(
        &fleet,
        "frozen",
        &target,
        json!({"cohorts": null, "windows": freeze}),
    );
    assert!(time(&frozen.waiting_for("Window")["waitingFor"]["until"]) > jiff::Timestamp::now());
    frozen.command("abort", &[]).success();
    assert_eq!(revisions(&fleet, &claims), [1, 1]);

    let owners = Run::start(&fleet, "owners", &target, json!({"cohorts": null}));
    owners.wait_promotion(&claims[1], "Verified");
    assert!(text(&owners.waiting_for("Window")["waitingFor"]["message"]).contains("a-nightly"));
    owners.command("abort", &[]).success();
    assert_eq!(revisions(&fleet, &claims), [1, 2]);

    let hotfix = Run::start(
        &fleet,
        "hotfix",
        &target,
        everyone(json!({"windows": freeze, "overrideWindows": "data loss"})),
    );
    assert_eq!(hotfix.wait("Completed")["counts"]["verified"], 2);
    assert!(event(&hotfix.reference(), "WindowsOverridden").contains("data loss"));
}

#[test]
fn throttling_fails_nothing_and_max_per_minute_spaces_the_moves() {
    let fleet = Lab::shared().fleet("paced");
    let claims = fleet.populate(Claim::sample(2));
    fleet.provider(Behaviour {
        throttle: u32::MAX,
        ..Behaviour::default()
    });
    let cohorts = json!([{"name": "all", "maxInFlight": 2, "maxPerMinute": 20}]);
    let run = Run::start(
        &fleet,
        "r2",
        &fleet.publish(Change::Good),
        json!({"cohorts": cohorts}),
    );
    let first =
        time(&run.until("a slot", |status| status["lastAdmission"].is_string())["startedAt"]);
    run.waiting_for("Throttling");
    let mut follow = next_step(&run, "--watch");
    fleet.provider(Behaviour::default());
    Output::of(&mut follow).success();
    let status = run.wait("Completed");
    assert_eq!(revisions(&fleet, &claims), [2, 2]);
    assert!(
        time(&status["lastAdmission"])
            .duration_since(first)
            .as_secs()
            >= 3
    );
}

#[test]
fn a_parent_and_its_child_take_turns_and_an_orphan_stays() {
    let lab = Lab::shared();
    let fleet = lab.fleet("family");
    let mut xrd = lab.get(&fleet.xrd());
    let tag = json!({"parentKinds": [{"apiVersion": fleet.api_version, "kind": fleet.kind}], "statusPath": "status.serverRef"});
    xrd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["parameters"]
        ["properties"] = json!({"serverRef": {"type": "object", "properties": {"name": {"type": "string"}}, "x-sco-parent-ref": tag}});
    lab.patch(
        &fleet.xrd(),
        json!({"spec": {"versions": xrd["spec"]["versions"]}}),
    );
    let under =
        |name: &str, parent: &str| Claim::new(name).parameter("serverRef", json!({"name": parent}));
    let claims = fleet.populate([
        under("child", "server"),
        under("orphan", "nobody"),
        Claim::new("server"),
    ]);

    let run = Run::start(
        &fleet,
        "r2",
        &fleet.publish(Change::Good),
        everyone(json!({})),
    );
    run.wait("Completed");
    assert_eq!(run.promotion(&claims[1])["reason"], "ParentUnavailable");
    assert!(
        time(&run.promotion(&claims[0])["finishedAt"])
            <= time(&run.promotion(&claims[2])["startedAt"])
    );
}
