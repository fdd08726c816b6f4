//! Claims grouped by the changes that their promotions store.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::{
    api::{
        plan::{Change, PlanRecord, Rollback},
        promotion::ClaimPromotion,
    },
    decide::run::rollback::{counted_from, shown_changes},
};

const EXAMPLES: usize = 3;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangeGroup {
    /// How many claims have these changes.
    pub claims: usize,
    pub examples: Vec<String>,
    pub changes: Vec<Change>,
    /// The revision that they are counted from, where the claims' move off it was never verified.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counted_from: Option<u32>,
    /// Further changes, which the promotions had no room for.
    pub omitted: usize,
    pub destructive: bool,
    pub rollback: Rollback,
}

impl ChangeGroup {
    fn of(promotion: &ClaimPromotion, plan: &PlanRecord) -> Self {
        // Evidence belongs to the claim: one that has moved and one that has not still share their changes.
        let changes: Vec<Change> = shown_changes(promotion)
            .map(|change| Change {
                evidence: None,
                ..change
            })
            .collect();
        Self {
            claims: 0,
            counted_from: counted_from(promotion),
            examples: Vec::new(),
            omitted: (plan.count as usize).saturating_sub(changes.len()),
            destructive: changes.iter().any(Change::is_destructive),
            rollback: plan.rollback.clone(),
            changes,
        }
    }

    /// Changes that were not stored count as equal only under the same digest.
    fn key(&self, plan: &PlanRecord) -> String {
        serde_json::json!([self, (self.omitted > 0).then_some(&plan.digest)]).to_string()
    }
}

/// By key, each with the numbers of its members.
#[derive(Default)]
pub struct Grouping(BTreeMap<String, (ChangeGroup, Vec<usize>)>);

impl Grouping {
    /// A promotion without a plan joins no group.
    pub fn join(&mut self, member: usize, promotion: &ClaimPromotion) {
        let Some(plan) = promotion.plan() else { return };
        let group = ChangeGroup::of(promotion, plan);
        let (group, members) = self.0.entry(group.key(plan)).or_insert((group, Vec::new()));
        members.push(member);
        group.claims = members.len();
        if group.examples.len() < EXAMPLES {
            group.examples.push(promotion.spec.claim.to_string());
        }
    }

    /// The groups, destructive and rare ones first, and the place of each member's group among them.
    pub fn sorted(self) -> (Vec<ChangeGroup>, HashMap<usize, usize>) {
        let mut groups: Vec<(ChangeGroup, Vec<usize>)> = self.0.into_values().collect();
        groups.sort_by_key(|(group, _)| (!group.destructive, group.claims));
        let places = groups
            .iter()
            .enumerate()
            .flat_map(|(place, (_, members))| members.iter().map(move |member| (*member, place)))
            .collect();
        (groups.into_iter().map(|(group, _)| group).collect(), places)
    }
}
