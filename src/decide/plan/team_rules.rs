//! What a team's own rules and limits say to a plan.

use serde_json::{Value, json};

use crate::{
    api::{
        plan::{Action, Change, NOT_YET_KNOWN, PlanRecord},
        rollout_status::Halt,
        team_rules::{Increase, MeasureTotal, RuleEffect, RuleMatch},
        text::{clip, counted},
    },
    decide::{
        resources::rollback::is_inverse,
        spec::team_rules::{CompiledMeasure, CompiledRule},
    },
    expr::{Escape, ExpressionError, Variables},
    model::{
        field_path::FieldPath,
        health::Trouble,
        inspection::{Objection, Preview},
        reason::Reason,
        redact::Redactor,
    },
};

const MESSAGE_BYTES: usize = 240;

#[derive(Debug, Default)]
pub(crate) struct Ruling {
    pub denial: Option<Objection>,
    /// Those that do not deny.
    pub matches: Vec<RuleMatch>,
    pub doubts: Vec<String>,
}

impl Ruling {
    /// A rollback's return to what was there is no change of the team's.
    pub fn on(
        rules: &[CompiledRule],
        changes: &[Change],
        variables: &Variables,
        undoes: Option<&PlanRecord>,
    ) -> Self {
        let mut ruling = Self::default();
        if rules.is_empty() {
            return ruling;
        }
        let changes = changes
            .iter()
            .filter(|change| !undoes.is_some_and(|undone| is_inverse(undone, change)));
        let changes: Vec<Change> = changes.flat_map(with_its_fields).collect();
        let mut redactor = Redactor::default();
        ["claim", "composite"]
            .into_iter()
            .filter_map(|name| variables.get(name))
            .for_each(|object| redactor.learn_object(&object));
        for rule in rules {
            let deny = |reason, message: String| {
                Some(Objection {
                    gate: rule.name.clone(),
                    trouble: Trouble::new(reason, redactor.text(&message)),
                })
            };
            let denial = match first_match(rule, &changes, variables) {
                Ok(None) => None,
                Ok(Some(message)) if rule.effect == RuleEffect::Deny => deny(
                    Reason::RuleDenied,
                    format!("the rule {} denies it: {message}", rule.name),
                ),
                Ok(Some(message)) => {
                    ruling.matches.push(RuleMatch {
                        name: rule.name.clone(),
                        effect: rule.effect,
                        message: clip(&redactor.text(&message), MESSAGE_BYTES),
                    });
                    None
                }
                Err((change, _)) if is_unknown(change) => deny(
                    Reason::ExpressionError,
                    format!(
                        "the rule {} cannot judge {}, whose value is not yet known",
                        rule.name,
                        change.subject()
                    ),
                ),
                Err((change, error)) => deny(
                    Reason::ExpressionError,
                    format!(
                        "the rule {} cannot judge {}: {error}. Have it test change.path first",
                        rule.name,
                        change.subject()
                    ),
                ),
            };
            ruling.denial = ruling.denial.or(denial);
        }
        let unknown = changes.iter().find(|change| is_unknown(change));
        ruling.doubts.extend(unknown.map(|change| {
            format!(
                "the rules cannot see the value of {}, which is not yet known",
                change.subject()
            )
        }));
        ruling
    }

    pub fn record_in(self, preview: &mut Preview) {
        preview.warnings.extend(self.matches.iter().map(sentence));
        preview.notes.extend(self.doubts);
        preview.record.rules = self.matches;
        preview.denial = self.denial;
    }
}

pub(crate) fn sentence(matched: &RuleMatch) -> String {
    let verb = if matched.effect == RuleEffect::RequireApproval {
        "requires an approval"
    } else {
        "warns"
    };
    format!("the rule {} {verb}: {}", matched.name, matched.message)
}

fn is_unknown(change: &Change) -> bool {
    change.to.as_ref().is_some_and(|to| to == NOT_YET_KNOWN)
}

