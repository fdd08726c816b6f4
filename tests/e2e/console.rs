//! `revroll status` with no run, and `revroll ui` in a real browser.

use std::io::Write;

use serde_json::{Value, json};

use crate::{
    install::{await_approval, claims_with_a_conflict, story},
    pair::assert_says,
    report_browser::Browser,
    support::*,
};

const MARKUP: &str = "</script><img src=x onerror=alert(1)>";
const ENTER: &str = "\u{E007}";
const TAB: &str = "\u{E004}";

/// The process, and its first address.
pub fn start_console(lab: &Lab, name: &str, more: &[&str]) -> (Process, String) {
    let process = lab.spawn(name, lab.revroll_command().arg("ui").args(more));
    lab.wait_until("the console's address", || {
        process.log().contains("#token=")
    });
    let address = addresses(&process).remove(0);
    (process, address)
}

fn addresses(console: &Process) -> Vec<String> {
    console
        .log()
        .lines()
        .filter(|line| line.starts_with("http://"))
        .map(str::to_owned)
        .collect()
}

#[track_caller]
pub fn await_text(lab: &Lab, browser: &mut Browser, selector: &str, words: &str) {
    let shown = format!(
        "[...document.querySelectorAll({})].some((node) => node.checkVisibility() && node.innerText.includes({}))",
        json!(selector),
        json!(words)
    );
    lab.wait_until(&format!("{words:?} in {selector}"), || {
        browser.evaluate(&shown) == true
    });
}

/// Opens an action's dialog, which must show `preview`, and confirms it with the keyboard.
#[track_caller]
fn steer(lab: &Lab, browser: &mut Browser, verb: &str, preview: &str) {
    await_text(lab, browser, &format!("#offer-{verb}"), "…");
    browser.evaluate(&format!("byId('offer-{verb}').click()"));
    await_text(lab, browser, "#confirm", preview);
    await_text(lab, browser, "#proceed:enabled", "");
    browser.screenshot(&format!("console-{verb}"));
    browser.press(&format!("{TAB}{ENTER}"));
}

