//! What a move changes, which changes are allowed, and whether they can be undone.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    moved::{Moved, Rekey},
    reference::{Kind, ObjectRef},
    schema::{any_value, is_default},
    text::{clip, sha256_hex},
};
use crate::api::{
    team_rules::{ClaimMeasure, RuleEffect, RuleMatch},
    text::differing_parts,
};

/// Stands for a value that only a provider can supply later, or that follows from one.
pub const NOT_YET_KNOWN: &str = "(not yet known)";
/// Stands for a value that a function draws anew each time it runs.
pub const RANDOM: &str = "(random)";
pub const REDACTED: &str = "(redacted)";
/// Stands for a value that a promotion had no room for.
pub const TOO_LONG: &str = "(too long to store)";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProviderDiff {
    /// The changes that are expected. With a list, any other change is unexpected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128))]
    pub allow: Option<Vec<Allow>>,
}

/// Matches the changes that agree with every field given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Allow {
    /// The resource's key in the Composition. `*` stands for any text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// A kind, with or without its group: `Instance` or `Instance.rds.aws.upbound.io`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// A field, with everything below it. `[*]` stands for any key or index.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Deletions, replacements and irreversible changes pass only where their action is named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    /// With the action Delete or Replace: what must become of the old resource.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fate: Option<Fate>,
    /// The new value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub to: Option<Value>,
    /// The claims, as `namespace/name`, that the entry is for. Omitted: all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claims: Option<Vec<String>>,
    /// Also accepts a change that its provider will never apply. Its evidence is then `Stored`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unapplied: bool,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
pub enum Action {
    Create,
    #[default]
    Update,
    Replace,
    Delete,
    // The same object under a new key, by the run's `moved`.
    Move,
}

/// What becomes of a resource that is deleted or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum Fate {
    /// The object goes, and the external resource with it.
    Deleted,
    /// The object goes; the external resource stays.
    Orphaned,
    /// Both stay, but no composite resource lists the object any more.
    Abandoned,
}

/// What will count as the evidence for a change.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
pub enum Expect {
    /// The provider shows the new value, the new resource is Ready, or the old one is gone.
    Observed,
    /// Its own rollout is complete at its new generation.
    RolledOut,
    /// The provider reports `Synced` once it has made its update.
    Acknowledged,
    /// Nothing can confirm it, so `settle` must pass with no error.
    Settled,
    /// The API server holds it, and nothing else has to act.
    #[default]
    Stored,
    /// The provider holds it until a maintenance window, and then shows it.
    Deferred,
    /// Nothing will carry it out.
    Never,
}

/// How far the provider has confirmed a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum Evidence {
    /// The provider shows the new value, the rollout is complete, the new resource is Ready, or the old one is gone.
    Observed,
    /// The provider reports `Synced` after its update, or `settle` has passed with no error.
    Acknowledged,
    /// The API server holds the change, and nothing else acts on it.
    Stored,
}

/// What a verdict on undoing a change rests on, the weakest first.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
pub enum Basis {
    #[default]
    Nothing,
    /// The API server accepted the change in a dry run.
    DryRun,
    /// The generated table of what its provider replaces.
    Table,
    /// The CRD's own validation.
    Validation,
    /// A shipped rule, or the team's own.
    Rule,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    /// The resource's key in the Composition; under a nested composite, `parent/child`.
    pub resource: String,
    pub kind: String,
    /// The kind's API group.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub group: String,
    pub action: Action,
    /// The field that an Update changes.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub from: Option<Value>,
    /// The new value, or the content of a new resource. A Move has the old key in `from`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub to: Option<Value>,
    /// What the provider reported for a field that the spec did not set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub provider_had: Option<Value>,
    pub reversible: bool,
    /// What `reversible` and the rollback verdict rest on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<Basis>,
    /// For a Delete or Replace: what becomes of the old resource.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fate: Option<Fate>,
    /// What the change means, where its values do not say.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
    /// What will count as its evidence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expect: Option<Expect>,
    /// The same as a sentence. A promotion does not store it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub expect_note: String,
    /// A Helm release's revision before the move, where only a higher one shows that it was upgraded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider_revision: Option<i64>,
    /// After the move: how far the provider has confirmed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
}

impl Change {
    /// Whether it passes only where an allow entry names its action.
    pub fn is_destructive(&self) -> bool {
        matches!(self.action, Action::Replace | Action::Delete) || !self.reversible
    }

    /// What it is about, without its values.
    pub(crate) fn subject(&self) -> String {
        if self.path.is_empty() {
            format!("{} {} ({})", self.action, self.resource, self.kind)
        } else {
            format!("{} ({}) {}", self.resource, self.kind, self.path)
        }
    }

