//! Why a claim stays where it is.

use jiff::Timestamp;

use crate::{
    api::{
        duration::Duration,
        names,
        promotion::HoldReason,
        reference::ObjectRef,
        selector::{Labels, as_query, has_all},
    },
    decide::spec::{
        rules::CompiledConflict,
        windows::{Calendar, Recurring},
    },
    expr::{Escape, Variables},
    model::{
        claim::{Claim, UpdatePolicy},
        findings::{DELETING, PAUSED, REKEYING, why_unbound},
    },
};

/// A run waits this long for an owner's window. A claim whose window is further off is left behind.
const LONGEST_WAIT: Duration = Duration::from_secs(31 * 86_400);

#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    pub reason: HoldReason,
    pub message: String,
    /// The relative whose owner it comes from.
    pub by: Option<Box<ObjectRef>>,
}

impl Hold {
    fn of_relative(reason: HoldReason, relative: &Claim, message: String) -> Self {
        Self {
            reason,
            message,
            by: Some(relative.reference().clone().into()),
        }
    }

    pub fn new(reason: HoldReason, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: message.into(),
            by: None,
        }
    }
}

/// The holds that a claim's own objects show. One that is on the target needs no write, so fewer apply.
pub fn standing(claim: &Claim, target: &str, now: Timestamp) -> Option<Hold> {
    if claim.is_deleting() {
        return Some(Hold::new(HoldReason::Deleting, DELETING));
    }
    if claim.is_unbound() {
        return Some(Hold::new(HoldReason::Unbound, why_unbound(claim)));
    }
    if claim.rekeying().is_some() {
        return Some(Hold::new(HoldReason::Rekeying, REKEYING));
    }
    if claim.is_paused() {
        return Some(Hold::new(HoldReason::Paused, PAUSED));
    }
    if claim.is_on(target) {
        return None;
    }
    owner_hold(claim, now).or_else(|| {
        let manager = claim.manager()?;
let mut message = format!("{manager} declares its revision or Automatic, and would take a move back");
if manager.starts_with("argocd") {
    message += &format!("; if Git declares neither and Argo CD only copies them, set {}: \"true\" in the manifest", names::SYNC_IGNORES_REVISION);
}
        Some(Hold::new(HoldReason::ManagedElsewhere, message))
    })
}

/// As [`standing`], and an owner's hold covers all that their claim composes.
pub(crate) fn standing_among(
    claim: &Claim,
    composers: &[Claim],
    target: &str,
    now: Timestamp,
) -> Option<Hold> {
    let inherited = |composer: &Claim| {
        let hold = owner_hold(composer, now)?;
        Some(Hold::of_relative(
            hold.reason,
            composer,
            format!(
                "{}, which composes it, is on hold: {}",
                composer.reference(),
                hold.message
            ),
        ))
    };
    standing(claim, target, now).or_else(|| {
        composers
            .iter()
            .filter(|_| !claim.is_on(target))
            .find_map(inherited)
    })
}

/// Why the move would go against the owner of a nested composite resource that it changes.
pub(crate) fn of_reached(
    child: &Claim,
    calendar: Option<&Calendar>,
    now: Timestamp,
) -> Option<Hold> {
    let outside = || {
        let opens = owner_window(child)?
            .ok()
            .and_then(|window| calendar?.next_opening(Some(&window), now));
        calendar.and(
            (opens != Some(now))
                .then(|| Hold::new(HoldReason::OutsideWindow, "its window is not open")),
        )
    };
    let hold = owner_hold(child, now).or_else(outside)?;
    let name = child.reference();
    Some(Hold::of_relative(
        hold.reason,
        child,
        format!(
            "the move would change its {} {name}, which is held: {}",
            name.kind, hold.message
        ),
    ))
}

/// Either annotation holds by itself. A time that cannot be read never runs out.
pub fn owner_hold(claim: &Claim, now: Timestamp) -> Option<Hold> {
    let wishes = claim
        .wishes()
        .filter(|wishes| wishes.hold.is_some() || wishes.hold_until.is_some())?;
    let why = wishes
        .hold
        .as_deref()
        .filter(|why| !why.is_empty())
        .unwrap_or("its owner put a hold on it");
    let message = match wishes
        .hold_until
        .as_deref()
        .map(|text| (text, end_of_hold(text)))
    {
        None => why.to_owned(),
        Some((_, Some(end))) if end <= now => return None,
        Some((_, Some(end))) => format!("{why} (until {end})"),
        Some((text, None)) => {
            format!(
                "{why} ({} is {text:?}, not a time like 2027-01-31T00:00:00Z)",
                names::HOLD_UNTIL
            )
        }
    };
    Some(Hold::new(HoldReason::OwnerHold, message))
}

