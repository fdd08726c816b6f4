//! Whose doing an unplanned change is, judged by what the previous revision makes of the claim as it is now.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;

use crate::{
    api::plan::{Action, Change, Expect, PlanRecord},
    decide::resources::{
        classify::{Classified, Classifier, rollback_verdict},
        diff::{Difference, content},
        fingerprint::{self, Print, is_rendered},
        forecast::{Causes, Forecast, Simulation, expectation},
    },
    model::{
        field_path::FieldPath,
        inspection::Preview,
        redact::Redactor,
        tree::{Resources, Tree},
    },
    providers::{family::ResourceView, knowledge::Knowledge},
};

/// Whether a move changes what is wrong with a claim. With no `ailing` resource, that is the composite's own render.
pub(crate) fn reaches_trouble(preview: &Preview, ailing: &[String]) -> bool {
    let is_changed = |key: &String| preview.changes.iter().any(|change| change.resource == *key);
    match ailing {
        _ if preview.objection.is_some() => false,
        [] => preview.unchecked.is_some() || !preview.changes.is_empty(),
        keys => keys.iter().any(is_changed),
    }
}

/// A moved claim, rendered as it is now.
pub(crate) struct Hindsight<'a> {
    pub plan: &'a PlanRecord,
    pub live: &'a Tree,
    pub target: &'a Simulation,
    pub previous: &'a Simulation,
    /// The previous revision once more, with other stand-in values.
    pub previous_again: &'a Tree,
    /// The target with the settings that the plan was made for, where those are remembered.
    pub unedited: Option<&'a Tree>,
    /// The claim's settings are not those of the plan.
    pub has_new_settings: bool,
    /// They have changed at some time since the move.
    pub is_edited: bool,
    pub knowledge: &'a Knowledge,
    pub now: Timestamp,
}

/// A plan that takes in all that is not the revision's surprise.
pub(crate) struct Replanned {
    pub plan: PlanRecord,
    /// What the target changes for the claim as it is now, and the old plan lacked.
    pub further: Vec<Change>,
    pub blamed: Vec<Difference>,
    /// A change that an edit and the move could each have caused.
    pub unclear: Option<Difference>,
}

#[derive(PartialEq)]
enum Culprit {
    Revision,
    Other,
    Unclear,
}

/// The trees of a [`Hindsight`] by key, and how the two revisions differ.
struct Sides<'a> {
    target: Resources<'a>,
    previous: Resources<'a>,
    unedited: Option<Resources<'a>>,
    changes: Vec<Difference>,
}

