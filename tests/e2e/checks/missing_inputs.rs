//! A cohort, a function, a policy or a render that is not there.

use super::*;

fn policy(pair: &Pair, template: Value) -> Value {
    json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "RolloutPolicy",
        "metadata": {"name": pair.fleet.composition}, "spec": {"template": template}})
}

fn lint(pair: &Pair, objects: &[Value]) -> Output {
    let text: Vec<String> = objects.iter().map(Value::to_string).collect();
    Output::with_input(
        pair.lab.revroll_command().args(["lint", "-f", "-"]),
        text.join("\n---\n"),
    )
}

fn hook(server: &Scripted, more: Value) -> Value {
    merged(
        json!({"name": "smoke", "webhook": {"url": server.url("/smoke")}}),
        more,
    )
}

#[test]
fn a_gate_that_could_never_run_is_refused_by_lint_plan_and_the_controller() {
    let (pair, server) = (
        Pair::new("c-never", files(1)),
        Scripted::start(|_, _| respond("200", "")),
    );
    let target = pair.publish(files(2));
    for (name, gate, words) in [
        (
            "cohort",
            json!({"cohorts": ["canary"]}),
            "there is no cohort canary",
        ),
        (
            "function",
            json!({"webhook": {"expect": "response.atLeast(1)"}}),
            "CEL has no method `atLeast`",
        ),
    ] {
        let spec = json!({"cohorts": null, "gates": [hook(&server, gate)]});
        let linted = lint(
            &pair,
            &[Run::object(
                &pair.fleet,
                name,
                json!({"revision": 2}),
                spec.clone(),
            )],
        );
        assert_eq!(linted.code, 3);
        assert_says(linted.stdout, words);
        let planned = pair.run_plan(&target, spec.clone(), "table");
        assert_ne!(planned.code, 0);
        assert_says(planned.stderr, words);
        let run = Run::start(&pair.fleet, name, &target, spec);
        run.until("the refusal", |status| {
            status["conditions"].to_string().contains(words)
        });
    }
    assert_eq!(revisions(&pair.fleet, &pair.claims), [1, 1]);

    let spec = json!({"cohorts": null, "gates": [hook(&server, json!({"cohorts": ["canary"]}))]});
    let run = Run::object(&pair.fleet, "both", json!({"revision": 2}), spec);
    lint(
        &pair,
        &[run, policy(&pair, json!({"cohorts": [{"name": "canary"}]}))],
    )
    .success();

    let idle = policy(
        &pair,
        json!({"timeout": "5m", "gates": [{"name": "diff", "timeout": "1m", "providerDiff": {}}]}),
    );
    let warnings = lint(&pair, &[idle]).success().stderr;
    assert_says(
        &warnings,
        "spec.template.timeout: has no effect under start: Never",
    );
    assert_says(&warnings, "spec.template.gates[0].timeout: has no effect");
}

#[test]
fn a_run_waits_for_the_policy_that_it_requires() {
    let (pair, server) = (
        Pair::new("c-policy", files(1)),
        Scripted::start(|_, _| respond("409", "")),
    );
    let (target, spec) = (
        pair.publish(files(2)),
        json!({"cohorts": null, "requirePolicy": true}),
    );
    assert_says(
        pair.run_plan(&target, spec.clone(), "table").stderr,
        "there is no RolloutPolicy c-policy",
    );
    let run = pair.start(&target, spec);
    run.waiting_for("Policy");
    assert_eq!(revisions(&pair.fleet, &pair.claims), [1, 1]);
    pair.lab
        .apply_object(&policy(&pair, json!({"gates": [hook(&server, json!({}))]})));
    assert_eq!(run.wait("Halted")["halt"]["gate"], "smoke");
}

