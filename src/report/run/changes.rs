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

/// The groups, destructive and rare ones first, and the place of each promotion's group among them.
pub fn group(promotions: &[ClaimPromotion]) -> (Vec<ChangeGroup>, Vec<Option<usize>>) {
    let mut groups: BTreeMap<String, ChangeGroup> = BTreeMap::new();
    let mut join = |promotion: &ClaimPromotion| {
        let plan = promotion.status.as_ref()?.plan.as_ref()?;
        let group = ChangeGroup::of(promotion, plan);
        let key = group.key(plan);
        let group = groups.entry(key.clone()).or_insert(group);
        group.claims += 1;
        if group.examples.len() < EXAMPLES {
            group.examples.push(promotion.spec.claim.to_string());
        }
        Some(key)
    };
    let keys: Vec<Option<String>> = promotions.iter().map(&mut join).collect();
    let mut groups: Vec<(String, ChangeGroup)> = groups.into_iter().collect();
    groups.sort_by_key(|(_, group)| (!group.destructive, group.claims));
    let places: HashMap<&String, usize> = groups
        .iter()
        .enumerate()
        .map(|(place, (key, _))| (key, place))
        .collect();
    let places = keys
        .iter()
        .map(|key| places.get(key.as_ref()?).copied())
        .collect();
    (groups.into_iter().map(|(_, group)| group).collect(), places)
}
