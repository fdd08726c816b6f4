//! From simulations of a move to its plan: the target's own changes, told apart from drift and random output.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{
    classify::{Classified, Classifier, rollback_verdict},
    diff::{Difference, content, differences},
    fingerprint,
};
use crate::{
    api::{
        plan::{
            Action, Basis, Change, Expect, Fate, Method, NOT_YET_KNOWN, PlanRecord, RANDOM,
            RollbackVerdict, shown,
        },
        text::digest,
    },
    model::{
        field_path::FieldPath,
        inspection::Preview,
        redact::Redactor,
        stand_in::{is_invented, mask_key},
        tree::{Resources, Tree},
    },
    providers::{
        family::{Expectation, PlannedUpdate, ResourceView},
        knowledge::Knowledge,
    },
};

/// A time this close to the present is a function's reading of its clock.
const CLOCK_READING: SignedDuration = SignedDuration::from_secs(90);

/// Where Crossplane's passes over one revision would leave a tree.
#[derive(Clone, Default)]
pub struct Simulation {
    pub tree: Tree,
    pub after_first_pass: Tree,
    /// How many passes changed something.
    pub passes: usize,
    /// False if some field changes on every pass.
    pub is_settled: bool,
    /// Stand-in values did not satisfy the pipeline, which leaves later stages unknown.
    pub is_cut_short: bool,
    /// The keys whose live objects Crossplane would forget rather than delete.
    pub abandoned: BTreeSet<String>,
    pub notes: BTreeSet<String>,
    /// By key: the name that the revision asks for, where the live object has another.
    pub asked_names: BTreeMap<String, String>,
    /// The live resources that are dropped for a while on the way, each with the reason.
    pub interrupted: BTreeMap<String, String>,
    /// The fields, by their resource's key, whose present values the current revision would not bring back.
    pub unrestorable: BTreeSet<(String, FieldPath)>,
}

pub struct Forecast<'a> {
    pub live: &'a Tree,
    pub target: &'a Simulation,
    /// The target once more, with other stand-in values.
    pub again: &'a Tree,
    /// The revision that the claim is on, where it could be rendered.
    pub current: Option<&'a Simulation>,
    pub now: Timestamp,
}

/// The differences between the live tree and the target's.
#[derive(Default)]
pub struct Causes {
    pub changes: Vec<Difference>,
    /// Those that the current revision would bring about as well.
    pub background: Vec<Difference>,
}

