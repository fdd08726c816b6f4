//! What a team's own rules and limits say to a plan.

use serde_json::{Value, json};

use crate::{
    api::{
        plan::{Action, Change, PlanRecord, is_stand_in},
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
            let mut matched = |message: &str| {
                ruling.matches.push(RuleMatch {
                    name: rule.name.clone(),
                    effect: rule.effect,
                    message: clip(&redactor.text(message), MESSAGE_BYTES),
                });
                None
            };
            let name = &rule.name;
            let denial = match (finding(rule, &changes, variables), rule.effect) {
                (None, _) => None,
                (Some(RuleFinding::Match(message)), RuleEffect::Deny) => deny(
                    Reason::RuleDenied,
                    format!("the rule {name} denies it: {message}"),
                ),
                (Some(RuleFinding::Match(message)), _) => matched(&message),
                (Some(RuleFinding::Hidden(subject)), RuleEffect::Deny) => deny(
                    Reason::ExpressionError,
                    format!(
                        "the rule {name} cannot judge {subject}, whose value is secret or not yet known. To let such a value pass, have it test change.known"
                    ),
                ),
                (Some(RuleFinding::Hidden(subject)), _) => matched(&format!(
                    "it cannot judge {subject}, whose value is secret or not yet known"
                )),
                (Some(RuleFinding::Error(subject, error)), _) => deny(
                    Reason::ExpressionError,
                    format!(
                        "the rule {name} cannot judge {subject}: {error}. Have it test change.path or change.known first"
                    ),
                ),
            };
            ruling.denial = ruling.denial.or(denial);
        }
        ruling
    }

    /// No rule sees the stages that a plan could not reach, so a person decides in the place of one that can stop a claim.
    #[must_use]
    fn with_unseen_stages(mut self, rules: &[CompiledRule]) -> Self {
        let binding = rules.iter().find(|rule| rule.effect != RuleEffect::Warn);
        self.matches.extend(binding.map(|rule| RuleMatch {
            name: rule.name.clone(),
            effect: RuleEffect::RequireApproval,
            message:
                "it cannot judge the target's later stages, which are not yet known".to_owned(),
        }));
        self
    }
}

/// Records in a plan what the rules say to it.
pub(crate) fn apply_rules(
    rules: &[CompiledRule],
    variables: &Variables,
    undoes: Option<&PlanRecord>,
    preview: &mut Preview,
) {
    let mut ruling = Ruling::on(rules, &preview.changes, variables, undoes);
    if preview.record.open_ended && undoes.is_none() {
        ruling = ruling.with_unseen_stages(rules);
    }
    preview.warnings.extend(ruling.matches.iter().map(sentence));
    preview.record.rules = ruling.matches;
    preview.denial = ruling.denial;
}

pub(crate) fn sentence(matched: &RuleMatch) -> String {
    let verb = if matched.effect == RuleEffect::RequireApproval {
        "requires an approval"
    } else {
        "warns"
    };
    format!("the rule {} {verb}: {}", matched.name, matched.message)
}

/// Whether a value is a stand-in or has one in it.
fn hides(value: &Value) -> bool {
    match value {
        Value::String(text) => is_stand_in(text),
        Value::Array(items) => items.iter().any(hides),
        Value::Object(fields) => fields.values().any(hides),
        _ => false,
    }
}

/// Takes out each field that is a stand-in or a list of scalars with one, so that an expression fails if it needs it.
fn remove_hidden(value: &mut Value) {
    let is_hidden = |field: &Value| match field {
        Value::Object(_) => false,
        Value::Array(items) if items.iter().all(Value::is_object) => false,
        scalars => hides(scalars),
    };
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !is_hidden(field));
            fields.values_mut().for_each(remove_hidden);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_hidden),
        _ => {}
    }
}

