//! The `job` and `webhook` gates.

use std::time::Duration;

use super::{
    harness::{Trial, advisory},
    servers::{Scripted, respond},
};
use crate::support::*;

fn shell(script: &str) -> Value {
    let env = json!({"PGPASSWORD": {"connectionKey": "password"}, "CLAIM": {"value": "{{ claim.metadata.name }}"}});
    let args = ["job", "{{ claim.metadata.annotations.note }}"];
    json!({"job": {"image": "example.org/shell:1", "command": ["sh", "-c", script], "args": args, "env": env}})
}

#[test]
fn a_jobs_exit_code_is_its_verdict() {
    let trial = Trial::shared(
        "job-gate",
        FleetOptions::default(),
        vec![Claim::new("db-0").annotation("note", "$(PGPASSWORD)")],
    );
    let tried = trial.lab.write("job-gate-tried", "");
    let timed = |mut gate: Value, timeout: &str| {
        gate["timeout"] = json!(timeout);
        gate
    };
    let gates = [
        advisory(
            "text",
            shell(r#"[ "${#1}" = 13 ] && [ "$CLAIM" = db-0 ] && [ -n "$PGPASSWORD" ]"#),
        ),
        advisory(
            "retried",
            shell(&format!(
                "[ -s {tried} ] && exit 0; echo once > {tried}; exit 2"
            )),
        ),
        advisory("endless", timed(shell("sleep 600"), "2s")),
    ];
    let good = trial.run(Change::Good, json!({"gates": gates})).completes();
    good.shows("text", "Passed", "example.org/shell:1 exited with 0");
    good.shows("retried", "Passed", "exited with 0");
    good.shows("endless", "JobUnfinished", "gave no result");

    let mut smoke = shell(
        "echo cannot log in with $PGPASSWORD or $(printf app:%s $PGPASSWORD | base64); exit 1",
    );
    smoke["name"] = json!("smoke");
    let bad = trial.run(Change::BrokenNetwork, json!({"gates": [smoke]}));
    assert!(
        bad.halts("smoke", "JobFailed")
            .contains("cannot log in with <password> or <password>")
    );
    trial.wait_clean();
    bad.never_shows(&trial.lab.secret("job-gate", "db-0")["password"]);
}

#[test]
fn a_webhook_is_asked_patiently_and_believed_only_when_it_answers() {
    let trial = Trial::shared(
        "webhook",
        FleetOptions::default(),
        vec![Claim::new("db-0").annotation("ticket", "a/b?c")],
    );
    let server = Scripted::start(|call, earlier| match call.path.as_str() {
        "/check/a%2Fb%3Fc" if earlier == 0 => respond("429\nRetry-After: 3", ""),
        "/huge" => respond("200", "x".repeat(2 << 20)),
        "/moved" => respond("307\nLocation: /elsewhere", ""),
        "/refused" => respond("409", "change freeze"),
        "/page" => respond("200", "<html>"),
        _ => respond(
            "200",
            json!({"approved": call.body["target"]["revision"] == 2}),
        ),
    });
    let hook = |path: &str| json!({"url": server.url(path), "expect": "response.approved", "data": {"name": "{{ claim.metadata.name }}"}});
    let check =
        json!({"name": "check", "webhook": hook("/check/{{ claim.metadata.annotations.ticket }}")});
    let faulty = ["huge", "moved", "refused", "page"].map(|name| {
        advisory(
            name,
            json!({"timeout": "1s", "webhook": hook(&format!("/{name}"))}),
        )
    });

    let good = trial
        .run(
            Change::Good,
            json!({"gates": ([std::slice::from_ref(&check), &faulty].concat())}),
        )
        .completes();

    good.shows("check", "Passed", "200 OK {\"approved\":true}");
    good.shows("huge", "ResultTooLarge", "limit");
    good.shows("moved", "HttpStatus", "307");
    good.shows("refused", "Rejected", "change freeze");
    good.shows("page", "BadReply", "not JSON");
    assert!(server.calls("/elsewhere").is_empty());
    let [first, second] = server.calls("/check").try_into().unwrap();
    assert!(
        second.at - first.at >= Duration::from_millis(2500),
        "Retry-After is a lower bound"
    );
    assert_eq!(first.body, second.body);
    assert_eq!(first.body["id"], second.headers["idempotency-key"]);
    assert_eq!(
        (&first.body["claim"]["name"], &first.body["data"]["name"]),
        (&json!("db-0"), &json!("db-0"))
    );

    trial
        .run(Change::BrokenNetwork, json!({"gates": [check]}))
        .halts("check", "ExpectationFailed");
    assert_ne!(server.calls("/check")[2].body["id"], first.body["id"]);
}
