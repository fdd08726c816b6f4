//! What planning each claim against its own revision says about a policy's claims.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{
    api::{
        duration::Duration,
        policy::Recheck,
        reference::ObjectRef,
        text::{clip, counted, some_of},
    },
    model::{conditions::Truth, inspection::Preview},
};

/// Crossplane applies a changed input within a minute, and then no drift is left to show it. So it stays news this long.
const NEWS_FOR: Duration = Duration::from_secs(24 * 60 * 60);
/// A claim that was caught between an edit and Crossplane's next pass must not raise an alert for long.
const CONFIRM_WITHIN: Duration = Duration::from_secs(5 * 60);
const MOST_INPUTS: usize = 200;
const MOST_FINDINGS: usize = 5;
const FINDING_BYTES: usize = 300;

/// When the next recheck is due. A clock that was set back does not put it off.
pub(crate) fn due(every: Duration, last: Option<&Recheck>, now: Timestamp) -> Timestamp {
    match last.filter(|last| last.checked_at <= now) {
        None => now,
        Some(last) if last.drifted + last.unchecked > 0 => {
            every.min(CONFIRM_WITHIN).after(last.checked_at)
        }
        Some(last) => every.after(last.checked_at),
    }
}

/// One recheck under way.
#[derive(Default)]
pub(crate) struct RecheckTally {
    found: Recheck,
    /// Each input's version, and how many claims rest on it.
    inputs: BTreeMap<String, (String, u32)>,
}

impl RecheckTally {
    /// For an input of the whole Composition, which is tracked before any that a single claim requires.
    pub fn note_shared(&mut self, input: String, version: String) {
        self.inputs.insert(input, (version, u32::MAX));
    }

    pub fn note_unchecked(&mut self, what: impl std::fmt::Display, why: &str) {
        self.found.unchecked += 1;
        self.add_finding(format!("{what} was not checked: {why}"));
    }

    pub fn note_claim(&mut self, claim: &ObjectRef, preview: Result<Preview, String>) {
        self.found.claims += 1;
        let preview = match preview {
            Ok(preview) => preview,
            Err(why) => return self.note_unchecked(claim, &why),
        };
        for (input, version) in preview.required {
            let readers = &mut self
                .inputs
                .entry(input.to_string())
                .or_insert((version, 0))
                .1;
            *readers = readers.saturating_add(1);
        }
        let drift = match preview.objection {
            Some(objection) if preview.is_provisional => {
                return self.note_unchecked(claim, &objection.trouble.message);
            }
            Some(objection) => format!(
                "its own revision no longer renders: {}",
                objection.trouble.message
            ),
            None if preview.is_drifted => preview.notes.join("; "),
            None => match preview.changes.first() {
                Some(change) => change.to_string(),
                None => return,
            },
        };
        self.found.drifted += 1;
        self.add_finding(format!("{claim}: {drift}"));
    }

    fn add_finding(&mut self, finding: String) {
        if self.found.findings.len() < MOST_FINDINGS {
            self.found.findings.push(clip(&finding, FINDING_BYTES));
        }
    }

    pub fn conclude(self, last: Option<&Recheck>, now: Timestamp) -> Recheck {
        let last = last.cloned().unwrap_or_default();
        let mut changed = last.changed_inputs;
        changed.retain(|_, seen| now < NEWS_FOR.after(*seen));
        let differing = self.inputs.iter().filter(|(input, (version, _))| {
            last.inputs.get(*input).is_some_and(|old| old != version)
        });
        changed.extend(differing.map(|(input, _)| (input.clone(), now)));

        let mut inputs: Vec<(String, (String, u32))> = self.inputs.into_iter().collect();
        inputs.sort_by_key(|(_, (_, readers))| std::cmp::Reverse(*readers));
        let untracked = inputs.split_off(inputs.len().min(MOST_INPUTS)).len();
        let mut inputs: BTreeMap<String, String> = inputs
            .into_iter()
            .map(|(input, (version, _))| (input, version))
            .collect();
        // An input that an outage kept from being read must still be compared once it is over.
        if self.found.unchecked + self.found.drifted > 0 {
            let unseen: Vec<(String, String)> = last
                .inputs
                .into_iter()
                .filter(|(input, _)| !inputs.contains_key(input))
                .collect();
            inputs.extend(unseen.into_iter().take(MOST_INPUTS - inputs.len()));
        }
        let mut changed: Vec<(String, Timestamp)> = changed.into_iter().collect();
        changed.sort_by_key(|(_, seen)| std::cmp::Reverse(*seen));
        Recheck {
            checked_at: now,
            inputs,
            untracked_inputs: untracked.try_into().unwrap_or(u32::MAX),
            changed_inputs: changed.into_iter().take(MOST_INPUTS).collect(),
            ..self.found
        }
    }
}

