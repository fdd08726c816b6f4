//! Tells the reference story as it happens, and checks each ending against what the lab itself can see.

use std::{collections::BTreeMap, io::IsTerminal, process::Stdio, time::Instant};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{Story, pooler::Poolers};
use crate::{Change, Lab, Options, Ref, kubernetes::object::name};

pub fn demo(options: Options, keeps_console: bool) -> Result<()> {
    let started = Instant::now();
    heading("Starting Kubernetes, PostgreSQL and Crossplane on this machine");
    let lab = Lab::try_start(options)?;
    println!("This demo uses {}.", lab.crossplane());

    heading("Creating 34 PostgreSQL claims on revision 8");
    let demo = Demo {
        story: Story::stage(&lab),
        lab,
    };
    demo.lab.controller();
    println!("Each has a real database with 25 orders, and an application that keeps logging in.");
    demo.good_revision()?;
    demo.bad_revision()?;
    demo.broken_workload()?;
    heading(&format!(
        "Done in {} s, on {}",
        started.elapsed().as_secs(),
        demo.lab.crossplane()
    ));
    println!("To try the same fleet by hand: cargo lab up");
    if keeps_console {
        heading("The console, until Ctrl-C");
        ensure!(
            demo.lab.revroll_command().arg("ui").status()?.success(),
            "the console ended with an error"
        );
    }
    Ok(())
}

fn heading(text: &str) {
    let styled = std::io::stdout().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    if styled {
        println!("\n\x1b[1m== {text}\x1b[0m")
    } else {
        println!("\n== {text}")
    }
}

struct Demo {
    story: Story,
    lab: Lab,
}

impl Demo {
    fn good_revision(&self) -> Result<()> {
        heading("Revision 9 keeps backups longer and changes a network rule");
        println!(
            "One disposable claim goes first, then three in production, then the rest. The gates are a provider"
        );
        println!(
            "diff, a restore, a login from a Job in the claim's namespace, and the error budget in Prometheus."
        );
        let run = self.start_run(Change::Good);
        self.watch(&run)?;
        self.lab.wait_for_phase(&run, "Completed");

        heading("Who stayed behind, and why");
        self.show(&["holdouts", &run])?;
        self.expect(&[(8, 3), (9, 31)], 0)
    }

    fn bad_revision(&self) -> Result<()> {
        heading(
            "The drill: revision 10 locks applications out, while Crossplane reports everything Ready",
        );
        let run = self.start_run(Change::BrokenNetwork);
        self.watch(&run)?;
        let halted = self.lab.wait_for_phase(&run, "Halted");
        ensure!(
            halted["status"]["halt"]["cohort"] == "disposable",
            "it halted elsewhere: {}",
            halted["status"]["halt"]
        );

        heading("Revision 11 waits until someone has dealt with the halt");
        let next = self.start_run(Change::Good);
        let waits = |run: &Value| run["status"]["waitingFor"]["reason"] == "Lock";
        self.lab.wait_for(
            &Ref::revroll("RevisionRollout", &next),
            "a wait for the lock",
            waits,
        );
        self.show(&["status", &next])?;
        self.expect(&[(8, 3), (9, 30), (10, 1)], 1)
    }

    fn broken_workload(&self) -> Result<()> {
        heading(
            "Another Composition runs a Deployment, and its next revision names an image that does not exist",
        );
        println!("The old Pod keeps each claim Ready. This run has no gates of its own.");
        let poolers = Poolers::stage(&self.lab);
        let run = poolers.broken_run();
        println!("\n$ kubectl apply -f {}.yaml", name(&run));
        self.lab.apply_object(&run);
        self.watch(name(&run))?;
        let halt = &self.lab.wait_for_phase(name(&run), "Halted")["status"]["halt"];
        let (untouched, all) = (poolers.untouched(), poolers.claims.len());
        println!(
            "\nChecked without revroll: {untouched} of {all} Deployments never got the broken image."
        );
        ensure!(
            halt["cohort"] == "canary" && halt["reason"] == "RolloutFailed" && untouched + 1 == all,
            "it should have halted at the canary's rollout: {halt}"
        );
        Ok(())
    }

    /// Publishes a revision and creates its run, whose name it returns.
    fn start_run(&self, change: Change) -> String {
        let revision = self.story.fleet.publish(change).number;
        println!("\n$ kubectl apply -f postgres-r{revision}.yaml");
        self.lab.apply(&self.story.rollout(revision));
        format!("postgres-r{revision}")
    }

    /// Runs revroll in view. "The answer is no" is an outcome like any other here.
    fn show(&self, args: &[&str]) -> Result<()> {
        println!("$ revroll {}", args.join(" "));
        let status = self
            .lab
            .revroll_command()
            .args(args)
            .stdin(Stdio::null())
            .status()?;
        ensure!(
            matches!(status.code(), Some(0 | 3)),
            "revroll {} failed: {status}",
            args.join(" ")
        );
        Ok(())
    }

    /// Shows the run until it ends, and plays the release manager who approves its cohorts.
    fn watch(&self, run: &str) -> Result<()> {
        println!("$ revroll status {run} --watch");
        let mut view = self
            .lab
            .revroll_command()
            .args(["status", run, "--watch"])
            .stdin(Stdio::null())
            .spawn()?;
        let (of, mut seen) = (Ref::revroll("RevisionRollout", run), Value::Null);
        while !["Completed", "Halted", "Aborted"]
            .iter()
            .any(|phase| seen["phase"] == *phase)
        {
            seen = self
                .lab
                .wait_for(&of, "progress", |now| now["status"] != seen)["status"]
                .take();
            if seen["waitingFor"]["reason"] == "Approval" {
                // A repeat, made before the controller has noticed the first, is harmless.
                self.lab.revroll(&["approve", run]);
            }
        }
        let status = view.wait()?;
        ensure!(
            matches!(status.code(), Some(0 | 3)),
            "revroll status failed: {status}"
        );
        Ok(())
    }

    /// `on_revisions` pairs a revision with the number of claims that must have been composed with it last.
    fn expect(&self, on_revisions: &[(i64, usize)], locked_out: usize) -> Result<()> {
        let Story { fleet, claims, .. } = &self.story;
        let mut observed = BTreeMap::new();
        for claim in claims {
            *observed
                .entry(fleet.observed(claim).unwrap_or_default())
                .or_insert(0) += 1;
        }
        let working = claims
            .iter()
            .filter(|claim| fleet.orders(claim).is_ok_and(|orders| orders == 25))
            .count();
        let spread: Vec<_> = observed
            .iter()
            .map(|(revision, count)| format!("{count} on revision {revision}"))
            .collect();
        println!("\nChecked without revroll: {}.", spread.join(", "));
        println!(
            "{working} of {} applications can log in and see all their orders.",
            claims.len()
        );
        let as_told = observed.into_iter().eq(on_revisions.iter().copied())
            && working + locked_out == claims.len();
        ensure!(
            as_told,
            "the story should have ended with {on_revisions:?} and {locked_out} locked out"
        );
        Ok(())
    }
}
