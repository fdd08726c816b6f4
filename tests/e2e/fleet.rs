//! A FleetRollout over three API servers, one of them as Crossplane 1.20, driven as a user would.

use revroll_lab::chaos::Federation;

use crate::{
    console::{await_text, start_console},
    install::project,
    monitoring::panel_queries,
    report_browser::Browser,
    support::*,
};

fn wait_for(federation: &Federation, name: &str, pointer: &str, value: impl Into<Value>) -> Value {
    let (fleet, value) = (Ref::revroll("FleetRollout", name), value.into());
    let what = format!("{pointer} to be {value}");
    federation.hub().wait_for(&fleet, &what, |fleet| {
        fleet["status"].pointer(pointer) == Some(&value)
    })["status"]
        .take()
}

/// One kubeconfig with an administrator's context for each cluster.
fn contexts(federation: &Federation) -> String {
    let mut merged =
        json!({"current-context": "staging", "clusters": [], "users": [], "contexts": []});
    for cluster in &federation.clusters {
        let mut own: Value =
            serde_json::from_slice(&std::fs::read(cluster.lab.kubeconfig()).unwrap()).unwrap();
        own["contexts"][0]["context"] = json!({"cluster": cluster.name, "user": cluster.name});
        for list in ["clusters", "users", "contexts"] {
            own[list][0]["name"] = cluster.name.into();
            merged[list]
                .as_array_mut()
                .unwrap()
                .push(own[list][0].take());
        }
    }
    federation.hub().write("contexts", merged.to_string())
}

fn column(rows: &Value, field: &str) -> Vec<Value> {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[field].clone())
        .collect()
}