impl Forecast<'_> {
    /// Sorts the differences between the live tree and `future`, which is the target's or the API server's word on it.
    pub fn causes(&self, future: &Tree) -> Causes {
        let (target, again) = (self.target.tree.resources(), self.again.resources());
        let current = self
            .current
            .map(|current| current.tree.resources())
            .unwrap_or_default();
        let label = if self.target.tree.has_new_resources() {
            NOT_YET_KNOWN
        } else {
            RANDOM
        };
        let mut causes = Causes::default();
        for mut difference in differences(self.live, future) {
            let (ours, theirs) = (
                value_in(&target, &difference),
                value_in(&again, &difference),
            );
            let masked = ours
                .as_ref()
                .map(|ours| self.mask(ours, theirs.as_ref(), label));
            let is_unstable = masked != ours;
            let is_background = is_comparable(&target, &current, &difference) && {
                let baseline = value_in(&current, &difference);
                // Random output has the same fields each time.
                let fields = |value: &Option<Value>| -> Vec<FieldPath> {
                    value
                        .iter()
                        .flat_map(|value| FieldPath::default().leaves(value))
                        .map(|(path, _)| path)
                        .collect()
                };
                baseline != difference.from
                    && (baseline == ours || (is_unstable && fields(&baseline) == fields(&ours)))
            };
            if is_unstable {
                difference.to = masked;
            }
            if is_background {
                &mut causes.background
            } else {
                &mut causes.changes
            }
            .push(difference);
        }
        causes
    }

    fn mask(&self, value: &Value, again: Option<&Value>, label: &str) -> Value {
        let reads_clock = |text: &str| {
            text.parse()
                .is_ok_and(|time| self.now.duration_since(time).abs() < CLOCK_READING)
        };
        match (value, again) {
            (Value::Object(fields), Some(again @ Value::Object(_))) => fields
                .iter()
                .map(|(key, inner)| (mask_key(key), self.mask(inner, again.get(key), label)))
                .collect(),
            (Value::Array(items), Some(Value::Array(again))) if items.len() == again.len() => items
                .iter()
                .zip(again)
                .map(|(item, again)| self.mask(item, Some(again), label))
                .collect(),
            _ if is_invented(value) => NOT_YET_KNOWN.into(),
            (Value::String(text), _) if reads_clock(text) => RANDOM.into(),
            _ if again == Some(value) => value.clone(),
            _ => label.into(),
        }
    }

    /// The plan. `confirmed` is the target's tree as a dry run returned it, where one was made.
    pub fn preview(
        &self,
        confirmed: Option<&Tree>,
        knowledge: &Knowledge,
        redactor: &Redactor,
    ) -> Preview {
        let future = confirmed.unwrap_or(&self.target.tree);
        let classifier = Classifier {
            before: self.live.resources(),
            after: future.resources(),
            abandoned: &self.target.abandoned,
            knowledge,
            redactor,
        };
        let mut causes = self.causes(future);
        causes.changes.extend(self.interruptions());
        let classified: Vec<Classified> = causes
            .changes
            .iter()
            .map(|change| self.classify(&classifier, change, confirmed.is_some()))
            .collect();
        let rollback = rollback_verdict(&classified, self.doubts());
        let expectations: Vec<Expectation> = causes
            .changes
            .iter()
            .map(|change| expectation(&classifier, change))
            .collect();
        let changes = classified
            .into_iter()
            .zip(&expectations)
            .map(|(classified, expectation)| Change {
                expect: Some(expectation.expect),
                expect_note: expectation.note.clone(),
                provider_revision: expectation.provider_revision,
                ..classified.change
            });
        let changes: Vec<Change> = changes.collect();
        let warnings = changes
            .iter()
            .zip(&expectations)
            .filter_map(|(change, expectation)| {
                Some(format!(
                    "{} ({}): {}",
                    change.resource,
                    change.kind,
                    expectation.warning.as_ref()?
                ))
            });
        let warnings: BTreeSet<String> = warnings.collect();
        let windows = expectations
            .iter()
            .filter_map(|expectation| expectation.window);
        let mut record = PlanRecord {
            digest: self.digest(&classifier),
            count: changes.len().try_into().unwrap_or(u32::MAX),
            changes: stored(&changes),
            rollback,
            method: if confirmed.is_some() {
                Method::ServerDryRun
            } else {
                Method::Predicted
            },
            open_ended: self.target.is_cut_short,
            settles: changes
                .iter()
                .any(|change| change.is_to_field() && change.expect == Some(Expect::Settled)),
            fingerprints: fingerprint::take(future, &causes),
            ..PlanRecord::default()
        };
        note_leaving(&mut record, &classifier.before, &causes.changes, &changes);
        let background: Vec<Change> = causes
            .background
            .iter()
            .map(|found| classifier.classify(found).change)
            .collect();
        let notes = self
            .target
            .notes
            .iter()
            .cloned()
            .chain(self.losses())
            .chain(background.iter().map(background_note));
        Preview {
            changes,
            record,
            warnings: warnings.into_iter().collect(),
            deferred_until: windows.map(|window| window.next_end(self.now)).max(),
            notes: notes.map(|note| redactor.text(&note)).collect(),
            is_drifted: !background.iter().all(is_random_output),
            ..Preview::default()
        }
    }

    fn interruptions(&self) -> impl Iterator<Item = Difference> {
        self.target.interrupted.keys().map(|key| Difference {
            resource: key.clone(),
            action: Action::Replace,
            ..Difference::default()
        })
    }

    /// Adds what only the simulations and the dry run know of a change.
    fn classify(
        &self,
        classifier: &Classifier<'_>,
        difference: &Difference,
        had_dry_run: bool,
    ) -> Classified {
        let Classified {
            mut change,
            mut undo,
        } = classifier.classify(difference);
        if let Some(why) = self
            .target
            .interrupted
            .get(&difference.resource)
            .filter(|_| difference.action == Action::Replace)
        {
            change.note = format!("{why}; {}", change.note);
        }
        if undo != RollbackVerdict::Unsafe
            && self
                .target
                .unrestorable
                .contains(&(difference.resource.clone(), difference.path.clone()))
        {
            undo = RollbackVerdict::Unsafe;
            change.reversible = false;
            change.basis = Some(Basis::Rule);
            change.note = "cannot be undone: the old value is kept nowhere else, and the current revision would not render it again".to_owned();
        }
        if had_dry_run && undo == RollbackVerdict::Safe {
            change.basis = change.basis.max(Some(Basis::DryRun));
        }
        Classified { change, undo }
    }

    /// Taken from the prediction alone, so that it does not depend on the right to make a dry run.
    fn digest(&self, classifier: &Classifier<'_>) -> String {
        let current = self
            .current
            .map(|current| (current.tree.resources(), current.is_settled));
        let entry = |mut difference: Difference| {
            // The old value is the current revision's, so that drift on a field that also changes does not count.
            if let Some((current, is_settled)) = current
                .as_ref()
                .filter(|_| difference.action == Action::Update)
            {
                let baseline = value_in(current, &difference)
                    .filter(|value| *is_settled || Some(value) == difference.from.as_ref());
                difference.from = baseline.map(|value| self.mask(&value, Some(&value), RANDOM));
            }
            let change = classifier.classify(&difference).change;
            json!([
                change.resource,
                change.group,
                change.kind,
                change.action,
                change.path,
                change.from,
                change.to,
                change.fate
            ])
        };
        digest(
            &self
                .causes(&self.target.tree)
                .changes
                .into_iter()
                .chain(self.interruptions())
                .map(entry)
                .collect(),
        )
    }

    fn doubts(&self) -> Vec<String> {
        let later_stages = self
            .target
            .is_cut_short
            .then(|| "the target's later stages are not yet known".to_owned());
        later_stages.into_iter().collect()
    }

    /// What the composite resource stops telling its owner.
    fn losses(&self) -> Vec<String> {
        let Some(current) = self.current.map(|current| &current.tree) else {
            return Vec::new();
        };
        let target = &self.target.tree;
        let fields = current.object.0["status"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, _)| key);
        let fields = fields.filter(|key| target.object.0["status"].get(key).is_none());
        let keys = current
            .connection
            .keys()
            .filter(|key| !target.connection.contains_key(*key));
        let fields = fields.map(|key| format!("the composite resource loses status.{key}"));
        fields
            .chain(
                keys.map(|key| format!("the target no longer publishes the connection key {key}")),
            )
            .collect()
    }
}

