//! Allow lists: which changes a `providerDiff` gate lets through.

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    api::{
        gate::{Gate, GateRecord, Outcome},
        plan::{Action, Allow, Change, Evidence, Expect, Fate, Method, PlanRecord, shown},
        reference::ObjectRef,
        text::counted,
    },
    decide::resources::rollback::is_inverse,
    model::{
        field_path::{FieldPath, glob},
        health::Trouble,
        inspection::Objection,
        reason::Reason,
    },
};

/// The name of the gate that a run without a `providerDiff` gate gets.
pub const DEFAULT_GATE: &str = "provider-diff";
/// Its name beside an advisory gate that has taken the usual one.
const DEFAULT_GATE_ASIDE: &str = "provider-diff.default";
/// How many changes a message spells out.
const MAX_NAMED: usize = 3;

/// One `providerDiff` gate, for one claim.
pub struct DiffGate<'a> {
    name: &'a str,
    is_advisory: bool,
    /// The entries that are for this claim. `None` without a list.
    allow: Option<Vec<&'a Allow>>,
    undoes: Option<&'a PlanRecord>,
}

impl<'a> DiffGate<'a> {
    /// The `providerDiff` gates among `gates`, and the default one unless one of them can stop a claim.
    pub fn among(
        gates: &'a [Gate],
        claim: &ObjectRef,
        undoes: Option<&'a PlanRecord>,
    ) -> Vec<Self> {
        let claim = claim.to_string();
        let is_for_claim = |entry: &&Allow| {
            entry
                .claims
                .as_ref()
                .is_none_or(|claims| claims.contains(&claim))
        };
        let listed = gates.iter().filter_map(|gate| {
            let allow = gate
                .provider_diff
                .as_ref()?
                .allow
                .as_ref()
                .map(|list| list.iter().filter(is_for_claim).collect());
            Some(Self {
                name: &gate.name,
                is_advisory: gate.advisory,
                allow,
                undoes,
            })
        });
        let mut listed: Vec<Self> = listed.collect();
        if listed.iter().all(|gate| gate.is_advisory) {
            let is_taken = gates.iter().any(|gate| gate.name == DEFAULT_GATE);
            let name = if is_taken {
                DEFAULT_GATE_ASIDE
            } else {
                DEFAULT_GATE
            };
            listed.push(Self {
                name,
                is_advisory: false,
                allow: None,
                undoes,
            });
        }
        listed
    }

    fn lists(&self, change: &Change) -> bool {
        self.lists_among(change, |_| true)
    }

    /// A rollback goes back as far as it can, and says what it could not restore.
    fn accepts_unapplied(&self, change: &Change) -> bool {
        self.undoes.is_some() || self.lists_among(change, |entry| entry.unapplied)
    }

    fn lists_among(&self, change: &Change, counts: impl Fn(&Allow) -> bool) -> bool {
        let entries: Vec<&Allow> = self
            .allow
            .iter()
            .flatten()
            .copied()
            .filter(|entry| counts(entry) && is_about(entry, change))
            .collect();
        let Ok(path) = change.path.parse::<FieldPath>() else {
            return entries.iter().any(|entry| entry.path.is_none());
        };
        let covered = |path: &FieldPath, to: Option<&Value>| {
            entries.iter().any(|entry| covers(entry, path, to))
        };
        // A map that appears or goes whole is also allowed by entries for each field in it.
        let fields = change
            .to
            .as_ref()
            .or(change.from.as_ref())
            .filter(|value| value.is_object())
            .map(|value| path.leaves(value));
        covered(&path, change.to.as_ref())
            || fields.is_some_and(|fields| {
                !fields.is_empty()
                    && fields
                        .iter()
                        .all(|(path, value)| covered(path, change.to.as_ref().and(Some(value))))
            })
    }

    fn allows(&self, change: &Change) -> bool {
        // The run's `moved` is what allows a Move.
        change.action == Action::Move
            || (self.allow.is_none() && !change.is_destructive())
            || self.lists(change)
            || self.undoes.is_some_and(|undone| is_inverse(undone, change))
    }