#[test]
fn a_release_and_a_rollback_from_the_console() {
    let lab = Lab::start(Options::default());
    let fleet = lab.fleet("shop");
    let mut claims = claims_with_a_conflict(3);
    claims.push(Claim::new("frozen").annotation("revroll.dev/hold", MARKUP));
    let claims = fleet.populate(claims);
    lab.install_crds();
    let policy = Ref::of(&lab.apply_object(&json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "RolloutPolicy", "metadata": {"name": "shop"}, "spec": {}})));
    let unattended = lab.revroll(&["status"]);
    assert_eq!(unattended.code, 3);
    assert_says(unattended.stdout, "controller: none is running");
    lab.delete(&policy);
    lab.controller();
    assert_says(
        lab.revroll(&["status"]).success().stdout,
        "Nothing needs a person",
    );
    let good = fleet.publish(Change::Good);
    assert_says(
        lab.revroll(&["status"]).success().stdout,
        "revroll plan --composition shop",
    );
    lab.create(&story("shop-r2", &fleet, &good));
    await_approval(&lab, "shop-r2");
    let platform = lab.revroll(&["status", "-o", "json"]).success().json();
    let shop = &platform["compositions"][0];
    assert_eq!(
        json!([
            shop["claims"],
            shop["newest"],
            shop["behind"],
            shop["revisionsBehind"],
            platform["attention"][0]["command"]
        ]),
        json!([5, 2, 4, 1, "approve --dry-run shop-r2"])
    );
    let mut browser = Browser::start(&lab);
    a_viewer_sees_the_refusal(&lab, &mut browser);

    let (console, address) = start_console(&lab, "console", &[]);
    browser.go_to(&address);
    await_text(&lab, &mut browser, "#sections", "revroll approve");
    assert_eq!(browser.evaluate("location.hash"), "#/");
    only_its_own_page_is_served(&lab, &console);
    browser.screenshot("console-platform");
    browser.click(".banner a");
    await_text(&lab, &mut browser, "#holdouts", MARKUP);
    assert_eq!(browser.count("img"), 0);
    browser.screenshot("console-run");
    steer(&lab, &mut browser, "suspend", "No further claim starts");
    steer(&lab, &mut browser, "resume", "Claims start again");
    await_text(&lab, &mut browser, "#offer-suspend", "Suspend");
    steer(
        &lab,
        &mut browser,
        "approve",
        "backupRetentionDays: 7 -> 14",
    );
    await_text(&lab, &mut browser, "#title", "Completed");
    assert_says(
        lab.revroll(&["status"]).success().stdout,
        "shop-r2 left 2 claims behind",
    );

    browser.press("/conflict");
    assert_eq!(browser.count("#claims tbody tr"), 1);
    browser.click("#claims .link");
    let link = browser.evaluate("location.href");
    browser.go_to("about:blank");
    browser.go_to(link.as_str().unwrap());
    await_text(&lab, &mut browser, "#detail", "revroll accept");
    assert_eq!(browser.count("#claims tbody tr"), 1);

    lab.create(&story(
        "shop-r3",
        &fleet,
        &fleet.publish(Change::BrokenNetwork),
    ));
    browser.evaluate("location.hash = '#/composition/shop'");
    await_text(&lab, &mut browser, "#sections", "Halted");
    assert_eq!(lab.revroll(&["status"]).code, 3);
    browser.click("#shade");
    browser.resize(390, 800);
    assert_eq!(
        browser.evaluate("document.documentElement.scrollWidth"),
        390
    );
    browser.screenshot("console-phone");
    browser.resize(1220, 900);
    browser.click("#shade");
    browser.evaluate("location.hash = '#/run/shop-r3'");
    await_text(&lab, &mut browser, "#banner", "LoginRefused");
    steer(
        &lab,
        &mut browser,
        "rollback",
        &format!("1 claim. shop/{} to revision 2", claims[0].name),
    );
    await_text(&lab, &mut browser, "#title", "shop-r3-rollback Completed");
    await_text(&lab, &mut browser, "#claims", "3 → 2");
    await_text(&lab, &mut browser, "#changes", "(unverified value)");
    browser.resize(390, 800);
    assert_eq!(browser.evaluate("[...document.querySelectorAll('.scroll')].filter((one) => one.scrollWidth > one.clientWidth).length"), 0);
    browser.screenshot("console-phone-run");
    browser.resize(1220, 900);
    browser.evaluate("location.hash = '#/run/shop-r3'");
    await_text(
        &lab,
        &mut browser,
        "#banner",
        "shop-r3-rollback has taken over",
    );
    browser.press(&TAB.repeat(4));
    assert_eq!(browser.evaluate("document.activeElement.id"), "shade");
    assert_eq!(fleet.observed(&claims[0]), Some(2));
    assert_says(
        lab.revroll(&["status"]).success().stdout,
        "shop-r3 was called off",
    );
    browser.evaluate("location.hash = '#/run/shop-r2'");
    await_text(&lab, &mut browser, "#title", "shop-r2");
    lab.revroll(&["release", "frozen", "-n", "shop"]).success();
    steer(&lab, &mut browser, "retry", "name: shop-r2-retry");
    await_text(&lab, &mut browser, "#title", "shop-r2-retry");
    steer(&lab, &mut browser, "abort", "for good");
    await_text(&lab, &mut browser, "#title", "Aborted");
    assert_eq!(browser.errors, Vec::<Value>::new());

    drop(console);
    await_text(&lab, &mut browser, "#offline", "may be out of date");
    ten_thousand_claims_come_from_the_archive(&lab, &mut browser);
}

fn a_viewer_sees_the_refusal(lab: &Lab, browser: &mut Browser) {
    let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]);
    lab.apply_object(&json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "reader"}, "rules": rules}));
    lab.kubectl(&[
        "create",
        "clusterrolebinding",
        "reader",
        "--clusterrole=reader",
        "--user=reader",
    ])
    .success();
    let (_console, address) = start_console(lab, "reader-console", &["--as", "reader"]);
    browser.go_to(&address);
    await_text(lab, browser, "#sections", "revroll approve");
    browser.click(".banner a");
    steer(lab, browser, "approve", "Cohort remaining moves 2 claims");
    await_text(lab, browser, "#refusal", "User \"reader\" cannot create");
    assert!(
        lab.list("revroll.dev/v1alpha1", "RolloutApproval", "")
            .is_empty()
    );
    browser.go_to("about:blank");
    browser.errors.clear();
}

