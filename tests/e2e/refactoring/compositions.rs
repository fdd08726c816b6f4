//! `target.composition`.

use super::*;
use crate::pair::*;

#[test]
fn claims_go_to_another_composition_and_back_unless_their_owners_say_otherwise() {
    let lab = Lab::shared();
    let fleet = lab.fleet("cross");
    let selecting = Claim::new("selecting")
        .with(fleet.machinery(json!({"compositionSelector": {"matchLabels": {"size": "small"}}})));
    let all = fleet.populate(
        Claim::sample(2)
            .into_iter()
            .chain([Claim::new("git"), selecting]),
    );
    declare(
        lab,
        &fleet,
        &all[2],
        json!({"compositionRef": {"name": "cross"}}),
    );
    let (uids, home) = (instances(&fleet, &all), place(&fleet, &all[0]));
    let (name, target) = large(&fleet, Change::Good);
    let native =
        fleet
            .populate([Claim::new("native")
                .with(fleet.machinery(json!({"compositionRef": {"name": name}})))]);
    let there = [name.clone(), target.name.clone()];

    let aim = json!({"composition": name, "revision": 1});
    let foreign = lab.fleet("cross-foreign");
    let other_kind = plan(
        &fleet,
        json!({"composition": foreign.composition, "revision": 1}),
        json!({}),
    );
    assert_says(other_kind.stderr, "a claim cannot change its kind");

    let login = json!([{"name": "login", "connectivity": {"postgres": {}}}]);
    let run = Run::start(
        &fleet,
        "large",
        &target,
        json!({"target": aim, "gates": login, "suspend": true}),
    );
    run.waiting_for("Resume");

    let rival = Run::start(
        &fleet,
        "rival",
        &target,
        json!({"composition": name, "cohorts": null}),
    );
    assert_says(
        &rival.waiting_for("Lock")["waitingFor"]["message"],
        "cross-large holds the lock",
    );
    rival.command("abort", &[]).success();
    run.command("resume", &[]).success();
    run.verifies(2);
    assert_says(
        run.command("status", &[]).stdout,
        "cross to cross-large, revision 1",
    );
    assert_eq!(
        all.iter()
            .map(|claim| place(&fleet, claim))
            .collect::<Vec<_>>(),
        [there.clone(), there.clone(), home.clone(), home.clone()]
    );
    assert_says(
        &run.promotion(&all[2])["message"],
        "flux declares its Composition",
    );
    assert_says(
        &run.promotion(&all[3])["message"],
        "selects Compositions by size=small",
    );
    assert_eq!(run.promotion(&native[0]), Value::Null);

    let patch = parse_yaml(&run.command("holdouts", &["-o", "patch"]).success().stdout)
        .unwrap()
        .remove(0);
    assert_eq!(patch["spec"], json!({"compositionRef": {"name": name}}));
    declare(lab, &fleet, &all[2], patch["spec"].clone());
    lab.wait_until("its ref to reach its composite", || {
        place(&fleet, &all[2])[0] == name
    });
    Run::named(&run.command("retry", &[]).success().stdout).verifies(3);
    assert_eq!(place(&fleet, &all[2]), there);

    let bare = plan(&fleet, json!({"before": run.name}), json!({}));
    assert_says(bare.stderr, "moved claims to the Composition cross-large");
    Run::named(&run.command("rollback", &[]).success().stdout).verifies(2);
    assert_eq!(
        [place(&fleet, &all[0]), place(&fleet, &all[1])],
        [home.clone(), home]
    );
    assert_kept(&fleet, &all, &uids, "instance");
}

#[test]
fn an_enforced_composition_blocks_the_plan() {
    let lab = Lab::shared();
    let fleet = lab.fleet("enforced");
    let claims = fleet.populate(Claim::sample(1));
    let (name, _) = large(&fleet, Change::Good);
    lab.patch(
        &fleet.xrd(),
        json!({"spec": {"enforcedCompositionRef": {"name": "enforced"}}}),
    );
    let refused = plan(
        &fleet,
        json!({"composition": name, "revision": 1}),
        json!({}),
    );
    assert_eq!(refused.code, 3);
    assert_says(refused.stdout, "its XRD enforces the Composition enforced");
    assert_eq!(place(&fleet, &claims[0])[0], "enforced");
}