/// A rule about a field must also see it in a new resource, and in a map or list that comes or goes whole.
fn with_its_fields(change: &Change) -> Vec<Change> {
    let base = FieldPath::default();
    let at = |whole: &Option<Value>, path: &FieldPath| path.get(whole.as_ref()?).cloned();
    let whole_path = |inner: String| {
        let dot = if change.path.is_empty() || inner.starts_with('[') {
            ""
        } else {
            "."
        };
        format!("{}{dot}{inner}", change.path)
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
        path: whole_path(path.to_string()),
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

enum RuleFinding {
    /// With the message for it.
    Match(String),
    /// The answer for this subject depends on a value that the plan does not show.
    Hidden(String),
    Error(String, ExpressionError),
}

/// The first change that matches or cannot be evaluated, or else the first that might match.
fn finding(rule: &CompiledRule, changes: &[Change], variables: &Variables) -> Option<RuleFinding> {
    let mut doubt: Option<RuleFinding> = None;
    for change in changes {
        let mut seen = as_seen(change);
        let shown = variables.clone().with("change", &seen);
        match rule.when.is_true(&shown) {
            Err(error) => return Some(RuleFinding::Error(change.subject(), error)),
            Ok(true) => return Some(RuleFinding::Match(message(rule, change, &shown))),
            Ok(false) if seen["known"] == true || doubt.is_some() => {}
            Ok(false) => {
                remove_hidden(&mut seen);
                let answer = rule.when.is_true(&variables.clone().with("change", &seen));
                doubt = answer
                    .is_err()
                    .then(|| RuleFinding::Hidden(change.subject()));
            }
        }
    }
    doubt
}

/// Every field is there, so that no rule needs `has`.
fn as_seen(change: &Change) -> Value {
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
    let known = ![from, to].into_iter().flatten().any(hides);
    json!({
        "resource": resource, "kind": kind, "group": group, "action": action, "path": path,
        "from": from, "to": to, "known": known, "reversible": reversible, "fate": fate, "basis": basis,
    })
}

fn message(rule: &CompiledRule, change: &Change, variables: &Variables) -> String {
    let what = if change.action == Action::Create && change.path.is_empty() {
        change.subject()
    } else {
        Change {
            note: String::new(),
            ..change.clone()
        }
        .to_string()
    };
    match &rule.message {
        Some(own) => {
            let own = own
                .render(variables, Escape::None)
                .unwrap_or_else(|error| error.to_string());
            format!("{own} ({what})")
        }
        None => what,
    }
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
    use crate::{
        api::plan::{NOT_YET_KNOWN, REDACTED},
        decide::run::progress::fixtures::run,
    };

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
    fn a_hidden_value_passes_only_a_rule_that_does_not_depend_on_it() {
        let field = |path: &str, to: Value| change(Action::Update, path, to);
        let created = change(
            Action::Create,
            "",
            json!({"spec": {"public": NOT_YET_KNOWN, "size": 1}}),
        );
        let public = "change.path.endsWith('public') && change.to == true";
        for (when, found, is_doubted) in [
            (public, field("spec.public", json!(NOT_YET_KNOWN)), true),
            (public, field("spec.public", json!(REDACTED)), true),
            (public, field("spec.other", json!(NOT_YET_KNOWN)), false),
            (public, created.clone(), true),
            (
                "change.to == true && change.path.endsWith('public')",
                field("spec.other", json!(NOT_YET_KNOWN)),
                false,
            ),
            (
                &format!("change.known && {public}"),
                field("spec.public", json!(NOT_YET_KNOWN)),
                false,
            ),
            (
                "change.path == 'spec.cidrs' && '0.0.0.0/0' in change.to",
                field("spec.cidrs", json!(["a", NOT_YET_KNOWN])),
                true,
            ),
            (
                "change.path == '' && change.to.spec.public == true",
                created.clone(),
                true,
            ),
            (
                "change.path == '' && change.to.spec.size > 5",
                created,
                false,
            ),
        ] {
            assert_eq!(
                ruling(when, "Deny", found.clone()).denial.is_some(),
                is_doubted,
                "{when}: {found}"
            );
            let asking = ruling(when, "RequireApproval", found.clone());
            assert!(asking.denial.is_none());
            assert_eq!(
                asking.matches.len(),
                usize::from(is_doubted),
                "{when}: {found}"
            );
        }
    }

    #[test]
    fn stages_that_no_rule_could_see_need_an_approval_unless_the_rules_only_warn() {
        for (effect, asked) in [("Deny", 1), ("RequireApproval", 1), ("Warn", 0)] {
            let (_, rules) =
                run(json!({"rules": [{"name": "ours", "when": "false", "effect": effect}]}));
            let matches = Ruling::default().with_unseen_stages(&rules.rules).matches;
            assert_eq!(matches.len(), asked);
            assert!(
                matches
                    .iter()
                    .all(|one| one.effect == RuleEffect::RequireApproval)
            );
        }
    }

    #[test]
    fn a_field_keeps_its_whole_path_whatever_its_keys_hold() {
        let found = change(
            Action::Update,
            "spec.tags[a]b]",
            json!({"x.y": 1, "z": [{"on": true}]}),
        );
        let paths: Vec<String> = with_its_fields(&found)
            .into_iter()
            .map(|field| field.path)
            .collect();
        assert_eq!(
            paths,
            [
                "spec.tags[a]b]",
                "spec.tags[a]b][x.y]",
                "spec.tags[a]b].z[0].on"
            ]
        );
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