fn only_its_own_page_is_served(lab: &Lab, console: &Process) {
    let [spent, fresh] = addresses(console).try_into().unwrap();
    let (origin, token) = fresh.split_once("/#token=").unwrap();
    let ask = |path: &str, headers: &[&str], body: Option<Value>| {
        let mut curl = lab.command(revroll_lab::tools::install("curl").unwrap().join("curl"));
        curl.args([
            "-sS",
            "-w",
            " %{http_code}",
            "-H",
            "Content-Type: application/json",
            &format!("{origin}{path}"),
        ]);
        curl.args(headers.iter().flat_map(|header| ["-H", header]))
            .args(
                body.iter()
                    .flat_map(|body| ["-d".to_owned(), body.to_string()]),
            );
        let printed = Output::of(&mut curl).success().stdout;
        let (body, code) = printed.rsplit_once(' ').unwrap();
        (
            code.parse::<u16>().unwrap(),
            serde_json::from_str::<Value>(body).unwrap_or_default(),
        )
    };
    let own = format!("Origin: {origin}");
    assert_eq!(ask("/api/platform", &[], None).0, 401);
    assert_eq!(
        ask("/session", &[&own], Some(json!(spent.rsplit('=').next()))).0,
        401
    );
    assert_eq!(
        ask(
            "/session",
            &["Origin: http://other.example.org"],
            Some(json!(token))
        )
        .0,
        403
    );
    let session = format!(
        "Authorization: Bearer {}",
        ask("/session", &[&own], Some(json!(token)))
            .1
            .as_str()
            .unwrap()
    );
    assert_eq!(
        ask(
            "/api/platform",
            &[&session, "Host: other.example.org"],
            None
        )
        .0,
        403
    );
    assert_eq!(ask("/api/runs/--help", &[&session], None).0, 400);
    let mut offer = ask("/api/runs/shop-r2", &[&session], None).1["offers"][0].take();
    assert_eq!(
        ask(
            "/api/act",
            &[&session],
            Some(json!({"offer": offer, "preview": false}))
        )
        .0,
        403
    );
    offer["batch"][1] = "sha256:another-plan".into();
    assert_eq!(
        ask(
            "/api/act",
            &[&session, &own],
            Some(json!({"offer": offer, "preview": false}))
        )
        .0,
        409
    );
}

/// A verified claim's promotion, multiplied, with one that differs.
fn ten_thousand_claims_come_from_the_archive(lab: &Lab, browser: &mut Browser) {
    let verified = lab
        .promotions("shop-r2")
        .into_iter()
        .find(|promotion| promotion["status"]["phase"] == "Verified")
        .unwrap();
    let copy = |index: usize| {
        let mut promotion = verified.clone();
        promotion["metadata"] = json!({"name": "p"});
        promotion["spec"]["claim"]["name"] = format!("claim-{index:05}").into();
        if index == 7777 {
            promotion["status"]["plan"]["changes"][0]["to"] = 35.into();
        }
        promotion
    };
    let mut run = lab.get(&Ref::revroll("RevisionRollout", "shop-r2"));
    run["metadata"]["name"] = "large".into();
    let record = json!({"format": 1, "run": run, "promotions": Value::from_iter((0..10_000).map(copy)), "approvals": [], "revisions": {}});
    let file = lab.write("archive/large/1.json.gz", "");
    let mut packed = flate2::write::GzEncoder::new(
        std::fs::File::create(&file).unwrap(),
        flate2::Compression::none(),
    );
    packed.write_all(record.to_string().as_bytes()).unwrap();
    packed.finish().unwrap();
    let (_console, address) = start_console(
        lab,
        "archive-console",
        &[
            "--archive",
            &format!("file://{}", file.trim_end_matches("/large/1.json.gz")),
        ],
    );
    browser.go_to(&address);
    await_text(lab, browser, "#sections", "Only in the archive");
    browser.click("#sections section:last-child a");
    await_text(lab, browser, "#changes > div:first-child", "odd one out");
    assert_says(browser.text("#changes > div:first-child"), "claim-07777");
    assert_eq!(
        [
            browser.count("#grid i"),
            browser.count("#changes > div"),
            browser.count("#offers [id^=offer]")
        ],
        [10_000, 2, 0]
    );
}
