//! Claims whose plans each pass alone, and would take one name.

use std::collections::{BTreeMap, BTreeSet};

use super::{allow_list::DEFAULT_GATE, run_plan::ClaimPlan};
use crate::{
    api::text::some_of,
    model::{
        health::Trouble,
        inspection::{Objection, TakenName},
        reason::Reason,
    },
};

/// Blocks the claims that would create one object. Returns warnings of those that would manage one external thing.
pub(crate) fn object(claims: &mut [ClaimPlan]) -> Vec<String> {
    let mut takers: BTreeMap<TakenName, Vec<String>> = BTreeMap::new();
    for claim in claims
        .iter()
        .filter(|claim| claim.hold.is_none() && !claim.fits.is_empty())
    {
        for name in &claim.preview.takes {
            takers
                .entry(name.clone())
                .or_default()
                .push(claim.claim.to_string());
        }
    }
    takers.retain(|_, claims| claims.len() > 1);
    for claim in claims.iter_mut().filter(|claim| claim.hold.is_none()) {
        let shared = claim.preview.takes.iter().find_map(|taken| match taken {
            TakenName::Object(name) => Some((name, takers.get(taken)?)),
            TakenName::External(_) => None,
        });
        let Some((name, all)) = shared else { continue };
        let message = format!(
            "{} would each create {name}, and only one can; give it a name of each claim's own",
            some_of(all)
        );
        for fit in &mut claim.fits {
            fit.objection.get_or_insert_with(|| Objection {
                gate: DEFAULT_GATE.to_owned(),
                trouble: Trouble::new(Reason::NameTaken, &message),
            });
        }
    }
    let warning = |(taken, all): (&TakenName, &Vec<String>)| match taken {
        TakenName::External(name) => {
            let claims: BTreeSet<&String> = all.iter().collect();
            let claims = some_of(&Vec::from_iter(claims));
            Some(format!(
                "{} resources, of {claims}, would each manage {name}; deleting one deletes it for all",
                all.len()
            ))
        }
        TakenName::Object(_) => None,
    };
    takers.iter().filter_map(warning).collect()
}