    fn refuses(&self, changes: &[Change]) -> Option<Trouble> {
        let mut refused: Vec<(Reason, &Change)> = changes
            .iter()
            .filter(|change| !self.allows(change))
            .map(|change| (why_refused(change), change))
            .collect();
        refused.sort_by_key(|(reason, _)| *reason as u8);
        let (reason, first) = refused.first()?;
        let path = if first.path.is_empty() {
            String::new()
        } else {
            format!(", path: \"{}\"", first.path)
        };
        let action = if first.is_destructive() || path.is_empty() {
            format!(", action: {}", first.action)
        } else {
            String::new()
        };
        let fate = first
            .fate
            .filter(|fate| *fate != Fate::Deleted)
            .map(|fate| format!(", fate: {fate}"))
            .unwrap_or_default();
        let all = listing(
            refused
                .iter()
                .map(|(_, change)| change.to_string())
                .collect(),
        );
        Some(Trouble::new(
            reason,
            format!(
                "{all}. If that is intended, allow {{resource: {}{path}{action}{fate}}}",
                first.resource
            ),
        ))
    }

    /// The verdict on a move that has converged. Only an entry of the list excuses a change that was not planned.
    pub fn record(&self, plan: &PlanRecord, unplanned: &[Change], now: Timestamp) -> GateRecord {
        let is_later_stage = |change: &Change| {
            plan.open_ended && change.action == Action::Create && self.allows(change)
        };
        let unexpected: Vec<&Change> = unplanned
            .iter()
            .filter(|change| !self.lists(change) && !is_later_stage(change))
            .collect();
        let advised = self
            .is_advisory
            .then(|| self.refuses(&plan.changes))
            .flatten();
        let unexpected = (!unexpected.is_empty()).then(|| {
            let all = listing(unexpected.into_iter().map(unplanned_sentence).collect());
            Trouble::new(
                Reason::UnexpectedDiff,
                format!("the plan did not predict this: {all}"),
            )
        });
        let incomplete = (!plan.is_whole()).then(|| {
            let message = "only a part of its plan was stored, so the move cannot be checked against it. Look at its resources; a retry with --adopt verifies it as it is";
            Trouble::new(Reason::PlanIncomplete, message)
        });
        let (outcome, Trouble { reason, message }) = match unexpected.or(incomplete).or(advised) {
            Some(trouble) => (Outcome::Failed, trouble),
            None => (Outcome::Passed, Trouble::new("", summary(plan))),
        };
        GateRecord {
            name: self.name.to_owned(),
            outcome: Some(outcome),
            reason,
            message,
            started_at: Some(now),
            ..GateRecord::default()
        }
    }

    /// What a record of this gate means for the claim.
    pub fn objection(&self, record: &GateRecord) -> Option<Objection> {
        let fails = !self.is_advisory && record.outcome == Some(Outcome::Failed);
        fails.then(|| Objection {
            gate: record.name.clone(),
            trouble: Trouble::new(&record.reason, &record.message),
        })
    }
}

