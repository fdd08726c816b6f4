//! Proof that the simulation can fail: it must notice the removal of each of these safeguards.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::Value;

/// `code` occurs once in `file`. In `edit`, `$CODE` stands for it, and `$REMOVED` for whether this safeguard is off.
struct Safeguard {
    name: &'static str,
    file: &'static str,
    code: &'static str,
    edit: &'static str,
}

const SAFEGUARDS: [Safeguard; 21] = [
Safeguard {
    name: "keys wait until Crossplane has stopped",
    file: "controller/rekeying.rs",
    code: "has_stopped: has_stopped(composite)",
    edit: "$CODE || $REMOVED",
},
Safeguard {
    name: "a resource is fenced before its composite is resumed",
    file: "controller/rekeying.rs",
    code: "let patch = annotate(",
    edit: "if $REMOVED && live.annotation(KEY_ANNOTATION) == Some(key) { return Ok(()); } $CODE",
},
Safeguard {
    name: "a claim is fenced before its old keys return",
    file: "controller/rekeying.rs",
    code: "if subject.is_claimed()",
    edit: "$CODE && !$REMOVED",
},
Safeguard {
    name: "a backup stays while its claim is unverified",
    file: "decide/gate/kept_backup.rs",
    code: "if revision.is_none()",
    edit: "$CODE || $REMOVED",
},
    Safeguard {
        name: "slots are taken by compare-and-swap",
        file: "controller/rollout/mod.rs",
        code: "let object = context.writer.replace_status(&wanted).await?;",
        edit: r#"let mut wanted = wanted; if $REMOVED { wanted.0["metadata"]["resourceVersion"] = "".into(); } $CODE"#,
    },
    Safeguard {
        name: "a claim's patch carries its resource version",
        file: "controller/writer.rs",
        code: r#"self.permit(is_allowed, "change", object)?"#,
        edit: r#"let patch = &mut patch.clone();
            if $REMOVED && only_pins(patch) { patch["metadata"]["resourceVersion"] = "".into(); } $CODE"#,
    },
    Safeguard {
        name: "a move that is called off is fenced",
        file: "controller/promotion/mod.rs", code: "PassEnd::CallOff(_) => fence(", edit: "PassEnd::CallOff(_) if $REMOVED => {} $CODE",
    },
    Safeguard {
        name: "an edited claim is planned again",
        file: "decide/promotion/machine/moving.rs", code: "if self.is_planned()",
        edit: "if $REMOVED && !self.moves_keys() { self.announce_patch(revision) } else $CODE", }, Safeguard { name: "the previous revision is stored before the patch",
        file: "decide/promotion/machine/start.rs",
code: "wait_until(self.now)",
edit: "if $REMOVED { return self.carry(Feedback::None); } $CODE",
    },
    Safeguard {
        name: "a run waits for the lock",
        file: "controller/rollout/start.rs",
        code: "LockTurn::Wait(why) =>",
        edit: "LockTurn::Wait(_) if $REMOVED => {} $CODE",
    },
    Safeguard {
        name: "a halted run keeps the lock when it is deleted",
        file: "decide/run/lock_order.rs",
        code: "let has_halted =",
        edit: "if $REMOVED && run.meta().deletion_timestamp.is_some() { return !overview.is_busy; } $CODE",
    },
    Safeguard {
        name: "a slot is kept until the verdict",
        file: "decide/run/progress.rs",
        code: "!entry.phase.is_final()));",
        edit: "!($REMOVED && entry.phase == PromotionPhase::Verifying) && $CODE",
    },
    Safeguard {
        name: "a failure halts the run in the write that frees its slot",
        file: "decide/run/progress.rs",
        code: "let lost = status.slots",
        edit: "let before = status.slots.len();
            if $REMOVED { status.slots.retain(|slot| tally.get(slot).is_none_or(|entry| !entry.phase.is_final())); }
            if status.slots.len() < before { return; } $CODE",
    },
    Safeguard {
        name: "gates wait for convergence",
        file: "decide/promotion/machine/verifying.rs", code: "Standing::Undecided =>",
        edit: "Standing::Undecided if $REMOVED => {} $CODE",
    },
    Safeguard {
        name: "a rollback needs a Safe verdict",
        file: "decide/plan/rollback_target.rs",
        code: "if rollback.verdict == RollbackVerdict::Safe",
        edit: "$CODE || $REMOVED",
    },
    Safeguard {
        name: "planning stops once the run has begun",
        file: "controller/rollout/planning.rs",
        code: "self.require_same_phase().await?;",
        edit: "if !$REMOVED { $CODE }",
    },
    Safeguard {
        name: "a large plan is read whole",
        file: "controller/promotion/mod.rs",
        code: "record.load_plan(&mut memory.large_plan).await", edit: "if $REMOVED { Ok(()) } else { $CODE }", },
    Safeguard {
        name: "other claims are asked before the revision is blamed",
        file: "decide/promotion/machine/blame.rs",
        code: "|| self.is_conclusive(&failure)",
        edit: "$CODE || $REMOVED",
    },
    Safeguard {
        name: "a paused claim is waited for",
        file: "decide/promotion/machine/verifying.rs",
        code: "return self.await_owner();",
        edit: r#"if $REMOVED { return end(Ending::failed(Trouble::new(Reason::Paused, ""))); } $CODE"#,
    },
    Safeguard {
        name: "a holdout that returns needs a new approval",
        file: "model/promotion_index.rs",
        code: "if spec.attempt == 0",
        edit: "$CODE || $REMOVED",
    },
    Safeguard {
        name: "a parent's hold covers what it composes",
        file: "decide/plan/holds.rs",
        code: "let hold = owner_hold(composer, now)?;",
        edit: "if $REMOVED { return None; } $CODE",
    },
];

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