impl Hindsight<'_> {
    pub fn replan(&self, unplanned: Vec<Difference>, redactor: &Redactor) -> Replanned {
        let way_back = Forecast {
            live: self.live,
            target: self.previous,
            again: self.previous_again,
            current: Some(self.target),
            now: self.now,
        };
        let Causes {
            changes,
            mut background,
        } = way_back.causes(&self.previous.tree);
        let sides = Sides {
            target: self.target.tree.resources(),
            previous: self.previous.tree.resources(),
            unedited: self.unedited.map(Tree::resources),
            changes: changes
                .into_iter()
                .map(|back| self.reversed(back))
                .collect(),
        };
        let culprits: Vec<Culprit> = unplanned
            .iter()
            .map(|found| self.culprit(found, &unplanned, &sides))
            .collect();
        let (mut blamed, mut unclear) = (Vec::new(), None);
        for (found, culprit) in unplanned.into_iter().zip(culprits) {
            match culprit {
                Culprit::Revision => blamed.push(found),
                Culprit::Unclear => unclear = Some(found),
                Culprit::Other if found.path.0.is_empty() => {}
                Culprit::Other => background.push(found),
            }
        }
        let is_blamed = |key: &str| blamed.iter().any(|found| found.resource == key);
        let changes = sides
            .changes
            .into_iter()
            .filter(|change| !is_blamed(&change.resource))
            .collect();
        let causes = Causes {
            changes,
            background,
        };
        let (mut plan, further) = self.with_changes(&causes.changes, redactor);
        // A resource that the revision is blamed for stays compared with its state before the move.
        plan.fingerprints = fingerprint::take_again(self.plan, &self.target.tree, &causes);
        plan.fingerprints.retain(|key, _| !is_blamed(key));
        plan.fingerprints.extend(
            self.plan
                .fingerprints
                .clone()
                .into_iter()
                .filter(|(key, _)| is_blamed(key)),
        );
        Replanned {
            plan,
            further,
            blamed,
            unclear,
        }
    }

    fn reversed(&self, back: Difference) -> Difference {
        let created = || Some(content(&self.live.resources().get(&back.resource)?.object));
        let (action, from, to) = match back.action {
            Action::Update | Action::Move => (back.action, back.to.clone(), back.from.clone()),
            Action::Create => (Action::Delete, None, None),
            Action::Delete => (Action::Create, None, created()),
            Action::Replace => (Action::Replace, None, created()),
        };
        Difference {
            action,
            from,
            to,
            ..back
        }
    }

    fn culprit(&self, found: &Difference, all: &[Difference], sides: &Sides<'_>) -> Culprit {
        let key = &found.resource;
        let excused_if = |is_excused: bool| {
            if is_excused {
                Culprit::Other
            } else {
                Culprit::Revision
            }
        };
        let follows_edit = self.has_new_settings
            && sides
                .unedited
                .as_ref()
                .is_none_or(|unedited| differs(found, unedited, &sides.target));
        let print = Print::of(self.plan, key, None);
        let is_targets_own = sides
            .changes
            .iter()
            .filter(|change| change.resource == *key)
            .any(|change| match change.action {
                Action::Update if found.action != Action::Update => false,
                Action::Update if found.path.0.is_empty() => {
                    !print.is_some_and(|print| print.is_planned(&change.path))
                }
                Action::Update => change.path.overlaps(&found.path),
                _ => true,
            });
        let renders = |resources: &Resources<'_>, path: &FieldPath| {
            resources
                .get(key)
                .is_some_and(|tree| path.0.is_empty() || is_rendered(tree, path))
        };
        match found.action {
            Action::Delete => excused_if(follows_edit && !sides.previous.contains_key(key)),
            Action::Replace if self.is_edited => Culprit::Unclear,
            Action::Replace | Action::Move => Culprit::Revision,
            Action::Create => excused_if(!is_targets_own || follows_edit),
            Action::Update if renders(&sides.target, &found.path) => {
                excused_if(!is_targets_own || follows_edit)
            }
            // The edit took the field out, and the provider filled it in.
            Action::Update
                if sides
                    .unedited
                    .as_ref()
                    .is_some_and(|unedited| renders(unedited, &found.path)) =>
            {
                Culprit::Other
            }
            Action::Update => {
                let is_set = |other: &Difference| {
                    other.resource == *key && renders(&sides.target, &other.path)
                };
                let is_touched = self.is_edited
                    && (all.iter().any(is_set) || print.is_some_and(Print::has_drift));
                match sides.target.get(key).filter(|_| is_touched) {
                    Some(tree) if self.is_side_effect(tree, &found.path) => Culprit::Other,
                    Some(_) => Culprit::Unclear,
                    None => Culprit::Revision,
                }
            }
        }
    }

    fn is_side_effect(&self, tree: &Tree, path: &FieldPath) -> bool {
        let resource = ResourceView {
            tree,
            title: "",
            knowledge: self.knowledge,
        };
        resource.family().is_incidental(resource, path, true)
    }

    /// The plan with these changes in place of its own, and those of them that are news.
    fn with_changes(
        &self,
        differences: &[Difference],
        redactor: &Redactor,
    ) -> (PlanRecord, Vec<Change>) {
        let before = self.previous.tree.resources();
        let mut after = self.live.clone();
        for (key, old) in &before {
            after
                .find_mut(key)
                .into_iter()
                .for_each(|tree| tree.origin = Some(Arc::clone(&old.object)));
        }
        let classifier = Classifier {
            before,
            after: after.resources(),
            abandoned: &BTreeSet::new(),
            knowledge: self.knowledge,
            redactor,
        };
        let (mut changes, mut further): (Vec<Change>, Vec<Classified>) = Default::default();
        for difference in differences {
            let mut classified = classifier.classify(difference);
            match self
                .plan
                .changes
                .iter()
                .find(|old| is_same_change(old, &classified.change))
            {
                Some(old) if old.action != Action::Update || old.to == classified.change.to => {
                    changes.push(old.clone())
                }
                old => {
                    let expected = expectation(&classifier, difference);
                    classified.change.expect = Some(expected.expect);
                    // Its release may have been upgraded already.
                    classified.change.provider_revision = old.and_then(|old| old.provider_revision);
                    changes.push(classified.change.clone());
                    further.push(Classified {
                        change: Change {
                            expect_note: expected.note,
                            ..classified.change
                        },
                        ..classified
                    });
                }
            }
        }
        // Going back does not take every field out again, so the way back can lack a change that was made.
        let is_kept = |old: &&Change| {
            old.action == Action::Move
                || (!changes.iter().any(|new| is_same_change(old, new))
                    && old.from.is_none()
                    && still_holds(old, &classifier.after))
        };
        let kept: Vec<Change> = self.plan.changes.iter().filter(is_kept).cloned().collect();
        changes.extend(kept);
        let mut plan = PlanRecord {
            count: changes.len().try_into().unwrap_or(u32::MAX),
            changes,
            ..self.plan.clone()
        };
        plan.settles |= further.iter().any(|new| {
            new.change.action == Action::Update && new.change.expect == Some(Expect::Settled)
        });
        plan.rollback
            .include(&rollback_verdict(&further, Vec::new()));
        (
            plan,
            further
                .into_iter()
                .map(|classified| classified.change)
                .collect(),
        )
    }
}

fn is_same_change(one: &Change, other: &Change) -> bool {
    (&one.resource, one.action, &one.path) == (&other.resource, other.action, &other.path)
}

fn still_holds(change: &Change, live: &Resources<'_>) -> bool {
    let value = live
        .get(&change.resource)
        .zip(change.path.parse::<FieldPath>().ok())
        .and_then(|(tree, path)| path.get(&tree.object.0));
    change.action == Action::Update && value.is_some() && value == change.to.as_ref()
}

/// Whether two trees differ where `found` is.
fn differs(found: &Difference, one: &Resources<'_>, other: &Resources<'_>) -> bool {
    match (one.get(&found.resource), other.get(&found.resource)) {
        (Some(_), Some(_)) if found.action != Action::Update => false,
        (Some(one), Some(other)) => {
            found.path.get(&one.object.0) != found.path.get(&other.object.0)
        }
        (one, other) => one.is_some() != other.is_some(),
    }
}
