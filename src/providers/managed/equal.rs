//! When a provider's report bears out a setting, although it is spelt differently.

use serde_json::Value;

use crate::model::value::{quantity, spelt};

/// Whether a provider's report bears out a setting. It may say more: `15.4` for `15`, or further fields.
pub fn agrees(wanted: &Value, reported: &Value) -> bool {
    match (wanted, reported) {
        (Value::Object(wanted), Value::Object(_)) => wanted.iter().all(|(key, wanted)| {
            reported
                .get(key)
                .is_none_or(|reported| agrees(wanted, reported))
        }),
        (Value::Array(wanted), Value::Array(reported)) => pair_off(wanted, reported, agrees),
        (Value::Number(wanted), Value::Number(reported)) => wanted.as_f64() == reported.as_f64(),
        _ => is_same_text(&spelt(wanted), &spelt(reported)),
    }
}

fn is_same_text(wanted: &str, reported: &str) -> bool {
    // Letter case, and the final dot of a DNS name.
    wanted.trim_end_matches('.').eq_ignore_ascii_case(reported.trim_end_matches('.'))
        || is_fuller_version(wanted, reported)
        || is_link_to(wanted, reported)
        || both(wanted, reported, |text| serde_json::from_str(text).ok().filter(|json: &Value| !json.is_number()))
// Without a unit, `15.1` and `15.10` are two versions.
|| ([wanted, reported].iter().any(|text| text.ends_with(char::is_alphabetic)) && both(wanted, reported, |text| quantity(&text.into())))
        || both(wanted, reported, |text| text.parse::<jiff::SignedDuration>().ok())
}

fn both<T: PartialEq>(wanted: &str, reported: &str, read: impl Fn(&str) -> Option<T>) -> bool {
    read(wanted).is_some_and(|wanted| Some(wanted) == read(reported))
}

/// `15.4` for `15`, `6.2.6` for `6.x`, or `1.30.2-gke.1` for `1.30.2`.
fn is_fuller_version(wanted: &str, reported: &str) -> bool {
    let wanted = wanted.trim_end_matches(".x");
    let is_version = !wanted.is_empty() && wanted.chars().all(|c| c.is_ascii_digit() || c == '.');
    let is_more =
        |rest: &str| rest.starts_with('.') || (rest.starts_with('-') && wanted.contains('.'));
    is_version && reported.strip_prefix(wanted).is_some_and(is_more)
}

/// A self link, a resource path or an ARN, for the name that it ends in.
fn is_link_to(name: &str, link: &str) -> bool {
    let is_link = [
        "https://www.googleapis.com/",
        "projects/",
        "arn:",
        "/subscriptions/",
    ]
    .iter()
    .any(|start| link.starts_with(start));
    is_link
        && !name.is_empty()
        && link
            .strip_suffix(name)
            .is_some_and(|rest| rest.ends_with(['/', ':']))
}

/// Whether each item has a partner of its own in the other list, in any order.
pub(super) fn pair_off(
    wanted: &[Value],
    reported: &[Value],
    fits: impl Fn(&Value, &Value) -> bool,
) -> bool {
    if wanted.len() != reported.len() {
        return false;
    }
    if wanted
        .iter()
        .zip(reported)
        .all(|(wanted, reported)| fits(wanted, reported))
    {
        return true;
    }
    let candidates = |item| {
        (0..reported.len())
            .filter(|index| fits(item, &reported[*index]))
            .collect()
    };
    let candidates: Vec<Vec<usize>> = wanted.iter().map(candidates).collect();
    let mut partners: Vec<Option<usize>> = vec![None; reported.len()];
    (0..wanted.len()).all(|item| {
        find_partner(
            item,
            &candidates,
            &mut partners,
            &mut vec![false; reported.len()],
        )
    })
}

/// An item that says little fits several reports, and must make way for one that says more.
fn find_partner(
    item: usize,
    candidates: &[Vec<usize>],
    partners: &mut [Option<usize>],
    tried: &mut [bool],
) -> bool {
    candidates[item].iter().any(|&candidate| {
        let is_free = !std::mem::replace(&mut tried[candidate], true)
            && partners[candidate]
                .is_none_or(|rival| find_partner(rival, candidates, partners, tried));
        if is_free {
            partners[candidate] = Some(item);
        }
        is_free
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_agrees_with_its_other_spellings_and_with_nothing_else() {
        let link = "https://www.googleapis.com/compute/v1/projects/p/global/networks/shop";
        let table = [
            (json!("2048Mi"), json!("2Gi"), true),
            (json!("1000m"), json!("1"), true),
            (json!("2048Mi"), json!("1Gi"), false),
            (json!("15"), json!("15.4"), true),
            (json!("15.1"), json!("15.12"), false),
            (json!("15.1"), json!("15.10"), false),
            (json!("6.x"), json!("6.2.6"), true),
            (json!("1h"), json!("3600s"), true),
            (json!("shop"), json!(link), true),
            (json!("hop"), json!(link), false),
            (json!("shop"), json!("old/shop"), false),
            (json!("example.org"), json!("Example.org."), true),
            (
                json!(r#"{"a": 1, "b": 2}"#),
                json!(r#"{"b":2,"a":1}"#),
                true,
            ),
            (json!(["a", "b"]), json!(["b", "a"]), true),
            (json!(["a"]), json!(["a", "b"]), false),
            (
                json!([{"port": 1}, {"port": 1, "tls": true}]),
                json!([{"port": 1, "tls": true}, {"port": 1, "tls": false}]),
                true,
            ),
            (
                json!([{"name": "a", "on": 1}, {"name": "b", "on": 1}]),
                json!([{"name": "a", "on": 1}, {"name": "b", "on": 0}]),
                false,
            ),
        ];
        for (wanted, reported, expected) in table {
            assert_eq!(
                agrees(&wanted, &reported),
                expected,
                "{wanted} and {reported}"
            );
        }
    }
}
