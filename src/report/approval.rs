//! What an approver sees: the plan of the cohort that waits, and the evidence of those before it.

use std::collections::BTreeMap;

use super::{
    plan_groups::{fields, transition},
    table::Table,
    terminal::{faint, line, strong},
    value_diff,
};
use crate::{
    api::{
        gate::{GateRecord, Outcome},
        plan::Change,
        promotion::{ClaimPromotion, PromotionPhase},
        reference::ObjectRef,
        rollout_status::CohortStatus,
        team_rules::MeasureTotal,
        text::{counted, some_of},
    },
    decide::plan::team_rules,
    model::measures::MeasureSums,
};

pub fn briefing(cohort: &CohortStatus, promotions: &[ClaimPromotion]) -> String {
    let members: Vec<&ClaimPromotion> = promotions
        .iter()
        .filter(|promotion| {
            promotion.spec.cohort == cohort.name && promotion.phase() == PromotionPhase::Planned
        })
        .collect();
    let title = format!(
        "Cohort {} moves {}",
        cohort.name,
        counted(members.len(), "claim")
    );
    let evidence = evidence(promotions);
    let evidence = if evidence.is_empty() {
        "No gate has run yet.\n".to_owned()
    } else {
        evidence.text(true)
    };
    let digest = faint(format!("plan {}", cohort.plan_digest));
    format!(
        "{}\n{digest}\n\n{}{}{}\n{evidence}",
        strong(title),
        plans(&members),
        measures(&members, promotions),
        strong("Evidence so far")
    )
}

/// The cohort's own sums, and those of the claims that are verified already.
fn measures(members: &[&ClaimPromotion], all: &[ClaimPromotion]) -> String {
    let share = |promotion: &ClaimPromotion| {
        MeasureSums::of_claim(promotion.plan().map_or(&[], |plan| &plan.measures), true)
    };
    let verified = all
        .iter()
        .filter(|promotion| promotion.phase() == PromotionPhase::Verified);
    let earlier = verified.map(share).collect::<MeasureSums>().totals();
    let of_total = |total: &MeasureTotal| {
        let earlier = earlier.iter().find(|earlier| earlier.name == total.name);
        let earlier = earlier.map(|earlier| {
            format!(
                "; the verified claims were planned at {} and observed at {}",
                earlier.planned, earlier.observed
            )
        });
        format!("  {total}{}\n", earlier.unwrap_or_default())
    };
    let lines: String = members
        .iter()
        .copied()
        .map(share)
        .collect::<MeasureSums>()
        .totals()
        .iter()
        .map(of_total)
        .collect();
    if lines.is_empty() {
        lines
    } else {
        format!("{}\n{lines}\n", strong("Measures"))
    }
}

/// Claims with the same changes are shown once.
fn plans(members: &[&ClaimPromotion]) -> String {
    let mut groups: BTreeMap<Vec<String>, Vec<&ClaimPromotion>> = BTreeMap::new();
    for promotion in members {
        groups
            .entry(plan_lines(promotion))
            .or_default()
            .push(promotion);
    }
    let group = |(lines, members): (&Vec<String>, &Vec<&ClaimPromotion>)| {
        let claims: Vec<&ObjectRef> = members.iter().map(|member| &member.spec.claim).collect();
        let contents = members
            .first()
            .map(|first| new_resources(first))
            .unwrap_or_default();
        let changes: String = lines
            .iter()
            .chain(&contents)
            .map(|text| format!("  {}\n", line(text)))
            .collect();
        format!("{}\n{changes}\n", line(some_of(&claims)))
    };
    groups.iter().map(group).collect()
}

/// These hold each claim's own names, so one claim stands for its group.
fn new_resources(promotion: &ClaimPromotion) -> Vec<String> {
    let mut lines = Vec::new();
    for change in promotion.plan().into_iter().flat_map(|plan| &plan.changes) {
        if let Some(content) = change.to.as_ref().filter(|_| !change.is_to_field()) {
            lines.push(format!(
                "the new {} of {}:",
                change.resource, promotion.spec.claim
            ));
            lines.extend(
                fields(content, true)
                    .iter()
                    .map(|field| format!("    {field}")),
            );
        }
    }
    lines
}