    /// Whether it is to one field. A field can also replace what is inside a wrapper.
    pub(crate) fn is_to_field(&self) -> bool {
        self.action == Action::Update || !self.path.is_empty()
    }

    /// Without the content of a new resource, which holds its claim's own names.
    pub(crate) fn without_content(&self) -> Self {
        Self {
            to: self.to.clone().filter(|_| self.is_to_field()),
            ..self.clone()
        }
    }

    fn values(&mut self) -> impl Iterator<Item = &mut Value> {
        self.from
            .iter_mut()
            .chain(&mut self.to)
            .chain(&mut self.provider_had)
    }
}

/// The most of one value that a sentence shows.
pub(crate) const SHOWN_BYTES: usize = 200;

/// An old and a new value as they read in a sentence. Of two long ones, it shows where they differ.
pub(crate) fn shown_transition(from: Option<&Value>, to: Option<&Value>) -> String {
    let texts = from
        .zip(to)
        .map(|(from, to)| (from.to_string(), to.to_string()));
    let [from, to] = match texts {
        Some((from, to))
            if from.len().min(to.len()) > SHOWN_BYTES / 2
                && from.len().max(to.len()) > SHOWN_BYTES =>
        {
            differing_parts(&from, &to).map(|part| clip(&part, SHOWN_BYTES))
        }
        _ => [from, to].map(shown),
    };
    format!("{from} -> {to}")
}

/// Shown for what an unverified move set, which the next promotion does not store.
pub(crate) const UNVERIFIED: &str = "(unverified value)";

/// A value as it reads in a sentence.
pub fn shown(value: Option<&Value>) -> String {
    match value {
        None => "(unset)".to_owned(),
        Some(Value::String(text)) if is_stand_in(text) || text == UNVERIFIED => text.clone(),
        Some(value) => clip(&value.to_string(), SHOWN_BYTES),
    }
}

/// Whether this text takes the place of a value that cannot be given.
pub fn is_stand_in(text: &str) -> bool {
    [NOT_YET_KNOWN, RANDOM, REDACTED, TOO_LONG].contains(&text)
}

impl std::fmt::Display for Change {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "{} {} ({})",
            self.action, self.resource, self.kind
        )?;
        if self.is_to_field() {
            let transition = shown_transition(self.from.as_ref(), self.to.as_ref());
            write!(formatter, " {}: {transition}", self.path)?;
        }
        if self.note.is_empty() {
            Ok(())
        } else {
            write!(formatter, ": {}", self.note)
        }
    }
}

/// Who said what the changed objects will hold.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
pub enum Method {
    /// revroll, from the render, the field ownership and the schema.
    #[default]
    Predicted,
    /// The API server, in a dry run with its admission and validation.
    ServerDryRun,
}

/// The part of a claim's plan that its promotion stores.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanRecord {
    /// A hash of all the changes. Planning the same move again gives the same digest.
    pub digest: String,
    /// Where the plan is too large for its promotion: what the names of the PromotionPlans that hold it start with.
    /// The other fields here are then only a summary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stored_in: Option<String>,
    /// How many changes there are, including any that `changes` has no room for.
    pub count: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    pub rollback: Rollback,
    #[serde(default)]
    pub method: Method,
    /// Later stages of the pipeline could not be foreseen, so it may create more than `changes` lists.
    #[serde(default, skip_serializing_if = "is_default")]
    pub open_ended: bool,
    /// Some change has no evidence but `settle` passing with no error.
    #[serde(default, skip_serializing_if = "is_default")]
    pub settles: bool,
    /// Short hashes of each resource's fields before the move, by which an unplanned change is noticed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub fingerprints: BTreeMap<String, String>,
    /// There was no room for `fingerprints`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fingerprints_dropped: bool,
    /// A hash of the claim's settings when it was planned, by which an owner's edit is noticed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub settings: String,
    /// A hash of all else that the render rested on: required resources, annotations and nested composite resources.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub surroundings: String,
    /// The objects that must go, as `namespace/name` by `Kind apiVersion`. No names: any of that kind.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub leaving: BTreeMap<String, Vec<String>>,
    /// The resources whose keys are rewritten in the claim's slot.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rekeys: Vec<Rekey>,
    /// The entries of `moved` that a rollback reverses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub moved: Vec<Moved>,
    /// The team's rules that warn of the move, or want it approved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<RuleMatch>,
    /// The team's measures, summed over the claim's resources.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub measures: Vec<ClaimMeasure>,
    /// After a rollback: what is not as it was before the move.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_restored: Vec<NotRestored>,
}

