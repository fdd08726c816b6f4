//! The mistakes in a run's `moved`.

use crate::{api::moved::Moved, model::problem::Problem};

/// Crossplane may still see an old key just after a resume. That is harmless only while the target has no use for it, so
/// swaps and chains are refused.
pub(crate) fn problems(entries: &[Moved]) -> Vec<Problem> {
    let problem = |(index, entry): (usize, &Moved)| {
        let (Moved { from, to }, earlier) = (entry, &entries[..index]);
        let stars = [from, to].map(|key| key.matches('*').count());
        let (field, message) = if from.is_empty() || to.is_empty() || from == to {
            ("to", "give two different keys".to_owned())
        } else if stars[0] > 1 || stars[0] != stars[1] {
            (
                "to",
                "a pattern has one * in from and one in to, as in {from: user-*, to: account-*}"
                    .to_owned(),
            )
        } else if earlier.iter().any(|other| other.from == *from) {
            ("from", format!("an earlier entry moves {from}"))
        } else if earlier.iter().any(|other| other.to == *to) {
            ("to", format!("an earlier entry moves a resource to {to}"))
        } else if entries
            .iter()
            .any(|other| other != entry && other.rename(to).is_some())
        {
            (
                "to",
                format!(
                    "{to} is moved too, which makes a swap or a chain. Free the key in one revision, and reuse it in the next"
                ),
            )
        } else {
            return None;
        };
        Some(Problem::new(
            format!("spec.moved[{index}].{field}"),
            message,
        ))
    };
    entries.iter().enumerate().filter_map(problem).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mistake_is_named() {
        let cases: [(&[(&str, &str)], &str); 9] = [
            (&[("a", "b"), ("user-*", "user-v2-*")], ""),
            (&[("a", "a")], "two different keys"),
            (&[("a-*", "b")], "one * in from"),
            (&[("*-*", "*+*")], "one * in from"),
            (&[("a", "b"), ("a", "c")], "moves a"),
            (&[("a", "c"), ("b", "c")], "a resource to c"),
            (&[("a", "b"), ("b", "a")], "swap or a chain"),
            (&[("b", "c"), ("a", "b")], "swap or a chain"),
            (
                &[("a", "user-a"), ("user-*", "account-*")],
                "swap or a chain",
            ),
        ];
        for (pairs, expected) in cases {
            let entries: Vec<Moved> = pairs
                .iter()
                .map(|&(from, to)| Moved {
                    from: from.into(),
                    to: to.into(),
                })
                .collect();
            let said = problems(&entries)
                .first()
                .map(|problem| problem.message.clone())
                .unwrap_or_default();
            assert!(
                said.contains(expected) && said.is_empty() == expected.is_empty(),
                "{pairs:?}: {said}"
            );
        }
    }
}
