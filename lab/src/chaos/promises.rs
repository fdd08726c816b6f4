//! Checks revroll's promises against every write that the API server reported, in the order of their resource versions.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::{
    kubernetes::{
        controller::{Controller, RESYNC, Reconciler},
        object::{Ref, is_deleting, items, name, text},
    },
    sync::lock,
};

/// Keeps each version of each object that its loop watches.
#[derive(Default)]
pub struct Recorder(Mutex<BTreeMap<u64, Value>>);

impl Recorder {
    /// All kinds share one etcd, so their resource versions are on one scale.
    pub fn history(&self) -> Vec<Value> {
        lock(&self.0).values().cloned().collect()
    }
}

#[tonic::async_trait]
impl Reconciler for Recorder {
    fn affected(&self, _: &Controller, changed: &Value) -> Vec<Ref> {
        lock(&self.0).insert(
            text(&changed["metadata"]["resourceVersion"])
                .parse()
                .unwrap_or_default(),
            changed.clone(),
        );
        Vec::new()
    }

    async fn reconcile(&self, _: &Arc<Controller>, _: Value) -> Result<Duration> {
        Ok(RESYNC)
    }
}

/// One run, replayed.
#[derive(Default)]
pub struct Replay {
    run: Value,
    /// These two by the claim's name.
    promotions: BTreeMap<String, Value>,
    owners_fields: BTreeMap<String, Value>,
    /// The slots that were taken when the run halted.
    last_slots: Option<Vec<Value>>,
    pub moved: BTreeSet<String>,
    pub most_in_flight: usize,
}

impl Replay {
    /// `claims` are those from before the run, and `target` the name of its revision. `edits` are the parameters that
    /// their owners have set since.
    pub fn check(
        history: &[Value],
        run: &str,
        claims: &[Ref],
        target: &str,
        edits: &[Value],
    ) -> Result<Self> {
        let mut replay = Self::default();
        for object in history {
            match text(&object["kind"]) {
                "RevisionRollout" if name(object) == run => replay.see_run(object),
                "ClaimPromotion" if object["spec"]["rollout"]["name"] == run => {
                    replay.promotions.insert(
                        text(&object["spec"]["claim"]["name"]).into(),
                        object.clone(),
                    );
                }
                _ if claims.contains(&Ref::of(object)) => {
                    replay.see_claim(object, target, edits)?
                }
                _ => {}
            }
        }
        Ok(replay)
    }

    fn see_run(&mut self, run: &Value) {
        if run["status"]["phase"] == "Halted" && self.last_slots.is_none() {
            self.last_slots = Some(items(&self.run["status"]["slots"]).to_vec());
        }
        self.run = run.clone();
    }

    fn see_claim(&mut self, claim: &Value, target: &str, edits: &[Value]) -> Result<()> {
        let fields = json!([
            claim["metadata"]["labels"],
            claim["spec"]["parameters"],
            claim["spec"]["writeConnectionSecretToRef"]
        ]);
        let first = self
            .owners_fields
            .entry(name(claim).into())
            .or_insert_with(|| fields.clone());
        if edits.contains(&fields[1]) {
            first[1] = fields[1].clone();
        }
        ensure!(
            *first == fields,
            "the owner's fields of {} went from {first} to {fields}",
            name(claim)
        );
        let on_target =
            claim["spec"]["compositionRevisionRef"]["name"] == target && !is_deleting(claim);
        if on_target && self.moved.insert(name(claim).into()) {
            self.see_move(name(claim))
        } else {
            Ok(())
        }
    }

    fn see_move(&mut self, claim: &str) -> Result<()> {
        let promotion = self.promotions.get(claim).unwrap_or(&Value::Null);
        let stored =
            promotion["status"]["phase"] == "Moving" && promotion["status"]["previous"].is_object();
        ensure!(
            stored,
            "{claim} moved while its promotion had {}",
            promotion["status"]
        );
        let admitted = self
            .last_slots
            .as_ref()
            .is_none_or(|slots| slots.contains(&json!(name(promotion))));
        ensure!(admitted, "{claim} was started after the halt");

        let undecided = |claim: &&String| {
            self.promotions
                .get(*claim)
                .is_none_or(|it| ["Moving", "Verifying"].contains(&text(&it["status"]["phase"])))
        };
        let in_flight = self.moved.iter().filter(undecided).count();
        self.most_in_flight = self.most_in_flight.max(in_flight);
        let cohort = items(&self.run["spec"]["cohorts"])
            .iter()
            .find(|it| it["name"] == promotion["spec"]["cohort"]);
        let limit = cohort
            .and_then(|cohort| cohort["maxInFlight"].as_u64())
            .unwrap_or(1);
        ensure!(
            in_flight as u64 <= limit,
            "{in_flight} claims were in flight when {claim} moved; the limit is {limit}"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(phase: &str) -> Value {
        json!({"kind": "RevisionRollout", "metadata": {"name": "run"}, "status": {"phase": phase}})
    }

    fn promotion(claim: &str, phase: &str) -> Value {
        json!({
            "kind": "ClaimPromotion", "spec": {"rollout": {"name": "run"}, "claim": {"name": claim}},
            "status": {"phase": phase, "previous": {}},
        })
    }

    fn moved(claim: &str) -> Value {
        json!({"apiVersion": "db/v1", "metadata": {"name": claim}, "spec": {"compositionRevisionRef": {"name": "new"}}})
    }

    fn broken_promise(history: &[Value]) -> String {
        let claims: Vec<Ref> = history
            .iter()
            .filter(|it| it["apiVersion"] == "db/v1")
            .map(Ref::of)
            .collect();
        Replay::check(history, "run", &claims, "new", &[])
            .err()
            .map(|error| error.to_string())
            .unwrap_or_default()
    }

    #[test]
    fn one_claim_after_another_keeps_every_promise() {
        let history = [
            promotion("a", "Moving"),
            moved("a"),
            promotion("a", "Verified"),
            promotion("b", "Moving"),
            moved("b"),
        ];
        assert_eq!(broken_promise(&history), "");
    }

    #[test]
    fn each_broken_promise_is_caught() {
        let (a, b) = (promotion("a", "Moving"), promotion("b", "Moving"));
        assert!(
            broken_promise(&[a.clone(), moved("a"), b, moved("b")])
                .contains("2 claims were in flight")
        );
        assert!(
            broken_promise(&[promotion("a", "Planned"), moved("a")])
                .contains("moved while its promotion")
        );
        assert!(broken_promise(&[run("Halted"), a.clone(), moved("a")]).contains("after the halt"));
        let mut relabelled = moved("a");
        relabelled["metadata"]["labels"] = json!({"env": "prod"});
        assert!(broken_promise(&[a, moved("a"), relabelled]).contains("owner's fields"));
    }
}
