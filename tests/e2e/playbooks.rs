//! Every command of every playbook, run in the situation that it is for.

use std::{collections::BTreeMap, fs, path::PathBuf};

use crate::{
    install::{
        await_guards, claims_with_a_conflict, installed, single_cluster_files, start_as_installed,
        story,
    },
    support::*,
};

/// Stops at the first failure. Exit status 3 is revroll's "no", which the situation may call for.
const PRELUDE: &str = "set -uo pipefail; trap 'status=$?; [ $status = 3 ] || exit $status' ERR\n";

struct Reader<'a> {
    lab: &'a Lab,
    folder: PathBuf,
    variables: BTreeMap<&'static str, String>,
    /// The shell blocks by `playbook#heading`, and whether each has been run.
    blocks: BTreeMap<String, (String, bool)>,
    faults: Vec<String>,
}

impl<'a> Reader<'a> {
    fn new(lab: &'a Lab) -> Self {
        let mut blocks = BTreeMap::new();
        for path in single_cluster_files("playbooks") {
            for section in fs::read_to_string(&path).unwrap().split("\n## ") {
                let script: String = section
                    .split("```sh\n")
                    .skip(1)
                    .filter_map(|rest| rest.split("```").next())
                    .collect();
                let place = format!(
                    "{}#{}",
                    path.file_stem().unwrap().display(),
                    section.lines().next().unwrap()
                );
                blocks.extend((!script.is_empty()).then_some((place, (script, false))));
            }
        }
        let folder = PathBuf::from(lab.write("rollout.yaml", "")).with_file_name("");
        Self {
            lab,
            folder,
            variables: BTreeMap::new(),
            blocks,
            faults: Vec::new(),
        }
    }

    fn set(&mut self, name: &'static str, value: &str) {
        self.variables.insert(name, value.to_owned());
    }

    fn facing(&mut self, fleet: &Fleet, claim: &str) {
        self.set("COMPOSITION", &fleet.composition);
        self.set("KIND", &format!("databases.{}", fleet.group));
        self.set("NAMESPACE", &fleet.composition);
        self.set("CLAIM", claim);
    }

    /// Runs one block, which must print `expected`.
    fn follow(&mut self, place: &str, expected: &str) {
        let (script, done) = self
            .blocks
            .get_mut(place)
            .unwrap_or_else(|| panic!("no commands under {place}"));
        let mut bash = self.lab.shell(&format!("{PRELUDE}{script}true"));
        bash.current_dir(&self.folder).envs(&self.variables);
        let output = Output::of(&mut bash);
        let printed = format!("{}{}", output.stdout, output.stderr);
        println!("{place}:\n{printed}");
        if output.code != 0 || !printed.contains(expected) {
            self.faults.push(format!(
                "{place} exited with {}, and should print {expected:?}",
                output.code
            ));
        }
        *done = true;
    }

    /// Starts the story with no approval or restore, and waits for it to halt.
    fn halt(&mut self, name: &str, fleet: &Fleet, revision: &Revision) {
        self.lab.create(&quick(name, fleet, revision));
        self.lab.wait_for_phase(name, "Halted");
        self.set("RUN", name);
    }

    /// Writes the two files of a release, with `more` in the run's spec.
    fn prepare_release(&mut self, name: &str, fleet: &Fleet, change: Change, mut more: Value) {
        let mut composition = fleet.composition_for(&change.template());
        composition["metadata"]["labels"] = json!({"revroll.dev/release": name});
        more["composition"] = json!(fleet.composition);
        more["target"] = json!({"matchLabels": composition["metadata"]["labels"]});
        let run = json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "RevisionRollout", "metadata": {"name": name}, "spec": more});
        self.lab.write("composition.yaml", composition.to_string());
        self.lab.write("rollout.yaml", run.to_string());
    }
}

fn quick(name: &str, fleet: &Fleet, revision: &Revision) -> Value {
    let mut run = story(name, fleet, revision);
    run["spec"]["cohorts"][1]["approval"] = "None".into();
    run["spec"]["gates"].as_array_mut().unwrap().truncate(1);
    run
}

#[test]
fn every_playbook_works_from_adoption_to_recovery() {
    let lab = installed(&json!({}));
    let _controller = start_as_installed(&lab, &[]);
    let mut reader = Reader::new(&lab);
    claims_escape(&mut reader);

    let fleet = lab.fleet_with(
        "adopted",
        FleetOptions {
            automatic: true,
            ..FleetOptions::default()
        },
    );
    let mut claims = claims_with_a_conflict(2);
    claims.push(Claim::new("frozen").annotation("revroll.dev/hold", "audit"));
    let claims = fleet.populate(claims);
    reader.facing(&fleet, "db-0");
    adopt_and_release(&mut reader, &fleet);
    assert!(claims.iter().all(|claim| fleet.observed(claim) == Some(2)));
    recover(&mut reader, &fleet, &claims[0]);
    check_on_the_controller(&mut reader);

    // That one takes several clusters, so the fleet test follows it.
    reader
        .blocks
        .retain(|place, _| !place.starts_with("fleet-halted#"));
    let unread: Vec<&String> = reader
        .blocks
        .iter()
        .filter(|(_, (_, done))| !done)
        .map(|(place, _)| place)
        .collect();
    assert!(
        unread.is_empty() && reader.faults.is_empty(),
        "{:#?}\nnever run: {unread:?}",
        reader.faults
    );
}