/// A rule about a field must also see it in a new resource, and in a map or list that comes or goes whole.
fn with_its_fields(change: &Change) -> Vec<Change> {
    let base: FieldPath = change.path.parse().unwrap_or_default();
    let at = |whole: &Option<Value>, path: &FieldPath| {
        FieldPath(path.below(&base)?.to_vec())
            .get(whole.as_ref()?)
            .cloned()
    };
    let leaves = [&change.to, &change.from]
        .into_iter()
        .flatten()
        .flat_map(|whole| base.leaves(whole));
    let mut paths: Vec<FieldPath> = leaves
        .map(|(path, _)| path)
        .filter(|path| *path != base)
        .collect();
    paths.sort();
    paths.dedup();
    let bare = Change {
        from: None,
        to: None,
        ..change.clone()
    };
    let field = |path: FieldPath| Change {
        from: at(&change.from, &path),
        to: at(&change.to, &path),
        path: path.to_string(),
        ..bare.clone()
    };
    std::iter::once(change.clone())
        .chain(
            paths
                .into_iter()
                .map(field)
                .filter(|field| field.from != field.to),
        )
        .collect()
}

/// The message for the first change that matches.
fn first_match<'a>(
    rule: &CompiledRule,
    changes: &'a [Change],
    variables: &Variables,
) -> Result<Option<String>, (&'a Change, ExpressionError)> {
    for change in changes {
        // Every field is there, so that no rule needs `has`.
        let Change {
            resource,
            kind,
            group,
            action,
            path,
            from,
            to,
            reversible,
            fate,
            basis,
            ..
        } = change;
        let value = json!({
            "resource": resource, "kind": kind, "group": group, "action": action, "path": path,
            "from": from, "to": to, "reversible": reversible, "fate": fate, "basis": basis,
        });
        let variables = variables.clone().with("change", &value);
        if rule
            .when
            .is_true(&variables)
            .map_err(|error| (change, error))?
        {
            let own = rule.message.as_ref().map(|message| {
                message
                    .render(&variables, Escape::None)
                    .unwrap_or_else(|error| error.to_string())
            });
            let what = if *action == Action::Create && path.is_empty() {
                change.subject()
            } else {
                Change {
                    note: String::new(),
                    ..change.clone()
                }
                .to_string()
            };
            return Ok(Some(
                own.map_or(what.clone(), |own| format!("{own} ({what})")),
            ));
        }
    }
    Ok(None)
}

