//! RolloutPolicy with the admission guards, in a lab of its own since the guards act on a whole cluster.

use crate::support::*;

struct Guarded {
    lab: Lab,
    controller: Option<Controller>,
}

impl Guarded {
    fn start() -> Self {
        let lab = Lab::start(Options::default());
        crate::install::install_guards(&lab);
        Self {
            controller: Some(lab.start_controller(&[], &[])),
            lab,
        }
    }
}

fn apply_policy(lab: &Lab, fleet: &Fleet, spec: &str) -> Ref {
    let name = &fleet.composition;
    let text = format!(
        "apiVersion: revroll.dev/v1alpha1\nkind: RolloutPolicy\nmetadata: {{name: {name}}}\nspec: {spec}"
    );
    let policy = Ref::of(&lab.apply(&text)[0]);
    lab.wait_for(&policy, "to be Ready", |policy| {
        condition(policy, "Ready")["status"] == "True"
            && policy["status"]["observedGeneration"] == policy["metadata"]["generation"]
    });
    policy
}

/// What the API server says to a dry run of publishing a revision.
fn try_publishing(lab: &Lab, fleet: &Fleet) -> Output {
    lab.kubectl(&[
        "label",
        "composition",
        &fleet.composition,
        "release=next",
        "--dry-run=server",
    ])
}

fn wait_for_guards(lab: &Lab) {
    lab.wait_until("doctor to find the guards in force", || {
        lab.revroll(&["doctor"])
            .stdout
            .lines()
            .filter(|line| line.starts_with("ok") && line.contains("refused"))
            .count()
            == 3
    });
}

fn wait_held_back(lab: &Lab, fleet: &Fleet, claim: &Ref) {
    lab.wait_until("admission to hold the composite back", || {
        let is_bound =
            fleet.layout != Layout::Claim || lab.get(claim)["spec"]["resourceRef"].is_object();
        is_bound
            && condition(&fleet.composite(claim), "Synced")["message"]
                .to_string()
                .contains("revroll-proven-only")
    });
}

const TEMPLATE: &str = "{
    cohorts: [{name: canary, selector: {matchLabels: {env: sandbox}}, size: 1}, {name: rest, maxInFlight: 100%}],
    gates: [{name: login, connectivity: {postgres: {query: select count(*) from orders}}}],
    probes: {runIn: Controller}, errorGrace: 2s}";

#[test]
fn on_day_one_a_bad_revision_reaches_only_the_canary() {
    let Guarded {
        lab,
        controller: _controller,
    } = &Guarded::start();
    let fleet = lab.fleet_with(
        "day-one",
        FleetOptions {
            automatic: true,
            ..FleetOptions::default()
        },
    );
    let claims = fleet.populate(Claim::sample(34));

    let policy = apply_policy(lab, &fleet, "{pin: false}");
    assert_eq!(lab.get(&policy)["status"]["unpinned"], 34);
    lab.wait_until("the guard to refuse", || {
        try_publishing(lab, &fleet)
            .stderr
            .contains("34 of its claims would jump")
    });
    apply_policy(lab, &fleet, "{pin: false, guard: Warn}");
    lab.wait_until("the guard to warn", || {
        let output = try_publishing(lab, &fleet);
        output.code == 0 && output.stderr.contains("Warning")
    });

    apply_policy(
        lab,
        &fleet,
        &format!("{{pin: true, guard: Deny, start: OnPublish, template: {TEMPLATE}}}"),
    );
    wait_for_guards(lab);
    lab.wait_until("the guard to open", || {
        try_publishing(lab, &fleet).code == 0
    });
    fleet.publish(Change::BrokenNetwork);
    let newcomer = fleet.create(Claim::new("newcomer"));
    lab.wait_until("the policy to start a run", || {
        lab.find(&Ref::revroll("RevisionRollout", "day-one-r2"))
            .is_some()
    });
    let halted = lab.wait_for_phase("day-one-r2", "Halted");
    assert_eq!(halted["status"]["halt"]["claim"], "day-one/db-0");

    lab.patch(
        &claims[1],
        json!({"spec": {"compositionUpdatePolicy": "Automatic"}}),
    );
    lab.wait_for(&claims[1], "to be pinned again", |claim| {
        claim["spec"]["compositionUpdatePolicy"] == "Manual"
    });
    fleet.wait_ready(&newcomer);
    for claim in claims[1..].iter().chain([&newcomer]) {
        assert!(
            fleet.history(claim).iter().all(|revision| *revision == 1),
            "{claim:?}: {:?}",
            fleet.history(claim)
        );
        assert_eq!(fleet.desired(claim), Some(1));
    }
    assert_eq!(
        lab.get(&policy)["status"]["proven"],
        fleet.revisions()[0].name
    );
}

