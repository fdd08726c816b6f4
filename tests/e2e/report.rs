//! `revroll report`, and its page in a real browser.

use revroll::{
    api::promotion::ClaimPromotion,
    report::run::{RunReport, page::Mode},
};

use crate::{
    install::{await_approval, claims_with_a_conflict, story},
    report_browser::Browser,
    support::*,
};

const MARKUP: &str = "</script><img src=x onerror=alert(1)> **audit**";

#[test]
fn the_report_follows_a_run_and_explains_every_claim() {
    let lab = Lab::shared();
    let fleet = lab.fleet("reported");
    let mut claims = claims_with_a_conflict(3);
    claims.push(Claim::new("frozen").annotation("revroll.dev/hold", MARKUP));
    fleet.populate(claims);
    lab.controller();
    lab.create(&story("reported-r2", &fleet, &fleet.publish(Change::Good)));
    await_approval(lab, "reported-r2");

    let server = lab.spawn(
        "report",
        lab.revroll_command()
            .args(["report", "reported-r2", "--serve"]),
    );
    lab.wait_until("the report's address", || {
        server.log().contains("until interrupted")
    });
    let url = server
        .log()
        .split(' ')
        .find(|word| word.starts_with("http://127.0.0.1:"))
        .unwrap()
        .to_owned();
    let mut browser = Browser::start(lab);
    browser.open(lab, &url);
    assert!(browser.text("#banner").contains("Waiting for Approval"));
    lab.revroll(&["approve", "reported-r2"]).success();
    lab.wait_until("the open page to show the end", || {
        browser.text("#title").contains("Completed")
    });
    assert_eq!(browser.errors, Vec::<Value>::new());

    let report = |format: &str| {
        lab.revroll(&["report", "reported-r2", "-o", format])
            .success()
    };
    browser.open(
        lab,
        &format!(
            "file://{}",
            lab.write("reported.html", report("html").stdout)
        ),
    );
    drop(server);
    the_page_explains_every_claim(&mut browser);
    assert_eq!(report("csv").stdout.lines().count(), 6);
    assert!(
        report("markdown")
            .stdout
            .contains("3 of 5 claims of reported verified on revision 2, 2 held back.")
    );
    assert_eq!(
        report("json").json()["rollback"],
        json!({"safe": 3, "unknown": 0, "unsafe": 0})
    );
    assert_eq!(lab.revroll(&["report", "no-such-run"]).code, 1);

    it_stays_usable_with_ten_thousand_claims(lab, &mut browser);
    assert_eq!(browser.errors, Vec::<Value>::new());
    a_fault_would_have_been_noticed(lab, &mut browser);
}

/// An empty list of errors means something only if errors reach it.
fn a_fault_would_have_been_noticed(lab: &Lab, browser: &mut Browser) {
    for (fault, trace) in [
        (
            "setTimeout(() => { throw new Error('planted') })",
            "planted",
        ),
        (
            "document.body.append(el('script', {}, '1'))",
            "blocked by script-src",
        ),
    ] {
        browser.evaluate(fault);
        lab.wait_until(trace, || {
            // Events are read along with an answer.
            browser.count("body");
            json!(browser.errors).to_string().contains(trace)
        });
    }
}

fn the_page_explains_every_claim(browser: &mut Browser) {
    browser.screenshot("light");
    assert_eq!(
        [
            browser.count("#grid i.Verified"),
            browser.count("#grid i.Held")
        ],
        [3, 2]
    );
    assert!(browser.text("#changes").contains("7 → 14"));
    assert!(
        browser
            .text("#timeline")
            .contains("Cohort remaining opened, approved by")
    );
    let holdouts = browser.text("#holdouts");
    assert!(
        holdouts.contains(MARKUP)
            && holdouts.contains("revroll accept database.reported.example.org/ledger"),
        "{holdouts}"
    );
    assert_eq!(browser.count("img"), 0);

    browser.click("#grid i");
    let evidence = browser.text("#detail");
    assert!(
        [
            "reported/db-0",
            "restore",
            "Before the move: 25",
            "Observed"
        ]
        .iter()
        .all(|part| evidence.contains(part)),
        "{evidence}"
    );
    browser.screenshot("evidence");
    browser.click("#detail button");

    let background = "getComputedStyle(document.body).backgroundColor";
    let light = browser.evaluate(background);
    browser.click("#theme");
    assert_ne!(browser.evaluate(background), light);
    browser.type_into("#search", "NETWORK conflict");
    assert_eq!(
        [
            browser.count("#claims tbody tr"),
            browser.count("#grid i.dim")
        ],
        [1, 4]
    );
    browser.screenshot("dark");

    browser.resize(390, 800);
    assert_eq!(
        browser.evaluate("document.documentElement.scrollWidth"),
        390
    );
    browser.screenshot("phone");
    browser.resize(1220, 900);
}

/// The run's own promotions, multiplied.
fn it_stays_usable_with_ten_thousand_claims(lab: &Lab, browser: &mut Browser) {
    let mut stored = lab.promotions("reported-r2");
    stored.sort_by_key(|promotion| promotion["spec"]["claim"]["name"].to_string());
    let copy = |index: usize| {
        let mut promotion =
            stored[[0, 4, 1][usize::from(index > 9) + usize::from(index > 99)]].clone();
        promotion["spec"]["claim"]["name"] = format!("claim-{index:05}").into();
        if index == 7777 {
            json_patch::merge(
                &mut promotion["status"],
                &json!({"phase": "Failed", "reason": "QuotaExceeded"}),
            );
        }
        serde_json::from_value::<ClaimPromotion>(promotion).unwrap()
    };
    let promotions: Vec<ClaimPromotion> = (0..10_000).map(copy).collect();
    let run =
        serde_json::from_value(lab.get(&Ref::revroll("RevisionRollout", "reported-r2"))).unwrap();
    let page = RunReport::new(
        &run,
        &promotions,
        &Default::default(),
        jiff::Timestamp::now(),
    )
    .page(Mode::File)
    .unwrap();
    browser.open(lab, &format!("file://{}", lab.write("large.html", page)));
    browser.screenshot("large");
    assert_eq!(
        [browser.count("#grid i"), browser.count("#claims tbody tr")],
        [10_000, 50]
    );
    assert!(browser.text("#claims tbody tr").contains("claim-07777"));
    browser.click("#claims > button");
    assert_eq!(browser.count("#claims tbody tr"), 200);
    browser.type_into("#search", "claim-09999");
    assert_eq!(browser.text("#matches"), "1 of 10,000 claims shown.");
}
