//! Plans that do not fit their promotions.

use super::*;

fn stored_plans(pair: &Pair, run: &Run) -> Vec<Value> {
    let mut parts = pair.lab.list("revroll.dev/v1alpha1", "PromotionPlan", "");
    parts.retain(|part| text(&part["spec"]["promotion"]).starts_with(&run.name));
    parts
}

/// The plan cannot foresee this, since only the provider says when it has stamped a resource's second generation.
fn loses_its_database(name: &str, others: usize) {
    let resources = |privilege: &str| {
        merged(
            notes(others, "a"),
            json!({"grant": bucket(json!({"privilege": privilege}))}),
        )
    };
    let pair = Pair::new(
        name,
        merged(
            resources("SELECT"),
            json!({"db": bucket(json!({"size": 1}))}),
        ),
    );
    let is_unreported = "not (observed.grant.status.conditions or []) | selectattr('observedGeneration', 'gt', 1) | list";
    let template = with_resource_if(
        resources("ALL"),
        is_unreported,
        "db",
        bucket(json!({"size": 1})),
    );
    let run = pair.start(
        &pair.fleet.publish_template(&template),
        json!({"onFailure": "RollBack"}),
    );
    // The rollback takes over from the halted run at once.
    let status = run.until("its rollback", |status| status["rolledBackBy"].is_string());
    assert_eq!(status["counts"]["verified"], 0);
    let failed = run.promotion(&pair.claims[0]);
    assert_eq!(failed["reason"], "UnexpectedDiff");
    assert_says(&failed["message"], "db is gone");
    assert!(pair.fleet.resources(&pair.claims[1]).contains_key("db"));
    assert_eq!(failed["plan"]["storedIn"].is_string(), others > 50);

    assert_eq!(failed["plan"]["rollback"]["verdict"], "Unsafe");
    let held = Run::named(text(&status["rolledBackBy"])).wait_promotion(&pair.claims[0], "Held");
    assert_eq!(held["reason"], "RollbackUnsafe");
    assert_says(&held["message"], "db was deleted, which was not planned");
    Run::named(text(&status["rolledBackBy"])).wait("Halted");
    assert_eq!(revisions(&pair.fleet, &pair.claims), [2, 1]);
}

#[test]
fn a_database_that_goes_unplanned_halts_the_canary_of_five_resources() {
    loses_its_database("c-five", 3);
}

#[test]
fn a_database_that_goes_unplanned_halts_the_canary_of_102_resources() {
    loses_its_database("c-hundred", 100);
}

#[test]
fn a_database_that_is_replaced_after_the_verdict_holds_the_rollback() {
    let pair = Pair::new("c-replaced", files(1));
    let run = pair.start(&pair.publish(files(2)), together(json!({})));
    run.wait("Completed");
    let old = pair.resource(&pair.claims[0], "files");
    pair.lab.delete(&Ref::of(&old));
    pair.lab.wait_until("an empty one", || {
        let now = pair.fleet.resources(&pair.claims[0]);
        now.get("files")
            .is_some_and(|new| new["metadata"]["uid"] != old["metadata"]["uid"])
    });
    let rollback = follow_up(&run, "rollback", &[]);
    let held = rollback.wait_promotion(&pair.claims[0], "Held");
    assert_eq!(held["reason"], "RollbackUnsafe");
    assert_says(&held["message"], "files was replaced");
    assert_eq!(pair.fleet.desired(&pair.claims[0]), Some(2));
}

#[test]
fn the_approver_the_webhook_and_the_report_get_every_change() {
    let resources = |version: &str| {
        merged(
            notes(29, version),
            json!({"role": bucket(json!({"rights": version}))}),
        )
    };
    let pair = Pair::new("c-thirty", resources("a"));
    let server = Scripted::start(|call, _| {
        let changes = call.body["changes"].as_array().unwrap();
        respond(
            "200",
            json!({"approved": changes.iter().all(|change| change["resource"] != "role")}),
        )
    });
    let spec = json!({
        "cohorts": [{"name": "all", "approval": "Required"}],
        "gates": [{"name": "review", "webhook": {"url": server.url("/review"), "expect": "response.approved"}}],
    });
    let run = pair.start(&pair.publish(resources("b")), spec);
    run.waiting_for("Approval");
    let briefing = run.command("approve", &[]).success().stdout;
    assert_eq!(briefing.matches("\"a\" -> \"b\"").count(), 30, "{briefing}");
    assert_eq!(run.wait("Halted")["halt"]["gate"], "review");
    assert_eq!(
        server.calls("/review")[0].body["changes"]
            .as_array()
            .unwrap()
            .len(),
        30
    );
    let report = run.command("report", &["-o", "json"]).success().stdout;
    assert!(
        report.contains("note-28") && report.contains("\"omitted\": 0"),
        "{report}"
    );

    let promotions = pair.lab.promotions(&run.name);
    assert!(
        promotions
            .iter()
            .all(|promotion| promotion.to_string().len() <= 4096)
    );
    for part in stored_plans(&pair, &run) {
        assert_eq!(
            part["metadata"]["ownerReferences"][0]["name"],
            part["spec"]["promotion"]
        );
    }
}