#[test]
fn guards_hold_without_the_controller_and_the_policy_carries_on_with_it() {
    let mut guarded = Guarded::start();
    let lab = &guarded.lab;
    let layout = if lab.options().crossplane == Version::V2 {
        Layout::Namespaced
    } else {
        Layout::LegacyComposite
    };
    let fleets = [("claimed", Layout::Claim), ("direct", layout)].map(|(name, layout)| {
        lab.fleet_with(
            name,
            FleetOptions {
                layout,
                automatic: true,
                ..FleetOptions::default()
            },
        )
    });
    let firsts = fleets
        .each_ref()
        .map(|fleet| fleet.populate(Claim::sample(1)).remove(0));
    let policies = fleets
        .each_ref()
        .map(|fleet| apply_policy(lab, fleet, "{supported: {last: 1}}"));
    wait_for_guards(lab);
    assert!(
        lab.revroll(&["unpin", "claimed"])
            .stderr
            .contains("would pin them again")
    );

    guarded.controller.take().unwrap().terminate();
    let mut waiting: Vec<(&Fleet, Ref)> = Vec::new();
    for (fleet, first) in fleets.iter().zip(&firsts) {
        fleet.publish(Change::Good);
        lab.patch(
            first,
            fleet.machinery(json!({"compositionUpdatePolicy": "Automatic"})),
        );
        waiting.extend([
            (fleet, first.clone()),
            (fleet, fleet.create(Claim::new("newcomer"))),
        ]);
    }
    waiting
        .iter()
        .for_each(|(fleet, claim)| wait_held_back(lab, fleet, claim));
    let [claimed, _] = &fleets;
    let chosen = json!({"compositionUpdatePolicy": "Manual", "compositionRevisionRef": {"name": claimed.revisions()[1].name}});
    let bold = claimed.create(Claim::new("bold").with(claimed.machinery(chosen)));

    let _controller = lab.start_controller(&[], &[]);
    for (fleet, claim) in &waiting {
        fleet.wait_observed(claim, 1);
        fleet.wait_ready(claim);
        assert!(!fleet.history(claim).contains(&2), "{claim:?}");
    }
    claimed.wait_observed(&bold, 2);
    claimed.wait_ready(&bold);

    lab.patch(
        &firsts[0],
        json!({"metadata": {"annotations": {"revroll.dev/hold": "audit"}}}),
    );
    let template = "{cohorts: [{name: all, maxInFlight: 3, approval: Required}]}";
    apply_policy(
        lab,
        claimed,
        &format!("{{start: OnPublish, supported: {{last: 1}}, template: {template}}}"),
    );
    let approve = |run: &str| {
        lab.wait_until("an approval to be taken", || {
            lab.revroll(&["approve", run]).code == 0
        })
    };
    approve("claimed-r2");
    lab.wait_for(&policies[0], "revision 2 to be proven", |policy| {
        policy["status"]["proven"] == claimed.revisions()[1].name
    });
    let listed = lab
        .revroll(&["inventory", "claimed", "-l", "env=sandbox", "-o", "json"])
        .json();
    assert_eq!(listed["claims"][0]["supported"], false);
    lab.patch(
        &firsts[0],
        json!({"metadata": {"annotations": {"revroll.dev/hold": null}}}),
    );
    approve("claimed-r2-holdouts");
    lab.wait_for_phase("claimed-r2-holdouts", "Completed");
    assert_eq!(claimed.observed(&firsts[0]), Some(2));

    let back = lab
        .revroll(&[
            "rollback",
            "claimed-r2",
            "--allow-unsafe",
            "claimed/newcomer",
        ])
        .success()
        .stdout;
    lab.wait_for_phase(back.trim(), "Completed");
    lab.wait_for(&policies[0], "revision 1 to be proven again", |policy| {
        policy["status"]["proven"] == claimed.revisions()[0].name
    });
}