/// The first objection of these gates to a plan. A target that cannot be composed stops even an advisory gate.
pub fn judge(
    gates: &[DiffGate<'_>],
    changes: &[Change],
    unrenderable: Option<&Objection>,
) -> Option<Objection> {
    let mut binding = gates.iter().filter(|gate| !gate.is_advisory);
    if let Some(objection) = unrenderable {
        let gate = binding.next().map_or(DEFAULT_GATE, |gate| gate.name);
        return Some(Objection {
            gate: gate.to_owned(),
            ..objection.clone()
        });
    }
    let refusal = binding.clone().find_map(|gate| {
        Some(Objection {
            gate: gate.name.to_owned(),
            trouble: gate.refuses(changes)?,
        })
    });
    refusal.or_else(|| {
        let gate = binding
            .next()
            .map_or(DEFAULT_GATE, |gate| gate.name)
            .to_owned();
        Some(Objection {
            gate,
            trouble: never_applied(gates, changes)?,
        })
    })
}

/// A change that nothing will carry out cannot be verified, whatever the gates allow.
fn never_applied(gates: &[DiffGate<'_>], changes: &[Change]) -> Option<Trouble> {
    let is_accepted = |change: &Change| gates.iter().any(|gate| gate.accepts_unapplied(change));
    let never: Vec<&Change> = changes
        .iter()
        .filter(|change| change.expect == Some(Expect::Never) && !is_accepted(change))
        .collect();
    let Change { resource, path, .. } = never.first()?;
    let all = listing(
        never
            .iter()
            .map(|change| {
                format!(
                    "{} {}: {}",
                    change.resource, change.path, change.expect_note
                )
            })
            .collect(),
    );
    let remedy = format!(
        "To move all the same, allow {{resource: {resource}, path: \"{path}\", unapplied: true}}"
    );
    Some(Trouble::new(
        Reason::NeverApplied,
        format!("{all}. {remedy}"),
    ))
}

fn is_about(entry: &Allow, change: &Change) -> bool {
    entry
        .resource
        .as_ref()
        .is_none_or(|resource| glob(resource, &change.resource))
        && entry.kind.as_ref().is_none_or(|kind| {
            *kind == change.kind || *kind == format!("{}.{}", change.kind, change.group)
        })
        && entry.fate.is_none_or(|fate| change.fate == Some(fate))
        && entry
            .action
            .map_or(!change.is_destructive(), |action| action == change.action)
}

fn covers(entry: &Allow, path: &FieldPath, to: Option<&Value>) -> bool {
    let Some(allowed) = &entry.path else {
        return true;
    };
    let Some(rest) = allowed
        .parse()
        .ok()
        .and_then(|allowed| path.below(&allowed))
    else {
        return false;
    };
    // YAML reads `to: 16` as a number, though a version is a string.
    let is_same = |wanted: &Value, to: &Value| {
        wanted == to || (!wanted.is_string() && to.as_str() == Some(&wanted.to_string()))
    };
    entry
        .to
        .as_ref()
        .is_none_or(|wanted| match (FieldPath(rest.to_vec()).get(wanted), to) {
            (Some(wanted), Some(to)) => is_same(wanted, to),
            (wanted, to) => wanted == to,
        })
}

fn why_refused(change: &Change) -> Reason {
    match change.action {
        Action::Delete | Action::Replace => Reason::DestructiveChange,
        _ if !change.reversible => Reason::IrreversibleChange,
        _ => Reason::ChangeNotAllowed,
    }
}

fn listing(mut sentences: Vec<String>) -> String {
    let more = sentences.split_off(sentences.len().min(MAX_NAMED)).len();
    sentences.extend((more > 0).then(|| format!("and {more} more")));
    sentences.join("; ")
}

fn unplanned_sentence(change: &Change) -> String {
    let Change { resource, path, .. } = change;
    match change.action {
        Action::Create => format!("{resource} ({}) was created", change.kind),
        Action::Replace => format!("{resource} ({}) was replaced", change.kind),
        Action::Delete => format!("{resource} is gone"),
        Action::Move => format!("{resource} got its key"),
        Action::Update if path.is_empty() => {
            format!("the Composition now gives {resource} other fields than planned")
        }
        Action::Update => format!("{resource} {path} changed to {}", shown(change.to.as_ref())),
    }
}

fn summary(plan: &PlanRecord) -> String {
    let with = |evidence| {
        plan.changes
            .iter()
            .filter(|change| change.evidence == Some(evidence))
            .count()
    };
    let method = if plan.method == Method::ServerDryRun {
        "by a server dry run"
    } else {
        "read-only"
    };
    let mut parts = vec![format!(
        "{} as predicted {method}",
        counted(plan.count as usize, "change")
    )];
    if plan.count > 0 {
        parts.push(format!(
            "{} observed, {} only acknowledged",
            with(Evidence::Observed),
            with(Evidence::Acknowledged)
        ));
    }
    let unapplied = plan
        .changes
        .iter()
        .filter(|change| change.expect == Some(Expect::Never))
        .count();
    if unapplied > 0 {
        parts.push(format!("{unapplied} stored and never applied"));
    }

    parts.extend(
        plan.not_restored
            .iter()
            .map(|left| format!("not restored: {} {}", left.resource, left.message)),
    );
    parts.join("; ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::{plan::ProviderDiff, reference::Kind};

    fn change(action: Action, path: &str, to: Value) -> Change {
        let (resource, kind, group) = (
            "instance".into(),
            "Instance".into(),
            "db.example.org".into(),
        );
        Change {
            resource,
            kind,
            group,
            action,
            path: path.into(),
            to: Some(to),
            reversible: true,
            ..Change::default()
        }
    }

    fn update(path: &str, to: Value) -> Change {
        change(Action::Update, path, to)
    }

    /// The reason for which a gate with this `providerDiff` stops the change of `shop/orders`.
    fn verdict(diff: Value, change: &Change) -> Option<String> {
        let gates: [Gate; 1] =
            [serde_json::from_value(json!({"name": "diff", "providerDiff": diff})).unwrap()];
        let gates = DiffGate::among(&gates, &Kind::default().named(Some("shop"), "orders"), None);
        judge(&gates, std::slice::from_ref(change), None).map(|objection| objection.trouble.reason)
    }

    #[test]
    fn what_cannot_be_undone_passes_only_where_its_action_is_named() {
        let (delete, upgrade) = (
            change(Action::Delete, "", json!(null)),
            Change {
                reversible: false,
                ..update("spec.version", json!("16"))
            },
        );
        assert_eq!(verdict(json!({}), &update("spec.size", json!(2))), None);
        assert_eq!(
            verdict(json!({}), &change(Action::Create, "", json!({}))),
            None
        );
        for diff in [json!({}), json!({"allow": [{"resource": "instance"}]})] {
            assert_eq!(
                verdict(diff.clone(), &delete).as_deref(),
                Some("DestructiveChange")
            );
            assert_eq!(
                verdict(diff, &upgrade).as_deref(),
                Some("IrreversibleChange")
            );
        }
        assert_eq!(
            verdict(
                json!({"allow": [{"resource": "inst*", "action": "Delete"}]}),
                &delete
            ),
            None
        );
        assert_eq!(
            verdict(
                json!({"allow": [{"path": "spec.version", "action": "Update", "to": 16}]}),
                &upgrade
            ),
            None
        );
    }

    #[test]
    fn with_a_list_every_given_field_of_an_entry_must_agree() {
        let cidr = update("spec.cidrs[1]", json!("b"));
        let cases = [
            (
                json!({"kind": "Instance.db.example.org", "path": "spec.cidrs"}),
                true,
            ),
            (
                json!({"path": "spec.cidrs", "to": ["a", "b"], "claims": ["shop/orders"]}),
                true,
            ),
            (json!({"path": "spec.cidrs", "to": ["a", "c"]}), false),
            (json!({"path": "spec.cidr"}), false),
            (json!({"kind": "Bucket"}), false),
            (
                json!({"resource": "instance", "claims": ["shop/carts"]}),
                false,
            ),
        ];
        for (entry, passes) in cases {
            assert_eq!(
                verdict(json!({"allow": [entry]}), &cidr).is_none(),
                passes,
                "{entry}"
            );
        }
        assert_eq!(
            verdict(json!({"allow": []}), &cidr).as_deref(),
            Some("ChangeNotAllowed")
        );
    }

    #[test]
    fn a_new_map_needs_an_entry_for_itself_or_for_each_field() {
        let diff = json!({"allow": [{"path": "spec.tags.team"}]});
        assert_eq!(
            verdict(diff.clone(), &update("spec.tags", json!({"team": "a"}))),
            None
        );
        assert!(
            verdict(
                diff,
                &update("spec.tags", json!({"team": "a", "cost": "b"}))
            )
            .is_some()
        );
    }

    #[test]
    fn a_rollback_may_delete_what_the_move_created_and_nothing_else() {
        let undone = PlanRecord {
            count: 1,
            changes: vec![change(Action::Create, "", json!({}))],
            ..PlanRecord::default()
        };
        let gates = DiffGate::among(&[], &ObjectRef::default(), Some(&undone));
        let delete = change(Action::Delete, "", json!(null));
        assert_eq!(judge(&gates, std::slice::from_ref(&delete), None), None);
        assert!(
            judge(
                &gates,
                &[Change {
                    resource: "other".into(),
                    ..delete
                }],
                None
            )
            .is_some()
        );
    }

    #[test]
    fn a_move_whose_fingerprints_were_dropped_does_not_pass() {
        let plan = PlanRecord {
            count: 1,
            fingerprints_dropped: true,
            ..PlanRecord::default()
        };
        let gate = &DiffGate::among(&[], &ObjectRef::default(), None)[0];
        let objection = gate.objection(&gate.record(&plan, &[], Timestamp::UNIX_EPOCH));
        assert_eq!(objection.unwrap().trouble.reason, "PlanIncomplete");
    }

    #[test]
    fn an_advisory_gate_records_what_it_would_have_stopped_and_leaves_the_default_guard() {
        let gates = [Gate {
            name: "diff".into(),
            advisory: true,
            provider_diff: Some(ProviderDiff::default()),
            ..Gate::default()
        }];
        let gates = DiffGate::among(&gates, &ObjectRef::default(), None);
        let plan = PlanRecord {
            changes: vec![change(Action::Delete, "", json!(null))],
            ..PlanRecord::default()
        };
        let record = gates[0].record(&plan, &[], Timestamp::UNIX_EPOCH);
        assert_eq!(gates[0].objection(&record), None);
        assert_eq!(
            judge(&gates, &plan.changes, None).unwrap().gate,
            DEFAULT_GATE
        );
        assert_eq!(
            (record.outcome, record.reason.as_str()),
            (Some(Outcome::Failed), "DestructiveChange")
        );
    }
}
