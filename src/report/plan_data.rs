//! A plan for programs: as data, and as rows.

use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{Value, json};

use super::{plan::PlanReport, plan_groups::ClaimGroup, table::Table};
use crate::{
    api::plan::Change,
    decide::plan::run_plan::{ClaimPlan, measure_totals},
};

/// The same as `data`, with one claim's part in memory at a time.
impl Serialize for PlanReport<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let (outline, mut map) = (self.outline(), out.serialize_map(None)?);
        for (key, value) in outline.as_object().into_iter().flatten() {
            match key.as_str() {
                "claims" => map.serialize_entry(key, &Claims(&self.claims))?,
                _ => map.serialize_entry(key, value)?,
            }
        }
        map.end()
    }
}

struct Claims<'a>(&'a [&'a ClaimPlan]);

impl Serialize for Claims<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.iter().map(|claim| claim_data(claim)))
    }
}

impl PlanReport<'_> {
    pub fn data(&self) -> Value {
        json!(self)
    }

    fn outline(&self) -> Value {
        let cohort = |name: &str| json!({"name": name, "claims": self.in_cohort(name).count()});
        let group = |group: &ClaimGroup<'_>| json!({"summary": group.heading(), "claims": group.names(), "rollback": group.rollback(), "untried": group.is_untried});
        json!({
            "verdict": self.plan.verdict(),
            "composition": self.composition,
            "target": self.plan.target,
            "method": self.method,
            "halt": self.plan.halt,
            "cohorts": self.plan.course.cohorts.iter().map(|each| cohort(&each.name)).collect::<Value>(),
            "groups": self.groups.iter().map(group).collect::<Value>(),
            "gatesCreate": self.gates_create(),
            "measures": measure_totals(&self.plan.claims),
            "warnings": self.warnings(),
            "unpinnedInputs": self.inputs,
            "claims": [],
        })
    }

    /// A row for each change, and one for a claim that has none.
    pub fn table(&self) -> Table {
        let mut table = Table::new(&[
            "NAMESPACE",
            "NAME",
            "COHORT",
            "VERDICT",
            "REASON",
            "ROLLBACK",
            "RESOURCE",
            "KIND",
            "ACTION",
            "PATH",
            "FROM",
            "TO",
            "REVERSIBLE",
            "NOTE",
            "MESSAGE",
        ]);
        for claim in &self.claims {
            let (reason, message) = claim.why().unwrap_or_default();
            let about = [
                claim.claim.namespace.clone().unwrap_or_default(),
                claim.claim.name.clone(),
                claim.cohort.clone(),
                claim.verdict().to_string(),
                reason,
                claim.preview.record.rollback.verdict.to_string(),
            ];
            let none = claim
                .preview
                .changes
                .is_empty()
                .then(<[String; 8]>::default);
            for cells in claim.preview.changes.iter().map(change_cells).chain(none) {
                table.row(
                    about
                        .iter()
                        .cloned()
                        .chain(cells)
                        .chain([message.to_owned()]),
                );
            }
        }
        table
    }
}

fn claim_data(claim: &ClaimPlan) -> Value {
    let (preview, reference) = (&claim.preview, &claim.claim);
    let mut data = json!({
        "kind": reference.kind,
        "namespace": reference.namespace.as_deref().unwrap_or_default(),
        "name": reference.name,
        "cohort": claim.cohort,
        "verdict": claim.verdict(),
        "from": claim.from_revision,
        "to": claim.target,
        "changes": preview.changes,
        "digest": preview.record.digest,
        "rollback": preview.record.rollback,
        "rules": preview.record.rules,
        "measures": preview.record.measures,
        "conflicts": preview.conflicts,
        "notes": preview.notes,
        "dependents": claim.dependents.iter().map(ToString::to_string).collect::<Value>(),
    });
    if let Some((reason, message)) = claim.why() {
        (data["reason"], data["message"]) = (reason.into(), message.into());
    }
    data
}

fn change_cells(change: &Change) -> [String; 8] {
    let cell = |value: &Option<Value>| match value {
        Some(Value::String(text)) => text.clone(),
        other => other.as_ref().map(Value::to_string).unwrap_or_default(),
    };
    let Change {
        resource,
        kind,
        action,
        path,
        from,
        to,
        reversible,
        note,
        ..
    } = change;
    [
        resource.clone(),
        kind.clone(),
        action.to_string(),
        path.clone(),
        cell(from),
        cell(to),
        reversible.to_string(),
        note.clone(),
    ]
}