/// Something that a rollback did not bring back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NotRestored {
    pub resource: String,
    pub message: String,
    /// The command that would restore it, where there is one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub patch: String,
}

/// Ends the part of a fingerprint that is always kept. What follows only serves to name a field.
pub const FINGERPRINT_DETAIL: char = '~';

/// The fingerprint of a resource that the move creates.
pub(crate) const NEW_FINGERPRINT: &str = "new";

/// What a resource's key becomes in `fingerprints` when room is short.
pub fn short_key(key: &str) -> String {
    format!("#{}", &sha256_hex(key)[..6])
}

impl PlanRecord {
    pub(crate) fn add_leaving(&mut self, object: &ObjectRef) {
        let key = format!("{} {}", object.kind, object.api_version);
        self.leaving
            .entry(key)
            .or_default()
            .push(object.to_string());
    }

    /// What [`Self::add_leaving`] stored.
    pub(crate) fn leaving_by_kind(&self) -> Vec<(Kind, &[String])> {
        let mut by_kind = Vec::new();
        for (key, names) in &self.leaving {
            let (kind, api_version) = key.split_once(' ').unwrap_or_default();
            by_kind.push((Kind::new(api_version, kind), names.as_slice()));
        }
        by_kind
    }

    /// Whether `fingerprints` covers every resource, so that one without a fingerprint was not planned.
    pub fn has_fingerprints(&self) -> bool {
        !self.fingerprints_dropped && !self.digest.is_empty()
    }

    /// False for a summary, and for a plan that format 1 cut to fit its promotion.
    pub(crate) fn is_whole(&self) -> bool {
        let is_cut = |change: &Change| {
            [&change.from, &change.to, &change.provider_had]
                .into_iter()
                .flatten()
                .any(|value| value == TOO_LONG)
        };
        let has_detail =
            |print: &String| print == NEW_FINGERPRINT || print.contains(FINGERPRINT_DETAIL);
        self.stored_in.is_none()
            && !self.fingerprints_dropped
            && self.changes.len() >= self.count as usize
            && !self.changes.iter().any(is_cut)
            && self.fingerprints.values().all(has_detail)
    }

    pub(crate) fn needs_approval(&self) -> bool {
        self.rules
            .iter()
            .any(|matched| matched.effect == RuleEffect::RequireApproval)
    }

    /// What a person needs at a glance. No check may rest on it.
    pub(crate) fn summary(&self, stored_in: Option<String>) -> Self {
        const MOST: usize = 24;
        Self {
            digest: self.digest.clone(),
            stored_in,
            count: self.count,
            changes: self
                .changes
                .iter()
                .take(MOST)
                .map(Change::without_content)
                .collect(),
            rollback: Rollback {
                verdict: self.rollback.verdict,
                basis: self.rollback.basis,
                because: self.rollback.because.iter().take(MOST).cloned().collect(),
                backup: self.rollback.backup.clone(),
            },
            method: self.method,
            open_ended: self.open_ended,
            settles: self.settles,
            fingerprints: BTreeMap::new(),
            fingerprints_dropped: true,
            settings: self.settings.clone(),
            surroundings: String::new(),
            leaving: BTreeMap::new(),
            rekeys: Vec::new(),
            moved: Vec::new(),
            rules: self.rules.iter().take(MOST).cloned().collect(),
            measures: self.measures.clone(),
            not_restored: self.not_restored.iter().take(MOST).cloned().collect(),
        }
    }

    /// Gives up the least needed detail, to save room. False when nothing more can go.
    pub fn shrink(&mut self) -> bool {
        self.drop_long_values(400)
            || self.drop_fingerprint_detail(400)
            || self.drop_notes()
            || self.drop_long_values(100)
            || self.shorten_keys()
            || self.drop_fingerprint_detail(0)
            || (self.rollback.because.len() > 1 && self.rollback.because.pop().is_some())
            || (self.rules.len() > 1 && self.rules.pop().is_some())
            || self.drop_leaving_names(4)
            || (self.changes.len() > 1 && self.changes.pop().is_some())
            || (self.not_restored.len() > 1 && self.not_restored.pop().is_some())
            || self.drop_leaving_names(0)
            || self.drop_fingerprints()
            || self.changes.pop().is_some()
    }

    fn drop_long_values(&mut self, max_bytes: usize) -> bool {
        let long = self
            .changes
            .iter_mut()
            .flat_map(Change::values)
            .filter(|value| value.to_string().len() > max_bytes);
        long.map(|value| *value = TOO_LONG.into()).count() > 0
    }

    fn drop_notes(&mut self) -> bool {
        self.changes
            .iter_mut()
            .filter(|change| !change.note.is_empty())
            .map(|change| change.note.clear())
            .count()
            > 0
    }

