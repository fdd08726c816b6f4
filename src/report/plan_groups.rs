//! Claims with the same changes, taken together, so that a plan reads the same for ten claims as for ten thousand.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use super::value_diff;
use crate::{
    api::{
        plan::{Action, Change, Expect, Rollback, RollbackVerdict, shown, shown_transition},
        text::{clip, counted},
    },
    decide::plan::run_plan::{ClaimPlan, RunPlan, Verdict},
    model::field_path::FieldPath,
};

/// How many different values of one change are spelt out.
const MAX_VARIANTS: usize = 3;
/// How many fields of a new resource are shown, unless all are asked for.
const MAX_FIELDS: usize = 8;

/// How many differences within one long value are shown, and how much of each, unless all are asked for.
const MAX_DIFFERENCES: usize = 12;
const DIFFERENCE_BYTES: usize = 360;

/// A change without its values, which often hold a claim's own name.
type Shape<'a> = (&'a str, &'a str, Action, &'a str, bool);

fn shape(change: &Change) -> Shape<'_> {
    (
        &change.resource,
        &change.kind,
        change.action,
        &change.path,
        change.reversible,
    )
}

pub struct ClaimGroup<'a> {
    pub claims: Vec<&'a ClaimPlan>,
    /// The changes that set it apart, each with its variants, the rarest first.
    changes: Vec<Vec<Variant<'a>>>,
    /// It also has every change of the largest group.
    extends_largest: bool,
    /// It has a change that no claim before the last cohort has.
    pub is_untried: bool,
}

struct Variant<'a> {
    change: &'a Change,
    claims: Vec<&'a ClaimPlan>,
}

/// One line of a diff.
#[derive(Serialize)]
pub struct Line {
    /// `+`, `-`, `~`, or `!` for what cannot be undone. A space continues the line before.
    pub sign: char,
    pub text: String,
}

