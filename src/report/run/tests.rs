use serde_json::{Value, json};

use super::{page::Mode, *};
use crate::report::samples::{promotion, run};

const HOSTILE: &str = "=1</script><!--<img src=x> | [a](b)";

fn plan(action: &str, evidence: Value) -> Value {
    let change = json!({"resource": "instance", "kind": "Instance", "action": action, "reversible": true, "evidence": evidence});
    let verdict = if action == "Delete" { "Unsafe" } else { "Safe" };
    json!({"digest": "", "count": 1, "changes": [change], "rollback": {"verdict": verdict}})
}

fn halted(unreached: usize) -> RunReport {
    let moved = |phase: &str, outcome: &str, at: &str, plan: Value| {
        let gates =
            json!([{"name": "diff", "outcome": outcome, "baseline": {"credentials": "c0ffee"}}]);
        json!({"phase": phase, "startedAt": at, "movedGeneration": 2, "finishedAt": at, "plan": plan, "gates": gates})
    };
    let mut failed = moved(
        "Failed",
        "Failed",
        "2026-01-01T00:03:00Z",
        plan("Delete", Value::Null),
    );
    json_patch::merge(
        &mut failed,
        &json!({"reason": "Refused", "message": HOSTILE}),
    );
    let mut promotions = vec![
        promotion(
            "good",
            moved(
                "Verified",
                "Passed",
                "2026-01-01T00:02:00Z",
                plan("Update", json!("Observed")),
            ),
        ),
        promotion("bad", failed),
    ];
    let planned = json!({"phase": "Planned", "plan": plan("Update", Value::Null)});
    promotions
        .extend((0..unreached).map(|index| promotion(&format!("later-{index}"), planned.clone())));
    let cohort = json!({
        "name": "first", "phase": "Halted", "counts": {}, "planDigest": "",
        "openedAt": "2026-01-01T00:01:00Z", "approvedBy": "release-manager",
    });
    let run = run(json!({
        "phase": "Halted", "startedAt": "2026-01-01T00:00:00Z", "finishedAt": "2026-01-01T00:03:00Z",
        "counts": {"total": 2 + unreached, "verified": 1, "failed": 1, "held": unreached},
        "halt": {"reason": "Refused", "message": HOSTILE}, "cohorts": [cohort],
    }));
    RunReport::new(&run, &promotions, &Revisions::new(), Timestamp::UNIX_EPOCH)
}

#[test]
fn a_halted_run_accounts_for_every_claim_with_the_destructive_change_first() {
    let report = json!(halted(2));
    let each = |list: &str, field: &str| {
        Value::from_iter(
            report[list]
                .as_array()
                .unwrap()
                .iter()
                .map(|one| one[field].clone()),
        )
    };
    assert_eq!(
        report["summary"],
        "1 of 4 claims of postgres verified on revision 9, 1 failed, 2 held back. The run stopped after moving 2 claims."
    );
    assert_eq!(
        each("claims", "phase"),
        json!(["Verified", "Failed", "Held", "Held"])
    );
    assert_eq!(each("claims", "changeGroup"), json!([1, 0, 1, 1]));
    assert_eq!(each("changeGroups", "claims"), json!([1, 3]));
    assert_eq!(
        report["rollback"],
        json!({"safe": 1, "unknown": 0, "unsafe": 1})
    );
    assert_eq!(
        [each("gates", "passed"), each("gates", "failed")],
        [json!([1]), json!([1])]
    );
    assert_eq!(
        each("timeline", "text"),
        json!([
            "Started",
            "Cohort first opened, approved by release-manager",
            "shop/bad failed: Refused",
            "Halted: Refused"
        ])
    );
}

#[test]
fn a_providers_words_stay_text_and_no_format_has_the_hash_of_the_credentials() {
    let report = halted(0);
    let (page, markdown, csv) = (
        report.page(Mode::File).unwrap(),
        report.markdown(),
        report.table().csv(),
    );
    assert_eq!(page.matches("</script>").count(), 2);
    assert!(!page.contains("<!--") && !page.contains("<img"));
    assert!(
        markdown.contains(r"=1&lt;/script&gt;&lt;!--&lt;img src=x&gt; \| \[a\](b)"),
        "{markdown}"
    );
    assert!(csv.contains(&format!(",Refused,'{HOSTILE},")), "{csv}");
    assert!(![page, markdown, csv].concat().contains("c0ffee"));
}

#[test]
fn markdown_stays_short_while_csv_has_every_claim() {
    let report = halted(2000);
    let markdown = report.markdown();
    assert!(
        markdown.len() < 10_000 && markdown.contains("And 1952 more"),
        "{markdown}"
    );
    assert_eq!(report.table().csv().lines().count(), 2003);
}

#[test]
fn going_back_after_a_failure_is_a_move_and_shows_what_it_takes_back() {
    let update = |path: &str, from: i64, to: i64| json!({"resource": "instance", "kind": "Instance", "action": "Update", "path": path, "from": from, "to": to, "reversible": true});
    let back = promotion(
        "back",
        json!({
            "phase": "Verified", "startedAt": "2026-01-01T00:01:00Z", "movedGeneration": 3, "from": "postgres-bad",
            "previous": {"name": "postgres-new", "revision": 9},
            "plan": {"digest": "", "count": 2, "changes": [update("spec.days", 7, 7), update("spec.size", 1, 2)], "rollback": {"verdict": "Safe"}},
        }),
    );
    let run = run(json!({"phase": "Completed", "counts": {"total": 1, "verified": 1}}));
    let report = RunReport::new(&run, &[back], &Revisions::new(), Timestamp::UNIX_EPOCH);
    assert!(report.claims[0].moved);
    let markdown = report.markdown();
    for words in [
        "spec.days: (unverified value) -> 7",
        "spec.size: 1 -> 2",
        "Counted from revision 9",
    ] {
        assert!(markdown.contains(words), "{markdown}");
    }
}