impl Safeguard {
    /// Makes the safeguard depend on an environment variable, so that one build serves for all.
    fn wire(&self, source: &str) -> String {
        assert_eq!(
            source.matches(self.code).count(),
            1,
            "`{}` must occur once in src/{}",
            self.code,
            self.file
        );
        let removed = format!(
            r#"std::env::var("SIM_WITHOUT").is_ok_and(|name| name == {:?})"#,
            self.name
        );
        source.replace(
            self.code,
            &self
                .edit
                .replace("$REMOVED", &removed)
                .replace("$CODE", self.code),
        )
    }
}

/// Leaves unchanged files alone, so that a second build has little to do.
fn copy_wired(from: &Path, to: &Path) {
    if from.is_dir() {
        fs::create_dir_all(to).unwrap();
        let names = fs::read_dir(from)
            .unwrap()
            .map(|entry| entry.unwrap().file_name());
        let names = names.filter(|name| name != "target" && name != ".git");
        return names.for_each(|name| copy_wired(&from.join(&name), &to.join(&name)));
    }
    let mut bytes = fs::read(from).unwrap();
    for safeguard in SAFEGUARDS
        .iter()
        .filter(|safeguard| from == Path::new(ROOT).join("src").join(safeguard.file))
    {
        bytes = safeguard.wire(str::from_utf8(&bytes).unwrap()).into_bytes();
    }
    if fs::read(to).ok().as_ref() != Some(&bytes) {
        fs::write(to, bytes).unwrap();
    }
}

/// Builds this test in a wired copy of the project, with the dependencies that are built already.
fn build_wired_copy() -> PathBuf {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let copy = scratch.join("without-safeguards");
    copy_wired(Path::new(ROOT), &copy);
    let built = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
        .args([
            "test",
            "--workspace",
            "--test",
            "sim",
            "--no-run",
            "--message-format=json-render-diagnostics",
        ])
        // Cargo tells builds apart by their settings and not by their directory.
        .args(["--config", "profile.dev.package.revroll.codegen-units=255"])
        .args([
            "--config",
            "profile.dev.package.revroll-lab.codegen-units=255",
        ])
        .env("CARGO_TARGET_DIR", scratch.parent().unwrap())
        .current_dir(copy)
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(built.status.success(), "the wired copy does not build");
    let mut messages = serde_json::Deserializer::from_slice(&built.stdout)
        .into_iter::<Value>()
        .flatten();
    messages
        .find(|message| message["target"]["name"] == "sim")
        .unwrap()["executable"]
        .as_str()
        .unwrap()
        .into()
}

/// The first broken promise that the recorded or the random schedules report, with its schedule.
fn first_breach(simulation: &Path, without: &str) -> Option<String> {
    ["recorded_schedules", "random_schedules"]
        .into_iter()
        .find_map(|test| {
            let ran = Command::new(simulation)
                .args([test, "--nocapture"])
                .env("SIM_WITHOUT", without)
                .output()
                .unwrap();
            let printed = String::from_utf8_lossy(&ran.stdout);
            Some(format!(
                "{test}: {}",
                printed
                    .split_once("BROKEN ")?
                    .1
                    .lines()
                    .take(2)
                    .collect::<Vec<_>>()
                    .join("\n  ")
            ))
        })
}

#[test]
fn every_safeguard_is_where_the_list_says() {
    for safeguard in &SAFEGUARDS {
        let source = fs::read_to_string(Path::new(ROOT).join("src").join(safeguard.file)).unwrap();
        assert_ne!(safeguard.wire(&source), source);
    }
}

#[test]
#[ignore = "builds a second copy of the project"]
fn removing_any_safeguard_breaks_a_promise() {
    let simulation = build_wired_copy();
    assert_eq!(first_breach(&simulation, "nothing"), None);
    let mut missed: Vec<&str> = Vec::new();
    for Safeguard { name, .. } in SAFEGUARDS {
        match first_breach(&simulation, name) {
            Some(breach) => println!("without `{name}`\n  {breach}"),
            None => missed.push(name),
        }
    }
    assert!(
        missed.is_empty(),
        "the simulation passes without: {missed:?}"
    );
}