/// A bare date holds through the whole of that day, in UTC.
pub(crate) fn end_of_hold(text: &str) -> Option<Timestamp> {
    let day = || {
        format!("{text}T00:00:00Z")
            .parse()
            .ok()
            .map(|start| Duration::from_secs(86_400).after(start))
    };
    text.parse().ok().or_else(day)
}

/// What could make a move override the claim's owner.
pub struct Disagreements<'a> {
    pub rules: &'a [CompiledConflict],
    pub variables: &'a Variables,
    /// What rendering found.
    pub rendered: &'a [String],
    /// The Composition of the claim's present revision, if that is another.
    pub foreign: Option<&'a str>,
    pub target_labels: &'a Labels,
}

pub fn conflict(claim: &Claim, target: &str, found: &Disagreements<'_>) -> Option<Hold> {
    if claim
        .wishes()
        .is_some_and(|wishes| wishes.accept.as_deref() == Some(target))
    {
        return None;
    }
    let selects =
        claim.policy() == UpdatePolicy::Automatic || claim.pinned_from() == Some("Automatic");
    let selector = Some(claim.revision_selector())
        .filter(|labels| selects && !has_all(found.target_labels, labels));
    let reasons: Vec<String> = (found
        .rules
        .iter()
        .filter_map(|rule| broken_rule(rule, found.variables)))
    .chain(found.rendered.iter().cloned())
    .chain(
        found
            .foreign
            .map(|other| format!("it is pinned to a revision of the Composition {other}")),
    )
    .chain(selector.map(|labels| {
        format!(
            "it selects revisions by {}, which the target lacks",
            as_query(labels)
        )
    }))
    .collect();
    (!reasons.is_empty()).then(|| Hold::new(HoldReason::Conflict, reasons.join("; ")))
}

fn broken_rule(rule: &CompiledConflict, variables: &Variables) -> Option<String> {
    let why = match rule.when.is_true(variables) {
        Ok(false) => return None,
        Ok(true) => (rule
            .message
            .as_ref()
            .and_then(|message| message.render(variables, Escape::None).ok()))
        .unwrap_or_else(|| format!("`{}` is true", rule.when.source().trim())),
        Err(error) => format!("the rule could not be evaluated: {error}"),
    };
    Some(format!("{}: {why}", rule.name))
}

pub fn owner_window(claim: &Claim) -> Option<Result<Recurring, String>> {
    Some(claim.wishes()?.window.as_ref()?.parse())
}

/// The windows of the claim and of those that compose it, all of which must be open.
pub(crate) fn windows_among(claim: &Claim, composers: &[Claim]) -> Result<Vec<Recurring>, String> {
    std::iter::once(claim)
        .chain(composers)
        .filter_map(owner_window)
        .collect()
}

pub fn outside_window(claim: &Claim, calendar: &Calendar, now: Timestamp) -> Option<Hold> {
    outside_windows_among(claim, &[], calendar, now)
}

pub(crate) fn outside_windows_among(
    claim: &Claim,
    composers: &[Claim],
    calendar: &Calendar,
    now: Timestamp,
) -> Option<Hold> {
    let message = match windows_among(claim, composers) {
        Err(error) => format!("its {} cannot be read: {error}", names::WINDOW),
        Ok(windows) if windows.is_empty() => return None,
        Ok(windows) => {
            let run_opens = calendar.next_opening(None, now)?;
            match calendar.next_opening_of(&windows, run_opens) {
                Some(opens) if opens <= LONGEST_WAIT.after(run_opens) => return None,
                Some(opens) => format!(
                    "its owner's window next opens at {opens}, more than {LONGEST_WAIT} away"
                ),
                None => "its owner's window is never open while the run's windows are".to_owned(),
            }
        }
    };
    Some(
        match composers
            .iter()
            .find(|composer| owner_window(claim).is_none() && owner_window(composer).is_some())
        {
            Some(composer) => Hold::of_relative(
                HoldReason::OutsideWindow,
                composer,
                format!("{} composes it, and {message}", composer.reference()),
            ),
            None => Hold::new(HoldReason::OutsideWindow, message),
        },
    )
}