#[test]
fn a_run_without_gates_is_warned_of_and_its_verdicts_do_not_stand_in_for_gates() {
    let (pair, server) = (
        Pair::new("c-bare", files(1)),
        Scripted::start(|_, _| respond("409", "")),
    );
    let (target, bare) = (pair.publish(files(2)), json!({"cohorts": null}));
    let words = "no cohorts and no gates";
    assert_says(
        pair.run_plan(&target, bare.clone(), "table")
            .success()
            .stdout,
        words,
    );
    let run = pair.start(&target, bare.clone());
    run.wait("Completed");
    assert_says(event(&run.reference(), "Unguarded"), words);

    let same = Run::start(&pair.fleet, "same", &target, bare);
    same.wait("Completed");
    assert_says(
        &same.promotion(&pair.claims[0])["message"],
        "verified by the run",
    );
    let gated = Run::start(
        &pair.fleet,
        "gated",
        &target,
        json!({"gates": [hook(&server, json!({}))]}),
    );
    assert_eq!(gated.wait("Halted")["halt"]["gate"], "smoke");
}

#[test]
fn a_deletion_passes_neither_an_advisory_gate_nor_an_entry_for_another_fate() {
    let cache = |policies: Value| json!({"cache": merged(bucket(json!({})), json!({"spec": {"managementPolicies": policies}}))});
    let orphaning = json!({"gates": [{"name": "diff", "providerDiff": {"allow": [{"resource": "cache", "action": "Delete", "fate": "Orphaned"}]}}]});

    let pair = Pair::new("c-deleted", merged(files(1), cache(json!(["*"]))));
    let target = pair.publish(files(1));
    assert_eq!(pair.run_plan(&target, orphaning.clone(), "table").code, 3);
    let advisory = json!({"gates": [{"name": "diff", "advisory": true, "providerDiff": {}}]});
    assert_says(
        pair.is_blocked(&pair.start(&target, advisory)),
        "Delete cache",
    );

    let pair = Pair::new(
        "c-orphaned",
        merged(files(1), cache(json!(["Observe", "Create", "Update"]))),
    );
    pair.start(&pair.publish(files(1)), together(orphaning))
        .wait("Completed");
}

#[test]
fn a_claim_whose_current_revision_does_not_render_is_held_until_its_owner_accepts() {
    let breaking = format!(
        "{{% if params.engineVersion %}}fatal: cannot{{% else %}}{}{{% endif %}}",
        template(files(1))
    );
    let pair = Pair::templated(
        Layout::Namespaced,
        "c-unrendered",
        Behaviour::default(),
        breaking,
    );
    let claim = &pair.claims[1];
    pair.lab.patch(
        claim,
        json!({"spec": {"parameters": {"engineVersion": "16"}}}),
    );
    let target = pair.publish(files(2));
    let run = pair.start(&target, json!({}));
    let held = run.wait_promotion(claim, "Held");
    assert_eq!(held["reason"], "Conflict");
    assert_says(&held["message"], "the current revision does not render");
    run.until("its end", |status| status["finishedAt"].is_string());
    pair.lab.patch(
        claim,
        json!({"metadata": {"annotations": {"revroll.dev/accept": target.name}}}),
    );
    follow_up(&run, "retry", &[]).wait_promotion(claim, "Verified");
}

#[test]
fn a_revision_that_stopped_rendering_after_the_move_can_be_fixed_or_rolled_back() {
    for name in ["c-fixed", "c-undone"] {
        let pair = Pair::new(name, files(1));
        let is_reported = "(observed.files.status.conditions or []) | selectattr('observedGeneration', 'gt', 1) | list";
        let breaking = format!(
            "{{% if {is_reported} %}}fatal: cannot{{% else %}}{}{{% endif %}}",
            template(files(2))
        );
        let run = pair.start(
            &pair.fleet.publish_template(&breaking),
            json!({"errorGrace": "2s"}),
        );
        pair.halts_at_canary(&run);
        let next = match name {
            "c-fixed" => pair.start(&pair.publish(files(3)), json!({"supersedes": run.name})),
            _ => follow_up(&run, "rollback", &[]),
        };
        next.wait_promotion(&pair.claims[0], "Verified");
    }
}