/// The claims that would move or are blocked: blocked groups first, then the smallest.
pub fn groups<'a>(plan: &'a RunPlan, claims: &[&'a ClaimPlan]) -> Vec<ClaimGroup<'a>> {
    let last = plan
        .course
        .cohorts
        .last()
        .map(|cohort| cohort.name.as_str());
    let early = plan
        .claims
        .iter()
        .filter(|claim| claim.verdict() != Verdict::Held && Some(claim.cohort.as_str()) != last);
    let tried: BTreeSet<Shape<'_>> = early
        .flat_map(|claim| claim.preview.changes.iter().map(shape))
        .collect();

    let mut alike: BTreeMap<(Option<&str>, BTreeSet<Shape<'a>>), Vec<&'a ClaimPlan>> =
        BTreeMap::new();
    for claim in claims
        .iter()
        .filter(|claim| claim.verdict() != Verdict::Held)
    {
        let reason = claim
            .objection
            .as_ref()
            .map(|objection| objection.trouble.reason.as_str());
        alike
            .entry((reason, claim.preview.changes.iter().map(shape).collect()))
            .or_default()
            .push(claim);
    }
    let largest = alike
        .iter()
        .max_by_key(|(_, claims)| claims.len())
        .map(|((_, shapes), _)| shapes.clone())
        .unwrap_or_default();
    let group =
        |((reason, shapes), claims): ((Option<&str>, BTreeSet<Shape<'a>>), Vec<&'a ClaimPlan>)| {
            let extends_largest =
                !largest.is_empty() && shapes.len() > largest.len() && shapes.is_superset(&largest);
            let own = shapes
                .iter()
                .filter(|shape| !extends_largest || !largest.contains(*shape));
            let changes = own.map(|shape| variants(*shape, &claims)).collect();
            ClaimGroup {
                changes,
                extends_largest,
                is_untried: reason.is_none() && !shapes.is_subset(&tried),
                claims,
            }
        };
    let mut groups: Vec<ClaimGroup<'a>> = alike.into_iter().map(group).collect();
    groups.sort_by_key(|group| {
        (
            group.blocked().is_none(),
            group.changes.is_empty(),
            group.claims.len(),
        )
    });
    groups
}

fn variants<'a>(wanted: Shape<'_>, claims: &[&'a ClaimPlan]) -> Vec<Variant<'a>> {
    let mut by_values: BTreeMap<String, Variant<'a>> = BTreeMap::new();
    for claim in claims {
        for change in claim
            .preview
            .changes
            .iter()
            .filter(|change| shape(change) == wanted)
        {
            let values = format!(
                "{:?} {:?} {} {}",
                change.from, change.to, change.note, change.expect_note
            );
            by_values
                .entry(values)
                .or_insert_with(|| Variant {
                    change,
                    claims: Vec::new(),
                })
                .claims
                .push(claim);
        }
    }
    let mut variants: Vec<Variant<'a>> = by_values.into_values().collect();
    variants.sort_by_key(|variant| variant.claims.len());
    variants
}

impl ClaimGroup<'_> {
    /// Why the first of its claims is blocked.
    pub fn blocked(&self) -> Option<(String, &str)> {
        self.claims.first()?.why()
    }

    pub fn names(&self) -> Vec<String> {
        self.claims
            .iter()
            .map(|claim| claim.claim.to_string())
            .collect()
    }

    pub fn heading(&self) -> String {
        let changes = match (self.changes.len(), self.blocked()) {
            (0, Some(_)) => "the target cannot be composed".to_owned(),
            (0, None) => "no changes".to_owned(),
            (count, _) if self.extends_largest => {
                format!("the changes of the largest group, and {count} more")
            }
            (count, _) => counted(count, "change"),
        };
        format!("{}: {changes}", counted(self.claims.len(), "claim"))
    }

    /// The worst among its claims.
    pub fn rollback(&self) -> RollbackVerdict {
        let verdicts = self
            .claims
            .iter()
            .map(|claim| claim.preview.record.rollback.verdict);
        verdicts
            .max_by_key(|verdict| *verdict as u8)
            .unwrap_or_default()
    }

    /// The same with its basis, which is the weakest for Safe.
    pub(super) fn rollback_sentence(&self) -> String {
        let rollbacks = self
            .claims
            .iter()
            .map(|claim| &claim.preview.record.rollback);
        let verdict = self.rollback();
        let worst = rollbacks
            .filter(|rollback| rollback.verdict == verdict)
            .min_by_key(|rollback| (rollback.basis.is_none(), rollback.basis));
        worst.map(Rollback::sentence).unwrap_or_default()
    }

    pub fn diff(&self, is_full: bool) -> Vec<Line> {
        self.changes
            .iter()
            .flat_map(|variants| lines(variants, is_full))
            .collect()
    }
}

fn lines(variants: &[Variant<'_>], is_full: bool) -> Vec<Line> {
    let Some(Variant { change, claims }) = variants.first() else {
        return Vec::new();
    };
    let detail = |text: String| Line {
        sign: ' ',
        text: format!("    {text}"),
    };
    let (sign, title) = (
        sign(change),
        format!("{} ({})", change.resource, change.kind),
    );
    let mut lines = Vec::new();
    let title = if change.action == Action::Replace && change.is_to_field() {
        format!("{title}: replace, by")
    } else {
        title
    };
    match change.action {
        _ if change.is_to_field() && variants.len() == 1 => {
            lines.push(Line {
                sign,
                text: format!("{title} {}: {}", change.path, transition(change)),
            });
            lines.extend(differences(change, is_full).into_iter().map(detail));
        }
        _ if change.is_to_field() => {
            lines.push(Line {
                sign,
                text: format!("{title} {}", change.path),
            });
            let shown = if is_full {
                variants.len()
            } else {
                MAX_VARIANTS
            };
            for Variant { change, claims } in variants.iter().take(shown) {
                lines.push(detail(format!(
                    "{} for {}",
                    transition(change),
                    whose(claims)
                )));
                lines.extend(
                    differences(change, is_full)
                        .into_iter()
                        .map(|text| detail(format!("  {text}"))),
                );
            }
            lines.extend((variants.len() > shown).then(|| {
                detail(format!(
                    "and {}",
                    counted(variants.len() - shown, "other value")
                ))
            }));
        }
        action => {
            let example = claims
                .first()
                .filter(|_| variants.len() > 1 && change.to.is_some());
            let example = example
                .map(|claim| format!(", here as for {}", claim.claim))
                .unwrap_or_default();
            lines.push(Line {
                sign,
                text: format!("{title}: {}{example}", action.to_string().to_lowercase()),
            });
        }
    }
    let notes: BTreeSet<&String> = variants
        .iter()
        .map(|variant| &variant.change.note)
        .filter(|note| !note.is_empty())
        .collect();
    lines.extend(notes.into_iter().take(MAX_VARIANTS).cloned().map(detail));
    lines.extend(
        change
            .to
            .iter()
            .filter(|_| !change.is_to_field())
            .flat_map(|content| fields(content, is_full))
            .map(detail),
    );
    let evidence: BTreeSet<String> = variants
        .iter()
        .filter_map(|variant| evidence(variant.change))
        .collect();
    lines.extend(evidence.into_iter().map(detail));
    lines
}

fn evidence(change: &Change) -> Option<String> {
    let heading = match change.expect? {
        Expect::Never => "never applied",
        Expect::Deferred => "deferred",
        _ => "evidence",
    };
    Some(format!("{heading}: {}", change.expect_note))
}

fn sign(change: &Change) -> char {
    match change.action {
        Action::Create => '+',
        Action::Delete => '-',
        _ if change.is_destructive() => '!',
        _ => '~',
    }
}

pub(super) fn transition(change: &Change) -> String {
    match &change.provider_had {
        Some(had) => format!(
            "(unset; the provider has {}) -> {}",
            shown(Some(had)),
            shown(change.to.as_ref())
        ),
        None => shown_transition(change.from.as_ref(), change.to.as_ref()),
    }
}

fn differences(change: &Change, is_full: bool) -> Vec<String> {
    let all = value_diff::of_long_values(change);
    if is_full {
        return all;
    }
    let hidden = all.len().saturating_sub(MAX_DIFFERENCES);
    let shown = all
        .iter()
        .take(MAX_DIFFERENCES)
        .map(|text| clip(text, DIFFERENCE_BYTES));
    shown
        .chain(
            (hidden > 0)
                .then(|| format!("and {}; see -o wide", counted(hidden, "more difference"))),
        )
        .collect()
}

fn whose(claims: &[&ClaimPlan]) -> String {
    match claims {
        [only] => only.claim.to_string(),
        _ => counted(claims.len(), "claim"),
    }
}

pub(super) fn fields(content: &Value, is_full: bool) -> Vec<String> {
    let mut leaves = FieldPath::default().leaves(content);
    leaves.sort_by_key(|(path, _)| path.mirror().is_none());
    let hidden = leaves
        .split_off(if is_full {
            leaves.len()
        } else {
            leaves.len().min(MAX_FIELDS)
        })
        .len();
    let shown = leaves.iter().map(|(path, value)| match shown(Some(value)) {
        cut if is_full && cut.ends_with('…') => format!("{path}: {value}"),
        text => format!("{path}: {text}"),
    });
    shown
        .chain((hidden > 0).then(|| format!("and {}", counted(hidden, "more field"))))
        .collect()
}
