//! Waiting on conditions. A timeout shows what the cluster looked like.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::Lab;
use crate::{
    kubernetes::object::{Ref, name, remove, text},
    wait,
};

const FINAL_PHASES: [&str; 3] = ["Completed", "Halted", "Aborted"];

impl Lab {
    /// Repeats `attempt` until it succeeds.
    #[track_caller]
    pub fn eventually<T>(&self, what: &str, attempt: impl FnMut() -> Result<T>) -> T {
        match wait::retry(what, attempt) {
            Ok(value) => value,
            Err(error) => panic!("{error:#}\n{}", self.diagnosis()),
        }
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, mut holds: impl FnMut() -> bool) {
        self.eventually(what, || {
            if holds() {
                Ok(())
            } else {
                Err(anyhow::anyhow!("it never held"))
            }
        });
    }

    /// Waits until the object exists and satisfies `holds`, and returns it.
    #[track_caller]
    pub fn wait_for(&self, of: &Ref, what: &str, mut holds: impl FnMut(&Value) -> bool) -> Value {
        self.eventually(&format!("{of}: {what}"), || {
            let object = self.try_get(of)?;
            ensure!(holds(&object), "it is {}", readable(object));
            Ok(object)
        })
    }

    #[track_caller]
    pub fn wait_gone(&self, of: &Ref) {
        self.eventually(&format!("{of} to go"), || {
            match self.block_on(self.0.api.find(of))? {
                Some(object) => Err(anyhow::anyhow!("it is {}", readable(object))),
                None => Ok(()),
            }
        });
    }

    /// Waits for a RevisionRollout's phase. It fails at once if the run ends otherwise, though a halted run may yet be aborted.
    #[track_caller]
    pub fn wait_for_phase(&self, run: &str, phase: &str) -> Value {
        let settles = |now: &str| {
            now == phase || FINAL_PHASES.contains(&now) && (now, phase) != ("Halted", "Aborted")
        };
        let run = self.wait_for(&Ref::revroll("RevisionRollout", run), phase, |run| {
            settles(text(&run["status"]["phase"]))
        });
        assert!(
            run["status"]["phase"] == phase,
            "expected {phase}, but {} has {:#}\n{}",
            name(&run),
            run["status"],
            self.diagnosis()
        );
        run
    }

    /// The runs, the promotions that are under way or failed, and the ends of the busiest logs.
    pub fn diagnosis(&self) -> String {
        let list = |kind: &str| {
            self.try_list("revroll.dev/v1alpha1", kind, "")
                .unwrap_or_default()
        };
        let (runs, promotions) = (list("RevisionRollout"), list("ClaimPromotion"));
        let notable = |object: &&Value| {
            !["Completed", "Aborted", "Verified", "Planned"]
                .contains(&text(&object["status"]["phase"]))
        };
        let current = |promotion: &&Value| {
            runs.iter()
                .any(|run| promotion["spec"]["rollout"]["name"] == name(run))
        };
        let objects = runs
            .iter()
            .filter(notable)
            .take(10)
            .chain(promotions.iter().filter(current).filter(notable).take(10));
        let lines: String = objects
            .map(|object| {
                format!(
                    "{}: {:.1500}\n",
                    Ref::of(object),
                    object["status"].to_string()
                )
            })
            .collect();
        lines + &self.0.host.log_tails()
    }
}

fn readable(mut object: Value) -> String {
    remove(&mut object["metadata"], "managedFields");
    format!("{object:#}")
}