#[test]
fn a_plan_that_is_lost_is_made_anew_before_the_move_and_stops_the_claim_after_it() {
    let pair = Pair::new("c-lost", notes(30, "a"));
    let spec = json!({"cohorts": [{"name": "all", "soak": "5m"}], "suspend": true});
    let run = pair.start(&pair.publish(notes(30, "b")), spec);
    let lose_plans = || {
        stored_plans(&pair, &run)
            .iter()
            .for_each(|part| pair.lab.delete(&Ref::of(part)))
    };
    run.waiting_for("Resume");
    lose_plans();
    run.command("resume", &[]).success();
    let moved = pair.lab.eventually("a claim to soak", || {
        let soaking = pair
            .lab
            .promotions(&run.name)
            .into_iter()
            .find(|it| it["status"]["convergedAt"].is_string());
        soaking.ok_or_else(|| anyhow::anyhow!("none does"))
    });
    assert_eq!(
        (&moved["spec"]["attempt"], &moved["status"]["plan"]["count"]),
        (&json!(1), &json!(30))
    );

    run.command("abort", &[]).success();
    run.wait("Aborted");
    lose_plans();
    let target = pair.fleet.revisions().pop().unwrap();
    let blocked = Run::start(&pair.fleet, "again", &target, together(json!({})));
    assert_says(
        &blocked.wait("Halted")["halt"]["message"],
        "the plan of that move is lost",
    );
    let adopted = follow_up(&blocked, "retry", &["--adopt"]);
    assert_eq!(adopted.wait("Completed")["counts"]["verified"], 2);
    let claim = pair
        .claims
        .iter()
        .find(|claim| moved["spec"]["claim"]["name"] == claim.name)
        .unwrap();
    assert_eq!(
        adopted.promotion(claim)["plan"]["rollback"]["verdict"],
        "Unknown"
    );
}

fn is_rolled_back(name: &str, added: usize) {
    let pair = Pair::new(name, files(1));
    let server = Scripted::start(|call, _| {
        respond(
            if call.body["target"]["revision"] == 1 {
                "200"
            } else {
                "409"
            },
            "",
        )
    });
    let spec = json!({"onFailure": "RollBack", "gates": [{"name": "smoke", "webhook": {"url": server.url("/smoke")}}]});
    let run = pair.start(&pair.publish(merged(files(1), notes(added, "a"))), spec);
    let status = run.until("its rollback", |status| status["rolledBackBy"].is_string());
    let failed = run.promotion(&pair.claims[0]);
    assert_eq!(
        (
            &failed["plan"]["count"],
            &failed["plan"]["rollback"]["verdict"]
        ),
        (&json!(added), &json!("Safe"))
    );
    assert_eq!(
        Run::named(text(&status["rolledBackBy"])).wait("Completed")["counts"]["verified"],
        1
    );
    assert_eq!(revisions(&pair.fleet, &pair.claims), [1, 1]);
    assert_eq!(pair.fleet.resources(&pair.claims[0]).len(), 1);
}

#[test]
fn a_bad_revision_that_adds_200_resources_is_rolled_back() {
    is_rolled_back("c-adds", 200);
}

#[test]
#[ignore = "takes minutes"]
fn a_bad_revision_that_adds_1000_resources_is_rolled_back() {
    is_rolled_back("c-thousand", 1000);
}

#[test]
fn one_word_at_the_end_of_a_long_document_shows_wherever_people_read() {
    let resources = |effect: &str| {
        let statement = |index| json!({"Sid": format!("s{index}"), "Effect": if index == 59 { effect } else { "Deny" }});
        let policy = json!({"Statement": (0..60).map(statement).collect::<Value>()});
        json!({"files": bucket(json!({"policy": policy.to_string()}))})
    };
    let pair = Pair::new("c-long", resources("Deny"));
    let target = pair.publish(resources("Allow"));
    let run = pair.start(
        &target,
        json!({"cohorts": [{"name": "all", "approval": "Required"}]}),
    );
    run.waiting_for("Approval");
    let plans =
        ["table", "wide", "markdown"].map(|format| pair.run_plan(&target, json!({}), format));
    for output in plans
        .into_iter()
        .chain([run.command("approve", &["--dry-run"])])
    {
        assert_says(
            output.success().stdout,
            r#"Statement[59].Effect: "Deny" -> "Allow""#,
        );
    }
}
