//! Checks a value against its schema, as the API server would.

use serde_json::Value;

use super::{
    ENVELOPE, INT_OR_STRING, RULES, Schema, field, is_closed,
    violation::{Excess, Flaw, Violation},
    wanted_type,
};
use crate::{
    expr::Variables,
    model::{field_path::FieldPath, name::is_label_value, stand_in::is_invented},
};

/// Enough to mend a file in one go, and no flood.
const MAX_VIOLATIONS: usize = 100;

impl Schema {
    /// Why the API server would refuse the rendered object `new`. Like it, this lets pass what `old` already holds.
    pub fn refusal(&self, new: &Value, old: Option<&Value>) -> Option<String> {
        let first = bad_label(new).or_else(|| self.validate(new, old, true).into_iter().next());
        first.map(|violation| violation.to_string())
    }

    /// Why a rule about changes would refuse to take one field from its value in `after` back to that in `before`.
    pub(crate) fn refusal_of_return(
        &self,
        before: &Value,
        after: &Value,
        path: &FieldPath,
    ) -> Option<String> {
        self.rules
            .values()
            .any(|rule| rule.uses("oldSelf"))
            .then_some(())?;
        let mut returned = after.clone();
        match path.get(before) {
            Some(old) => path.set(&mut returned, old.clone()),
            None => path.remove(&mut returned),
        }
        // A rule may tie this field to another that goes back with it.
        let of_whole = self.validate(before, Some(after), true);
        let mut of_field = self.validate(&returned, Some(after), true).into_iter();
        of_field
            .find(|found| matches!(found.flaw, Flaw::BrokenRule(_)) && of_whole.contains(found))
            .map(|found| found.flaw.to_string())
    }

    /// All that is wrong with an object that somebody wrote.
    pub(crate) fn violations(&self, object: &Value) -> Vec<Violation> {
        self.validate(object, None, false)
    }

    fn validate(&self, new: &Value, old: Option<&Value>, is_rendered: bool) -> Vec<Violation> {
        let mut validation = Validation {
            whole: self,
            is_rendered,
            found: Vec::new(),
        };
        validation.check(&self.root, new, old, &FieldPath::default());
        validation.found
    }
}

struct Validation<'a> {
    whole: &'a Schema,
    /// A rendered object may hold stand-ins, and its schema does not describe its envelope.
    is_rendered: bool,
    found: Vec<Violation>,
}

impl Validation<'_> {
    fn flag(&mut self, path: FieldPath, flaw: Flaw) {
        if self.found.len() < MAX_VIOLATIONS {
            self.found.push(Violation { path, flaw });
        }
    }

    fn check(&mut self, schema: &Value, new: &Value, old: Option<&Value>, path: &FieldPath) {
        if schema.is_null() || old == Some(new) || (self.is_rendered && is_invented(new)) {
            return;
        }
        let before = self.found.len();
        if !self.whole.is_built_in {
            if let Some(flaw) = self.flaw(schema, new) {
                return self.flag(path.clone(), flaw);
            }
            let required = schema["required"].as_array().into_iter().flatten();
            for key in required.filter_map(Value::as_str) {
                if new.is_object() && new.get(key).is_none() {
                    self.flag(path.key(key), Flaw::Missing);
                }
            }
        }
        self.check_fields(schema, new, old, path);
        for (index, item) in new.as_array().into_iter().flatten().enumerate() {
            let unchanged = old
                .and_then(Value::as_array)
                .and_then(|items| items.iter().find(|old| *old == item));
            self.check(&schema["items"], item, unchanged, &path.index(index));
        }
        // A rule assumes a value of the right shape.
        if self.found.len() == before
            && let Some(flaw) = self.broken_rule(schema, new, old)
        {
            self.flag(path.clone(), flaw);
        }
    }

    fn check_fields(&mut self, schema: &Value, new: &Value, old: Option<&Value>, path: &FieldPath) {
        let is_opaque = self.whole.is_built_in && schema.get("properties").is_none();
        for (key, value) in new.as_object().into_iter().flatten() {
            if self.is_rendered && path.0.is_empty() && ENVELOPE.contains(&key.as_str()) {
                continue;
            }
            let inner = field(schema, key);
            if inner.is_null() && is_closed(schema) && !is_opaque {
                self.flag(path.key(key), Flaw::Undeclared);
            } else {
                self.check(
                    inner,
                    value,
                    old.and_then(|old| old.get(key)),
                    &path.key(key),
                );
            }
        }
    }

    /// What is wrong with the value itself, apart from what it holds.
    fn flaw(&self, schema: &Value, value: &Value) -> Option<Flaw> {
        if let Some(wanted) = wanted_type(schema).filter(|wanted| !has_type(value, wanted, schema))
        {
            return Some(Flaw::WrongType(wanted.to_owned()));
        }
        if let Some(choices) = schema["enum"].as_array()
            && !choices.contains(value)
            && !value.is_null()
        {
            return Some(Flaw::NotAChoice(choices.clone()));
        }
        out_of_bounds(schema, value).or_else(|| {
            let pattern = self.whole.patterns.get(schema["pattern"].as_str()?)?;
            (!pattern.is_match(value.as_str()?)).then(|| Flaw::Mismatch(pattern.to_string()))
        })
    }

    fn broken_rule(&self, schema: &Value, new: &Value, old: Option<&Value>) -> Option<Flaw> {
        schema[RULES].as_array()?.iter().find_map(|rule| {
            let expression = self.whole.rules.get(rule["rule"].as_str()?)?;
            // The API server escapes field names that are not CEL identifiers, which plain evaluation cannot follow.
            let is_foreign = rule["optionalOldSelf"] == true || expression.source().contains("__");
            if is_foreign || (expression.uses("oldSelf") && old.is_none()) {
                return None;
            }
            let variables = Variables::default()
                .with("self", new)
                .with("oldSelf", old.unwrap_or(&Value::Null));
            let failed = || format!("failed rule: {}", expression.source());
            matches!(expression.is_true(&variables), Ok(false)).then(|| {
                Flaw::BrokenRule(rule["message"].as_str().map_or_else(failed, str::to_owned))
            })
        })
    }
}