/// The status, reason and message of the condition Drifted.
pub(super) fn drifted(recheck: Option<&Recheck>) -> (Truth, &'static str, String) {
    let Some(found) = recheck else {
        return (
            Truth::Unknown,
            "NotChecked",
            "the first recheck has not ended yet".to_owned(),
        );
    };
    let changed: Vec<&String> = found.changed_inputs.keys().collect();
    let claims = |count: u32, what: &str| {
        (count > 0).then(|| format!("{} {what}", counted(count as usize, "claim")))
    };
    let parts = [
        (!changed.is_empty()).then(|| {
            format!(
                "changed under the pins within the last day: {}",
                some_of(&changed)
            )
        }),
        claims(found.drifted, "drifted"),
        claims(found.unchecked, "not checked"),
        (found.untracked_inputs > 0).then(|| {
            let inputs = counted(found.untracked_inputs as usize, "input");
            format!("{inputs} past the {MOST_INPUTS} that are tracked not compared")
        }),
        found.findings.first().cloned(),
    ];
    let message = parts
        .into_iter()
        .flatten()
        .collect::<Vec<String>>()
        .join("; ");
    if !changed.is_empty() {
        (Truth::True, "InputsChanged", message)
    } else if found.drifted > 0 {
        (Truth::True, "ResourcesDiffer", message)
    } else if found.unchecked > 0 || found.untracked_inputs > 0 {
        (Truth::Unknown, "NotChecked", message)
    } else {
        (
            Truth::False,
            "AsPinned",
            format!(
                "no drift in {}, and no input has changed",
                counted(found.claims as usize, "claim")
            ),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::unpinned::UnpinnedInput;

    fn reading(name: &str, version: &str) -> Result<Preview, String> {
        Ok(Preview {
            required: vec![(
                UnpinnedInput::required("EnvironmentConfig", name),
                version.to_owned(),
            )],
            ..Preview::default()
        })
    }

    fn after(
        last: Option<&Recheck>,
        hours: i64,
        previews: Vec<Result<Preview, String>>,
    ) -> Recheck {
        let mut tally = RecheckTally::default();
        previews
            .into_iter()
            .for_each(|preview| tally.note_claim(&ObjectRef::default(), preview));
        tally.conclude(last, Timestamp::from_second(hours * 3600).unwrap())
    }

    #[test]
    fn a_change_is_seen_across_an_outage_and_is_news_for_a_day() {
        let mut last: Option<Recheck> = None;
        for (hours, preview, reason) in [
            (0, reading("prod", "1"), "AsPinned"),
            (1, Err("away".to_owned()), "NotChecked"),
            (2, reading("prod", "2"), "InputsChanged"),
            (25, reading("prod", "2"), "InputsChanged"),
            (26, reading("other", "1"), "AsPinned"),
            (
                27,
                Ok(Preview {
                    is_drifted: true,
                    ..Preview::default()
                }),
                "ResourcesDiffer",
            ),
        ] {
            last = Some(after(last.as_ref(), hours, vec![preview]));
            assert_eq!(drifted(last.as_ref()).1, reason, "at {hours}");
        }
    }

    #[test]
    fn the_inputs_that_most_claims_share_are_tracked_and_the_rest_are_counted() {
        let own = (0..300).map(|claim| reading(&format!("own-{claim}"), "1"));
        let found = after(
            None,
            0,
            own.chain([reading("shared", "1"), reading("shared", "1")])
                .collect(),
        );
        assert!(found.inputs.contains_key("EnvironmentConfig shared"));
        assert_eq!((found.inputs.len(), found.untracked_inputs), (200, 101));
        let (truth, reason, message) = drifted(Some(&found));
        assert_eq!((truth, reason), (Truth::Unknown, "NotChecked"));
        assert!(message.starts_with("101 inputs past the 200"), "{message}");
    }

    #[test]
    fn a_finding_is_confirmed_soon() {
        let (hour, start) = (Duration::from_secs(3600), Timestamp::UNIX_EPOCH);
        let next = |preview| due(hour, Some(&after(None, 0, vec![preview])), start).as_second();
        assert_eq!(
            [next(reading("a", "1")), next(Err(String::new()))],
            [3600, 300]
        );
    }
}