fn plan_lines(promotion: &ClaimPromotion) -> Vec<String> {
    let Some(plan) = promotion.plan() else {
        return vec!["no plan is stored".to_owned()];
    };
    let mut lines: Vec<String> = plan.changes.iter().flat_map(change).collect();
    match (plan.count as usize).saturating_sub(plan.changes.len()) {
        0 if lines.is_empty() => lines.push("no resource changes".to_owned()),
        0 => {}
        more => lines.push(format!(
            "and {} that `revroll plan` shows",
            counted(more, "further change")
        )),
    }
    lines.extend(plan.rules.iter().map(team_rules::sentence));
    let because = (!plan.rollback.because.is_empty())
        .then(|| format!(": {}", plan.rollback.because.join("; ")));
    lines.push(format!(
        "rollback: {}{}",
        plan.rollback.sentence(),
        because.unwrap_or_default()
    ));
    lines
}

fn change(change: &Change) -> Vec<String> {
    let mut head = format!("{} {} ({})", change.action, change.resource, change.kind);
    if !change.path.is_empty() {
        head += &format!(" {}: {}", change.path, transition(change));
    }
    if let Some(fate) = change.fate {
        head += &format!(": the old resource is {}", fate.to_string().to_lowercase());
    }
    let differences = value_diff::of_long_values(change)
        .into_iter()
        .map(|text| format!("    {text}"));
    [head].into_iter().chain(differences).collect()
}

/// For each cohort and gate, the verdicts, and the words of the worst one.
fn evidence(promotions: &[ClaimPromotion]) -> Table {
    let mut groups: Vec<((&str, &str), Vec<&GateRecord>)> = Vec::new();
    for promotion in promotions {
        let records = promotion.status.iter().flat_map(|status| &status.gates);
        for record in records.filter(|record| record.outcome.is_some()) {
            let key = (promotion.spec.cohort.as_str(), record.name.as_str());
            match groups.iter_mut().find(|(known, _)| *known == key) {
                Some((_, records)) => records.push(record),
                None => groups.push((key, vec![record])),
            }
        }
    }
    let mut table = Table::new(&["COHORT", "GATE", "PASSED", "EXAMPLE"]);
    for ((cohort, gate), records) in groups {
        let passed = |record: &GateRecord| record.outcome == Some(Outcome::Passed);
        let example = records
            .iter()
            .min_by_key(|record| passed(record))
            .map_or("", |record| &record.message);
        let score = format!(
            "{}/{}",
            records.iter().filter(|record| passed(record)).count(),
            records.len()
        );
        table.row([cohort, gate, &score, example]);
    }
    table
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::report::samples::promotion;

    #[test]
    fn equal_plans_are_shown_once_and_a_failed_advisory_gate_is_the_example() {
        let plan = json!({"phase": "Planned", "plan": {"digest": "", "count": 2, "rollback": {"verdict": "Safe"},
            "changes": [{"resource": "instance", "kind": "Instance", "action": "Update", "path": "spec.days",
                "from": 7, "to": 14, "reversible": true}]}});
        let verified = |outcome: &str| json!({"phase": "Verified", "gates": [{"name": "lag", "outcome": outcome, "message": outcome}]});
        let promotions = [
            promotion("a", plan.clone()),
            promotion("b", plan),
            promotion("c", verified("Passed")),
            promotion("d", verified("Failed")),
        ];
        let text = briefing(
            &CohortStatus {
                name: "first".into(),
                ..CohortStatus::default()
            },
            &promotions,
        );
        let plans = "shop/a, shop/b\n  Update instance (Instance) spec.days: 7 -> 14\n  and 1 further change";
        assert!(
            text.contains(plans) && text.contains("1/2      Failed"),
            "{text}"
        );
    }
}