pub(crate) fn unpause(object: &ObjectRef) -> String {
    format!(
        "kubectl annotate {} crossplane.io/paused-",
        object.kubectl_args()
    )
}

/// The command with which the claim's owner lifts a hold, where there is one.
pub fn remedy(reason: HoldReason, claim: &ObjectRef, target: &str, run: &str) -> Option<String> {
    let owned = claim.kubectl_args().replacen(' ', "/", 1);
    Some(match reason {
        HoldReason::Conflict => format!("revroll accept {owned} {target}"),
        HoldReason::OwnerHold => format!("revroll release {owned}"),
        HoldReason::Paused => unpause(claim),
        HoldReason::OutsideWindow => format!("revroll release {owned} --window"),
        HoldReason::ManagedElsewhere => format!("revroll holdouts {run} -o patch"),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        expr::{CLAIM_VARIABLES, Expression},
        model::claim::{Facet, Wishes, fixtures::*},
    };

    fn now() -> Timestamp {
        "2027-01-10T12:00:00Z".parse().unwrap()
    }

    fn wishing(wishes: Wishes) -> Claim {
        unclaimed(Facet {
            wishes: Some(Box::new(wishes)),
            ..facet("a")
        })
    }

    #[test]
    fn a_hold_lasts_until_its_time_or_forever_if_that_is_unreadable() {
        let holds = |until: &str| {
            owner_hold(
                &wishing(Wishes {
                    hold_until: Some(until.into()),
                    ..Wishes::default()
                }),
                now(),
            )
        };
        assert!(holds("2027-01-10T12:00:00Z").is_none());
        assert!(holds("2027-01-09").is_none());
        assert!(holds("2027-01-10").is_some());
        assert!(holds("2027-01-10T11:00:00-02:00").is_some());
        assert!(holds("next week").unwrap().message.contains("not a time"));
    }

    #[test]
    fn a_claim_on_the_target_is_held_only_if_it_cannot_be_verified() {
        let managed = unclaimed(Facet {
            manager: Some("flux".into()),
            ..facet("a")
        });
        assert_eq!(
            standing(&managed, "postgres-9", now()).unwrap().reason,
            HoldReason::ManagedElsewhere
        );
        assert_eq!(standing(&managed, "postgres-8", now()), None);
        let paused = unclaimed(Facet {
            paused: true,
            ..facet("a")
        });
        assert_eq!(
            standing(&paused, "postgres-8", now()).unwrap().reason,
            HoldReason::Paused
        );
    }

    #[test]
    fn a_rule_that_fails_holds_and_only_this_revisions_acceptance_lifts_it() {
        let when = Expression::compile("claim.spec.missing == 1", &CLAIM_VARIABLES).unwrap();
        let found = Disagreements {
            rules: &[CompiledConflict {
                name: "rule".into(),
                when,
                message: None,
            }],
            variables: &Variables::default().with("claim", &json!({"spec": {}})),
            rendered: &[],
            foreign: None,
            target_labels: &Labels::new(),
        };
        let accepting = |name: &str| {
            wishing(Wishes {
                accept: Some(name.into()),
                ..Wishes::default()
            })
        };
        assert!(
            conflict(&accepting("postgres-7"), "postgres-9", &found)
                .unwrap()
                .message
                .contains("not be evaluated")
        );
        assert_eq!(
            conflict(&accepting("postgres-9"), "postgres-9", &found),
            None
        );
    }

    #[test]
    fn a_run_waits_for_a_near_window_and_leaves_a_far_or_broken_one() {
        let held = |window: &str| {
            let claim = wishing(Wishes {
                window: Some(window.into()),
                ..Wishes::default()
            });
            outside_window(&claim, &Calendar::default(), now()).is_some()
        };
        assert_eq!(
            ["0 2 * * SAT;4h;UTC", "0 0 1 7 *;1h;UTC", "weekends"].map(held),
            [false, true, true]
        );
    }
}
