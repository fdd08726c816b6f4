//! `-n` and `-l`: which claims a command shows or acts on.

use crate::{
    api::selector::{Labels, Operator, Requirement, Selector},
    model::name::{is_label_key, is_label_value},
};

#[derive(clap::Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct Filter {
    /// Only claims in this namespace [default: all namespaces]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// Claims in all namespaces, which is the default
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    pub all_namespaces: bool,
    /// Only claims with these labels, such as 'env=prod,tier in (gold,silver),!legacy'
    #[arg(short = 'l', long, value_parser = parse_selector)]
    pub selector: Option<Selector>,
}

impl Filter {
    pub fn admits(&self, namespace: Option<&str>, labels: &Labels) -> bool {
        self.namespace
            .as_deref()
            .is_none_or(|wanted| namespace == Some(wanted))
            && self
                .selector
                .as_ref()
                .is_none_or(|selector| selector.matches(labels))
    }

    pub fn is_empty(&self) -> bool {
        self.namespace.is_none() && self.selector.is_none()
    }
}

/// Reads a label selector as kubectl writes it.
pub fn parse_selector(text: &str) -> Result<Selector, String> {
    if text.trim().is_empty() {
        return Ok(Selector::default());
    }
    let mut in_set = false;
    let terms = text.split(|character| {
        in_set = character == '(' || in_set && character != ')';
        character == ',' && !in_set
    });
    let read = |term: &str| {
        requirement(term.trim()).ok_or_else(|| {
            format!("{term:?} is not a label requirement; write key=value, key!=value, key in (a,b), key or !key")
        })
    };
    Ok(Selector {
        match_expressions: terms.map(read).collect::<Result<_, String>>()?,
        ..Selector::default()
    })
}

fn requirement(term: &str) -> Option<Requirement> {
    let (key, operator, values) = if let Some((head, set)) = term.split_once('(') {
        let (key, operator) = match head.trim_end().rsplit_once(' ')? {
            (key, "in") => (key, Operator::In),
            (key, "notin") => (key, Operator::NotIn),
            _ => return None,
        };
        (key, operator, set.strip_suffix(')')?.split(',').collect())
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, Operator::NotIn, vec![value])
    } else if let Some((key, value)) = term.split_once("==").or_else(|| term.split_once('=')) {
        (key, Operator::In, vec![value])
    } else if let Some(key) = term.strip_prefix('!') {
        (key, Operator::DoesNotExist, Vec::new())
    } else {
        (term, Operator::Exists, Vec::new())
    };
    let key = key.trim();
    let values: Vec<String> = values
        .into_iter()
        .map(|value| value.trim().to_owned())
        .collect();
    let valid = is_label_key(key) && values.iter().all(|value| is_label_value(value));
    valid.then(|| Requirement {
        key: key.to_owned(),
        operator,
        values,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_mean_what_they_mean_to_kubectl() {
        let labels = Labels::from([
            ("env".into(), "prod".into()),
            ("example.org/tier".into(), "gold".into()),
        ]);
        for (text, matches) in [
            ("", true),
            ("env=prod", true),
            (
                "env == prod, example.org/tier in (silver, gold), !legacy",
                true,
            ),
            ("team!=shop", true),
            ("env notin (prod)", false),
            ("env,team", false),
            ("env=", false),
        ] {
            assert_eq!(
                parse_selector(text).unwrap().matches(&labels),
                matches,
                "{text}"
            );
        }
    }

    #[test]
    fn a_malformed_selector_is_refused_rather_than_matching_everything() {
        for text in [
            "env:prod",
            "env in (a",
            "=prod",
            "env prod",
            "a=b,",
            "a=b=c",
            "env within (a)",
        ] {
            assert!(parse_selector(text).is_err(), "{text}");
        }
    }
}