fn has_type(value: &Value, wanted: &str, schema: &Value) -> bool {
    match value {
        _ if wanted.is_empty() => true,
        Value::Null => schema["nullable"] == true,
        Value::Bool(_) => wanted == "boolean",
        Value::Number(number) => {
            wanted == "number" || (matches!(wanted, "integer" | INT_OR_STRING) && !number.is_f64())
        }
        Value::String(_) => matches!(wanted, "string" | INT_OR_STRING),
        Value::Array(_) => wanted == "array",
        Value::Object(_) => wanted == "object",
    }
}

fn out_of_bounds(schema: &Value, value: &Value) -> Option<Flaw> {
    let (size, least, most) = match value {
        Value::Number(number) => (number.as_f64()?, "minimum", "maximum"),
        Value::String(text) => (text.chars().count() as f64, "minLength", "maxLength"),
        Value::Array(items) => (items.len() as f64, "minItems", "maxItems"),
        Value::Object(fields) => (fields.len() as f64, "minProperties", "maxProperties"),
        Value::Null | Value::Bool(_) => return None,
    };
    let against = |keyword: &'static str| {
        let bound = schema[keyword].as_f64()?;
        Some(Excess {
            keyword,
            bound,
            size,
        })
    };
    let too_small = against(least).filter(|least| size < least.bound);
    let too_large = against(most).filter(|most| size > most.bound);
    too_small
        .map(Flaw::TooSmall)
        .or(too_large.map(Flaw::TooLarge))
}

fn bad_label(object: &Value) -> Option<Violation> {
    let labels = object["metadata"]["labels"].as_object()?;
    let (key, value) = labels
        .iter()
        .find(|(_, value)| !is_invented(value) && !value.as_str().is_some_and(is_label_value))?;
    Some(Violation {
        path: FieldPath::of(&["metadata", "labels", key]),
        flaw: Flaw::BadLabelValue(value.clone()),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(new: Value, old: Option<Value>) -> Option<String> {
        let schema = Schema::custom(json!({"type": "object", "properties": {"spec": {
            "type": "object", "required": ["region"],
            "x-kubernetes-validations": [{"rule": "!has(self.iops) || self.tier == 'fast'", "message": "iops needs fast"}],
            "properties": {
                "region": {"type": "string", "pattern": "^[a-z]+$", "x-kubernetes-validations": [{"rule": "self == oldSelf"}]},
                "tier": {"type": "string", "enum": ["slow", "fast"]},
                "iops": {"type": "integer", "maximum": 100}}}}}));
        schema.refusal(
            &json!({"kind": "Disk", "spec": new}),
            old.map(|old| json!({"spec": old})).as_ref(),
        )
    }

    #[test]
    fn what_the_api_server_would_refuse_is_named_with_its_field() {
        let cases = [
            (
                json!({"region": "eu", "size": 1}),
                "spec.size: field not declared in schema",
            ),
            (
                json!({"region": "eu", "iops": "1"}),
                "spec.iops: must be of type integer",
            ),
            (
                json!({"region": "eu", "iops": 101}),
                "spec.iops: breaks its maximum of 100",
            ),
            (
                json!({"region": "eu", "tier": "x"}),
                r#"spec.tier: must be one of ["slow","fast"]"#,
            ),
            (json!({"region": "EU"}), "spec.region: must match ^[a-z]+$"),
            (json!({}), "spec.region: is required"),
            (
                json!({"region": "eu", "tier": "slow", "iops": 1}),
                "spec: iops needs fast",
            ),
            (
                json!({"region": "us"}),
                "spec.region: failed rule: self == oldSelf",
            ),
        ];
        for (spec, expected) in cases {
            assert_eq!(
                refusal(spec, Some(json!({"region": "eu"}))).as_deref(),
                Some(expected)
            );
        }
    }

    #[test]
    fn a_transition_rule_spares_a_new_object_and_an_old_fault_is_no_new_one() {
        assert_eq!(refusal(json!({"region": "us"}), None), None);
        assert_eq!(
            refusal(
                json!({"region": "EU", "tier": "fast"}),
                Some(json!({"region": "EU"}))
            ),
            None
        );
    }

    #[test]
    fn a_written_object_gets_every_violation_and_no_excuse_for_a_stand_in() {
        let schema = Schema::custom(json!({"type": "object", "properties": {
            "kind": {"type": "string", "enum": ["Disk"]},
            "port": {"x-kubernetes-int-or-string": true},
            "zone": {"type": "string", "maxLength": 4}}}));
        let object = json!({"kind": "Tape", "port": 0.5, "zone": "unknown0"});
        let paths: Vec<String> = schema
            .violations(&object)
            .iter()
            .map(|found| found.path.to_string())
            .collect();
        assert_eq!(paths, ["kind", "port", "zone"]);
        assert_eq!(
            schema.refusal(&object, None).as_deref(),
            Some("port: must be of type int-or-string")
        );
        assert_eq!(
            schema.refusal(
                &json!({"port": 10_737_418_240_u64, "zone": "unknown0"}),
                None
            ),
            None
        );
    }
}