fn claims_escape(reader: &mut Reader) {
    let fleet = reader.lab.fleet_with(
        "loose",
        FleetOptions {
            automatic: true,
            ..FleetOptions::default()
        },
    );
    let claims = fleet.populate(Claim::sample(1));
    reader.facing(&fleet, "db-0");

    let revision = fleet.publish(Change::Good);
    fleet.wait_observed(&claims[0], revision.number);
    reader.halt("loose-r2", &fleet, &revision);
    reader.follow("claims-escaped#Look", "playbooks/claims-escaped.md");
    reader.follow("claims-escaped#Stop more from following", "condition met");
    reader.follow("claims-escaped#Adopt", "Completed");
}

fn adopt_and_release(reader: &mut Reader, fleet: &Fleet) {
    let lab = reader.lab;
    reader.follow("adopting-a-fleet#Look", "Automatic");
    reader.follow("adopting-a-fleet#Draft", "");
    reader.follow("adopting-a-fleet#Pin", "Manual");
    await_guards(lab, "adopted");
    reader.follow("claims-unpinned#Look", "adopted");
    reader.follow("claims-unpinned#Pin by hand", "");
    reader.follow("pinned-claims-changed#Look", "function-lab");

    let rules = story("unused", fleet, &fleet.revisions()[0])["spec"].clone();
    let template = json!({"cohorts": rules["cohorts"], "conflicts": rules["conflicts"], "gates": [rules["gates"][0]]});
    lab.patch(
        &Ref::revroll("RolloutPolicy", "adopted"),
        json!({"spec": {"template": template}}),
    );
    reader.prepare_release("backups", fleet, Change::Good, json!({}));
    reader.set("RUN", "backups");
    reader.follow("releasing-a-revision#Plan", "backupRetentionDays");
    reader.follow("releasing-a-revision#Start", "backups");
    reader.follow("claim-availability#Look", "instance.db.lab.example.org/");
    reader.follow("claim-availability#Stop the run", "");
    reader.follow("rollout-waiting#Pause", "");
    reader.follow("claim-availability#Continue", "");
    crate::install::await_approval(lab, "backups");
    reader.follow("rollout-waiting#Look", "Approval");
    reader.follow("releasing-a-revision#Approve", "remaining");
    reader.follow("releasing-a-revision#Finish", "OwnerHold");

    reader.follow("unsupported-revisions#Look", "Conflict");
    reader.follow("clearing-holdouts#Look", "revroll accept");
    reader.set("CLAIM", "ledger");
    reader.follow("clearing-holdouts#Accept a conflict", "accepts");
    reader.set("CLAIM", "frozen");
    reader.follow("clearing-holdouts#Lift a hold", "is not on hold");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let waiting = || {
                lab.kubectl(&[
                    "get",
                    "rr",
                    "-o",
                    "jsonpath={.items[?(@.status.waitingFor.reason=='Approval')].metadata.name}",
                ])
                .stdout
            };
            lab.wait_until("the follow-up to need approval", || !waiting().is_empty());
            lab.revroll(&["approve", &waiting()]).success();
        });
        reader.follow("clearing-holdouts#Collect them", "Completed");
    });
}

fn recover(reader: &mut Reader, fleet: &Fleet, canary: &Ref) {
    let lab = reader.lab;
    let broken = fleet.publish(Change::BrokenNetwork);
    reader.halt("broken", fleet, &broken);
    reader.follow("rollout-halted#Look", "playbooks/rollout-halted.md");
    reader.follow("promotion-failures#Look", "app-login");
    reader.follow("roll-back-or-fix-forward#Look", "db-0\tFailed\tSafe");
    reader.follow("roll-back-or-fix-forward#Roll back", "Completed");
    assert_eq!(fleet.orders(canary).unwrap(), 25);

    reader.halt("again", fleet, &broken);
    reader.follow("rollout-halted#Retry", "Halted");
    let retried =
        lab.get(&Ref::revroll("RevisionRollout", "again"))["status"]["supersededBy"].clone();
    reader.prepare_release(
        "fix",
        fleet,
        Change::Good,
        json!({"supersedes": retried, "cohorts": [{"name": "all", "maxInFlight": 4}]}),
    );
    reader.follow("roll-back-or-fix-forward#Fix forward", "Completed");
    assert_eq!(fleet.orders(canary).unwrap(), 25);

    lab.write(
        "rollout.yaml",
        quick("rehearsal", fleet, fleet.revisions().last().unwrap()).to_string(),
    );
    reader.follow("game-day#Drill", "kind: Composition");
    reader.halt("dropped", fleet, &fleet.publish(Change::DroppedInstance));
    reader.follow("rollout-halted#Give up", "");
    lab.wait_for(
        &Ref::revroll("RevisionRollout", "dropped"),
        "the abort",
        |run| run["status"]["phase"] == "Aborted",
    );
}

fn check_on_the_controller(reader: &mut Reader) {
    reader.follow("scratch-leftovers#Look", "");
    reader.follow("composite-left-paused#Look", "");
    reader.follow("reconcile-errors#Look", "yes");
    reader.follow("deliveries-failing#Look", "4318");
    reader.follow("controller-down#Look", "deployment.apps/revroll");
    reader.follow("controller-down#Restart", "restarted");
}