    fn drop_fingerprint_detail(&mut self, max_bytes: usize) -> bool {
        let detailed = self
            .fingerprints
            .values_mut()
            .filter(|print| print.len() > max_bytes);
        let detailed = detailed.filter_map(|print| Some((print.find(FINGERPRINT_DETAIL)?, print)));
        detailed
            .max_by_key(|(_, print)| print.len())
            .map(|(end, print)| print.truncate(end))
            .is_some()
    }

    fn shorten_keys(&mut self) -> bool {
        let is_long = |key: &str| key.len() > 12;
        let any = self.fingerprints.keys().any(|key| is_long(key));
        let prints = std::mem::take(&mut self.fingerprints).into_iter();
        self.fingerprints = prints
            .map(|(key, print)| (if is_long(&key) { short_key(&key) } else { key }, print))
            .collect();
        any
    }

    fn drop_leaving_names(&mut self, max_names: usize) -> bool {
        let many = self
            .leaving
            .values_mut()
            .filter(|names| names.len() > max_names);
        many.max_by_key(|names| names.len())
            .map(Vec::clear)
            .is_some()
    }

    fn drop_fingerprints(&mut self) -> bool {
        let any = !std::mem::take(&mut self.fingerprints).is_empty();
        self.fingerprints_dropped |= any;
        any
    }
}

/// Whether returning to the previous revision undoes the move.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rollback {
    pub verdict: RollbackVerdict,
    /// The changes that decide a verdict other than Safe, or that keep a Safe one from an automatic rollback.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub because: Vec<String>,
    /// What the verdict rests on; for Safe, the weakest among the changes. Only Safe by a Rule goes back automatically.
    /// A verdict that has none stands as it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<Basis>,
    /// The ClaimBackup that was taken before the move.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup: Option<String>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
pub enum RollbackVerdict {
    Safe,
    #[default]
    Unknown,
    Unsafe,
}

impl Rollback {
    /// That a provider accepts a change, or makes it in place, does not show that it can be undone.
    pub(crate) fn is_automatic(&self) -> bool {
        self.verdict == RollbackVerdict::Safe && self.basis.is_none_or(|basis| basis == Basis::Rule)
    }

    /// A sentence to add to a message, where there is a backup.
    pub(crate) fn backup_advice(&self) -> String {
        let advice = |name: &String| {
            format!(
                ". Its backup from before the move is {name}: `revroll backups {name}` shows how to restore it"
            )
        };
        self.backup.as_ref().map(advice).unwrap_or_default()
    }

    /// Takes in the verdict on further changes.
    pub(crate) fn include(&mut self, other: &Self) {
        self.backup = other.backup.clone().or(self.backup.take());
        if self.verdict == RollbackVerdict::Safe && other.verdict == RollbackVerdict::Safe {
            self.basis = self.basis.into_iter().chain(other.basis).min();
        } else if other.verdict as u8 > self.verdict as u8 {
            self.worsen(other.verdict, &other.because);
            self.verdict = other.verdict;
            self.basis = other.basis;
        }
        if other.verdict == self.verdict {
            self.because.retain(|known| !other.because.contains(known));
            self.because.splice(..0, other.because.iter().cloned());
        }
    }

    /// The verdict and its basis, as people read them.
    pub(crate) fn sentence(&self) -> String {
        let basis = match (self.verdict == RollbackVerdict::Safe, self.basis) {
            (_, None) | (false, Some(Basis::Nothing | Basis::DryRun)) => "",
            (_, Some(Basis::Rule)) => ", by a rule",
            (_, Some(Basis::Validation)) => ", by the CRD's validation",
            (false, Some(Basis::Table)) => ", by the table of replacements",
            (true, Some(Basis::Table)) => {
                " as far as the table of replacements shows, so not automatic"
            }
            (true, Some(Basis::DryRun)) => " as far as a dry run shows, so not automatic",
            (true, Some(Basis::Nothing)) => {
                " for all that is known, with no rule behind it, so not automatic"
            }
        };
        format!("{}{basis}{}", self.verdict, self.backup_advice())
    }

    /// Lowers the verdict to `verdict`, if there are causes and it is not as low already.
    pub(crate) fn worsen(&mut self, verdict: RollbackVerdict, causes: &[String]) {
        if causes.is_empty() || (verdict as u8) < (self.verdict as u8) {
            return;
        }
        if self.verdict == RollbackVerdict::Safe {
            self.because.clear();
        }
        if self.verdict != verdict {
            self.basis = None;
        }
        self.verdict = verdict;
        self.because.retain(|known| !causes.contains(known));
        self.because.splice(..0, causes.iter().cloned());
    }
}