/// Runs the commands under one heading of the fleet's playbook, and returns what they print.
fn follow_playbook(hub: &Lab, kubeconfig: &str, heading: &str, fleet: &str) -> String {
    let section = include_str!("../../playbooks/fleet-halted.md")
        .split("\n## ")
        .find(|text| text.starts_with(heading));
    let script = section
        .unwrap()
        .split("```sh\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let mut bash = hub.shell(script);
    bash.env("KUBECONFIG", kubeconfig).env("FLEET", fleet);
    Output::of(&mut bash).success().stdout
}

/// The fleet `bad` has halted and left a cluster out. Another is made to wait behind it.
fn the_dashboards_and_an_alert_show_the_halt(federation: &Federation) {
    let hub = federation.hub();
    let rules = ["recording", "alerts"].map(|name| project(&format!("grafana/rules/{name}.yaml")));
    let prometheus = hub.prometheus(
        &[&rules[0], &rules[1]],
        &[("revroll", &federation.hub_address().unwrap())],
    );
    let next = federation.create_fleet("next", "pg", &json!({})).unwrap();
    let alert = r#"ALERTS{alertname="RevrollFleetHalted", alertstate="firing"}"#.to_owned();
    for query in panel_queries("pg")
        .into_iter()
        .filter(|query| query.contains("revroll_fleet_"))
        .chain([alert])
    {
        let is_about_a_fleet = |series: &Value| {
            series["metric"]["fleet"] == "bad" || series["metric"]["fleet"] == "next"
        };
        hub.wait_until(&query, || {
            prometheus.query(&query).iter().any(is_about_a_fleet)
        });
    }
    hub.delete(&next);
}

fn the_served_page_leads_to_each_clusters_report(hub: &Lab, kubeconfig: &str) {
    let server = hub.spawn(
        "report",
        hub.revroll_command()
            .args(["report", "fix", "--serve"])
            .env("KUBECONFIG", kubeconfig),
    );
    hub.wait_until("the report's address", || {
        server.log().contains("until interrupted")
    });
    let url = server
        .log()
        .split(' ')
        .find(|word| word.starts_with("http://127.0.0.1:"))
        .unwrap()
        .to_owned();
    let mut browser = Browser::start(hub);
    browser.open(hub, &url);
    assert_eq!(browser.count("tr.Completed a"), 3);
    browser.click("a[href='#c1']");
    assert_eq!(browser.text("section:target h2"), "prod-a");
    browser.screenshot("fleet");

    let (_console, address) = start_console(hub, "console", &["--kubeconfig", kubeconfig]);
    browser.go_to(&address);
    await_text(hub, &mut browser, "#sections", "Fleets");
    browser.evaluate("location.hash = '#/run/fix'");
    await_text(hub, &mut browser, "#sections", "prod-b");
    await_text(hub, &mut browser, "#offer-rollback", "Roll back");
    browser.screenshot("console-fleet");
    browser.click("a[href$='/prod-a']");
    await_text(hub, &mut browser, "#claims", "app-login");
    assert_eq!(browser.errors, Vec::<Value>::new());
}

#[test]
fn a_bad_revision_stays_in_the_first_cluster_and_its_fix_goes_through_in_waves_and_back() {
    let federation = &Federation::start().unwrap();
    let (hub, estate, kubeconfig) = (
        federation.hub(),
        federation.estate("pg"),
        contexts(federation),
    );
    let revroll = |args: &[&str]| {
        Output::of(
            hub.revroll_command()
                .args(args)
                .env("KUBECONFIG", &kubeconfig),
        )
    };

    let bad = estate.publish(Change::BrokenNetwork, "bad");
    let stray = federation.enrol("stray", "lab", &json!({}));
    federation.create_fleet("bad", "pg", &json!({})).unwrap();
    let halt = wait_for(federation, "bad", "/phase", "Halted")["halt"].take();
    assert_eq!(
        [&halt["cluster"], &halt["gate"]],
        ["staging", "app-login"],
        "{halt}"
    );
    let shown = revroll(&["status", "bad"]);
    assert!(
        shown.code == 3 && shown.stdout.contains("revroll rollback bad"),
        "{}",
        shown.stdout
    );
    assert!(follow_playbook(hub, &kubeconfig, "Look", "bad").contains("RolloutStopped"));
    the_dashboards_and_an_alert_show_the_halt(federation);
    hub.delete(&stray);
    let held = revroll(&["holdouts", "bad", "-o", "json"]).success().json();
    assert_eq!(column(&held["holdouts"], "cluster"), ["staging"]);
    assert_eq!(
        column(&held["clusters"], "phase"),
        ["Failed", "Stopped", "Stopped"]
    );

    // The fix is not the same everywhere yet, which a plan shows before anything moves.
    let staging =
        json!({"name": "staging", "selector": {"matchLabels": {"env": "staging"}}, "soak": "1s"});
    let production = json!({"name": "production", "selector": {"matchLabels": {"env": "prod"}}, "approval": "Required"});
    let fix = Federation::fleet_object(
        "fix",
        "pg",
        &json!({"supersedes": "bad", "waves": [staging, production]}),
    )
    .unwrap();
    let file = hub.write("fix.json", fix.to_string());
    revroll(&["lint", "-f", &file]).success();
    let mut good = vec![
        estate.publish_in(0, Change::Good, "fix"),
        estate.publish_in(1, Change::Good, "fix"),
    ];
    estate.publish_in(2, Change::EmptyBackups, "fix");
    let plan = revroll(&["plan", "-f", &file, "-o", "json"]);
    assert_eq!(
        (plan.code, column(&plan.json()["clusters"], "verdict")),
        (3, ["Pass", "Pass", "Blocked"].map(Value::from).into())
    );
    assert!(
        plan.json()["clusters"][2]["message"]
            .as_str()
            .unwrap()
            .contains("backupRetentionDays"),
        "{}",
        plan.stdout
    );
    good.push(estate.publish_in(2, Change::Good, "fix"));

    hub.apply_object(&fix);
    wait_for(federation, "fix", "/waitingFor/reason", "Approval");
    assert_eq!(estate.reached(&good), [2, 0, 0]);
    wait_for(federation, "bad", "/supersededBy", "fix");
    federation.enrol("newcomer", "prod", &json!({}));

    // A cluster that is away keeps the only slot, also across the hub's death.
    federation.cluster("prod-a").cut_off(true);
    revroll(&["approve", "fix"]).success();
    wait_for(federation, "fix", "/unreachable", 1);
    federation.restart_hub();
    revroll(&["suspend", "fix"]).success();
    let status = wait_for(federation, "fix", "/waitingFor/reason", "Resume");
    assert_eq!(
        [
            &status["counts"]["verified"],
            &status["counts"]["inFlight"],
            &status["counts"]["pending"]
        ],
        [1, 1, 1]
    );
    assert_eq!(federation.cluster("prod-b").run_of("fix"), None);
    federation.cluster("prod-a").cut_off(false);
    revroll(&["resume", "fix"]).success();
    revroll(&["status", "fix", "--watch", "--timeout", "5m"]).success();
    let status = wait_for(federation, "fix", "/phase", "Completed");
    assert_eq!(
        (
            &status["claims"]["verified"],
            &status["joinedLater"]["examples"]
        ),
        (&json!(6), &json!(["newcomer"]))
    );
    assert_eq!(
        (estate.reached(&good), estate.reached(&bad)),
        (vec![2, 2, 2], vec![1, 0, 0])
    );
    assert_eq!(federation.most_at_once("fix").unwrap(), 1);

    let two = ["--context", "prod-a", "--context", "prod-b", "-o", "json"];
    let inventory = revroll(&[&["inventory", "pg"], &two[..]].concat())
        .success()
        .json();
    assert_eq!(
        column(&inventory["claims"], "cluster"),
        ["prod-a", "prod-a", "prod-b", "prod-b"]
    );
    assert_eq!(
        column(&inventory["revisions"], "digest"),
        [status["digest"].clone(), status["digest"].clone()]
    );
    let runs = revroll(&[&["status", status["run"].as_str().unwrap()], &two[..]].concat())
        .success()
        .json();
    assert_eq!(
        column(&runs["clusters"], "revision"),
        [good[1].number, good[2].number]
    );
    let report = revroll(&["report", "fix", "-o", "markdown"])
        .success()
        .stdout;
    assert!(
        report.contains("prod-b") && report.contains("app-login"),
        "{report}"
    );

    the_served_page_leads_to_each_clusters_report(hub, &kubeconfig);

    assert!(
        follow_playbook(hub, &kubeconfig, "Roll back", "fix").contains("3 of 3 clusters complete")
    );
    assert_eq!(estate.observed(), vec![vec![Some(1); 2]; 3]);
    let started = |cluster: &str| {
        let run = federation.cluster(cluster).run_of("fix-rollback").unwrap();
        run["status"]["startedAt"]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
    };
    assert!(["prod-b", "prod-a", "staging"].map(started).is_sorted());

    hub.delete(&Ref::new("v1", "Secret", "newcomer").within("revroll-system"));
    let again = revroll(&["retry", "fix"]).success().stdout;
    let again = again.trim().rsplit('/').next().unwrap();
    wait_for(federation, again, "/waitingFor/reason", "Approval");
    revroll(&["abort", again]).success();
    wait_for(federation, again, "/phase", "Aborted");
    assert_eq!(
        estate.observed(),
        [
            vec![Some(good[0].number); 2],
            vec![Some(1); 2],
            vec![Some(1); 2]
        ]
    );

    // The hub's account in a member can write no run but a fleet's.
    let member = &federation.cluster("prod-b").lab;
    let local = json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "RevisionRollout", "metadata": {"name": "local"}, "spec": {"composition": "pg", "target": {"revision": 1}}});
    let as_hub = "--as=system:serviceaccount:revroll-system:revroll-hub";
    let refusal = member.kubectl(&[
        "create",
        as_hub,
        "-f",
        &member.write("local.json", local.to_string()),
    ]);
    assert!(
        refusal.stderr.contains("labelled revroll.dev/fleet"),
        "{}",
        refusal.stderr
    );
}