/// What will show that a change has taken effect.
pub(super) fn expectation(classifier: &Classifier<'_>, change: &Difference) -> Expectation {
    let view = |tree| ResourceView {
        tree,
        title: "",
        knowledge: classifier.knowledge,
    };
    let Some(after) = classifier.after.get(&change.resource) else {
        return Expectation::new(Expect::Observed, "it is gone");
    };
    match &after.origin {
        Some(origin) if change.action == Action::Update => {
            let before = Tree {
                object: Arc::clone(origin),
                children: BTreeMap::new(),
                ..(*after).clone()
            };
            let before = ResourceView {
                tree: &before,
                ..view(after)
            };
            PlannedUpdate {
                before,
                after: &after.object,
                path: &change.path,
            }
            .expectation()
        }
        _ => view(after).family().expect_creation(view(after)),
    }
}

/// The changed field's value in another tree or, for a new resource, its content.
pub fn value_in(resources: &Resources<'_>, difference: &Difference) -> Option<Value> {
    let key = &difference.resource;
    let renamed = || {
        resources
            .iter()
            .find(|(other, _)| mask_key(other) == mask_key(key))
            .map(|(_, tree)| tree)
    };
    let tree = resources.get(key).or_else(renamed)?;
    match difference.action {
        Action::Update => difference.path.get(&tree.object.0).cloned(),
        Action::Create | Action::Replace => Some(content(&tree.object)),
        Action::Delete | Action::Move => None,
    }
}

/// Whether the current revision's render can explain a difference. It never excuses a deletion.
fn is_comparable(target: &Resources<'_>, current: &Resources<'_>, difference: &Difference) -> bool {
    let both = target
        .get(&difference.resource)
        .zip(current.get(&difference.resource));
    let is_same_field = |(ours, theirs): (&&Tree, &&Tree)| {
        let (kind, other) = (ours.object.kind(), theirs.object.kind());
        // At another API version, a field that seems absent may only have moved.
        kind == other || (kind.same_as(&other) && value_in(current, difference).is_some())
    };
    matches!(difference.action, Action::Update | Action::Create)
        && both.is_some_and(|both| is_same_field(both) && both.0.is_new() == both.1.is_new())
}

fn is_random_output(change: &Change) -> bool {
    change.action != Action::Create
        && change
            .to
            .as_ref()
            .is_some_and(|to| to == RANDOM || to == NOT_YET_KNOWN)
}

fn background_note(change: &Change) -> String {
    let Change { resource, path, .. } = change;
    match change.to.as_ref() {
        _ if change.action == Action::Create => {
            format!("drift: {resource} is missing, and the current revision creates it too")
        }
        _ if is_random_output(change) => {
            format!(
                "random output: {resource} {path} changes on every pass, under the current revision too"
            )
        }
        to => format!(
            "drift: {resource} {path} is {}, though the current revision also renders {}",
            shown(change.from.as_ref()),
            shown(to)
        ),
    }
}

/// The gravest first, since a summary has room for only a few.
fn stored(changes: &[Change]) -> Vec<Change> {
    let without_note = |change: &Change| Change {
        expect_note: String::new(),
        ..change.clone()
    };
    let mut stored: Vec<Change> = changes.iter().map(without_note).collect();
    stored.sort_by_key(|change| !change.is_destructive());
    stored
}

fn note_leaving(
    record: &mut PlanRecord,
    live: &Resources<'_>,
    differences: &[Difference],
    changes: &[Change],
) {
    // A wrapper stays when the thing inside is replaced.
    for (difference, change) in differences
        .iter()
        .zip(changes)
        .filter(|(_, change)| !change.is_to_field())
    {
        if let (Some(Fate::Deleted | Fate::Orphaned), Some(old)) =
            (change.fate, live.get(&difference.resource))
        {
            record.add_leaving(&old.object.reference());
        }
    }
}