/// The first limit that a run breaks. A sum that was past `max` already may stay or fall.
pub(crate) fn broken_limit(measures: &[CompiledMeasure], totals: &[MeasureTotal]) -> Option<Halt> {
    let message = measures.iter().find_map(|CompiledMeasure { measure, .. }| {
        (measure.max.is_some() || measure.max_increase.is_some()).then_some(())?;
        let total = totals.iter().find(|total| total.name == measure.name)?;
        if total.unmeasured > 0 {
            return Some(format!(
                "the measure {} has no value for {}, so its limit cannot be checked; `revroll plan` says why",
                measure.name, counted(total.unmeasured as usize, "claim")
            ));
        }
        let rise = total.planned - total.before;
        let is_too_steep = |limit: &Increase| match *limit {
            Increase::By(amount) => rise > f64::from(amount),
            Increase::Percent(percent) => rise * 100.0 > total.before.abs() * f64::from(percent),
        };
        let too_high = measure.max.filter(|max| rise > 0.0 && total.planned > *max).map(|max| format!("max of {max}"));
        let limit = too_high.or(measure.max_increase.filter(is_too_steep).map(|limit| format!("maxIncrease of {limit}")))?;
        Some(format!("the measure {total} would pass its {limit}"))
    })?;
    Some(Halt {
        reason: Reason::MeasureExceeded.to_string(),
        message,
        ..Halt::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::run::progress::fixtures::run;

    fn change(action: Action, path: &str, to: Value) -> Change {
        Change {
            resource: "db".into(),
            kind: "Instance".into(),
            action,
            path: path.into(),
            to: Some(to).filter(|to| !to.is_null()),
            ..Change::default()
        }
    }

    fn ruling(when: &str, effect: &str, change: Change) -> Ruling {
        let (_, rules) = run(
            json!({"rules": [{"name": "ours", "when": when, "effect": effect, "message": "mind {{ change.resource }}"}]}),
        );
        Ruling::on(&rules.rules, &[change], &Variables::default(), None)
    }

    #[test]
    fn a_rule_sees_a_field_wherever_it_comes_from() {
        let public = "change.path.endsWith('publiclyAccessible') && change.to == true";
        for (found, is_denied) in [
            (
                change(
                    Action::Update,
                    "spec.forProvider.publiclyAccessible",
                    json!(true),
                ),
                true,
            ),
            (
                change(
                    Action::Update,
                    "spec.forProvider.network",
                    json!([{"publiclyAccessible": true}]),
                ),
                true,
            ),
            (
                change(
                    Action::Create,
                    "",
                    json!({"spec": {"forProvider": {"publiclyAccessible": true}}}),
                ),
                true,
            ),
            (
                change(
                    Action::Update,
                    "spec.forProvider.publiclyAccessible",
                    json!(false),
                ),
                false,
            ),
            (
                change(
                    Action::Update,
                    "spec.forProvider.publiclyAccessible",
                    Value::Null,
                ),
                false,
            ),
            (change(Action::Delete, "", Value::Null), false),
        ] {
            let denial = ruling(public, "Deny", found.clone()).denial;
            assert_eq!(
                denial.map(|found| found.trouble.message.contains("mind db")),
                is_denied.then_some(true),
                "{found}"
            );
        }
    }

    #[test]
    fn a_message_quotes_no_secret_of_the_claim() {
        let rule = json!({"name": "ours", "when": "true", "effect": "Warn", "message": "{{ claim.spec.adminPassword }}"});
        let variables =
            Variables::default().with("claim", &json!({"spec": {"adminPassword": "hunter22"}}));
        let ruling = Ruling::on(
            &run(json!({"rules": [rule]})).1.rules,
            &[change(Action::Delete, "", Value::Null)],
            &variables,
            None,
        );
        assert!(
            ruling.matches[0].message.starts_with("(redacted)"),
            "{ruling:?}"
        );
    }

    #[test]
    fn a_rule_that_cannot_be_evaluated_blocks_whatever_its_effect() {
        for to in [json!("large"), json!(NOT_YET_KNOWN)] {
            let denial = ruling(
                "change.to > 5",
                "Warn",
                change(Action::Update, "spec.size", to),
            )
            .denial
            .unwrap();
            assert_eq!(denial.trouble.reason, "ExpressionError");
        }
        let found = ruling(
            "change.to > 5",
            "RequireApproval",
            change(Action::Update, "spec.size", json!(6)),
        );
        assert!(found.denial.is_none() && found.matches[0].effect == RuleEffect::RequireApproval);
    }

    #[test]
    fn a_limit_stops_a_rise_past_it_and_a_sum_that_lacks_a_claim() {
        for (limit, before, planned, unmeasured, is_broken) in [
            (json!({"max": 100}), 90.0, 100.0, 0, false),
            (json!({"max": 100}), 90.0, 100.5, 0, true),
            (json!({"max": 100}), 150.0, 120.0, 0, false),
            (json!({"max": 100}), 1.0, 1.0, 1, true),
            (json!({"maxIncrease": "20%"}), 100.0, 120.0, 0, false),
            (json!({"maxIncrease": "20%"}), 100.0, 121.0, 0, true),
            (json!({"maxIncrease": "20%"}), 0.0, 1.0, 0, true),
            (json!({"maxIncrease": 0}), 5.0, 6.0, 0, true),
            (json!({}), 5.0, 600.0, 1, false),
        ] {
            let mut measure = json!({"name": "gb", "kinds": ["Instance"], "value": "1"});
            json_patch::merge(&mut measure, &limit);
            let total = MeasureTotal {
                name: "gb".into(),
                before,
                planned,
                observed: before,
                unmeasured,
            };
            let halt = broken_limit(&run(json!({"measures": [measure]})).1.measures, &[total]);
            assert_eq!(halt.is_some(), is_broken, "{limit} {before} {planned}");
        }
    }
}
