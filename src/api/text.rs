//! Bounds for the text and names that revroll stores.

use sha2::{Digest, Sha256};

/// `text` cut to at most `max_bytes`, with an ellipsis where something was left out.
pub fn clip(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let end = text.floor_char_boundary(max_bytes.saturating_sub('…'.len_utf8()));
    format!("{}…", &text[..end])
}

/// Whether the stretch between these two character boundaries is not part of a longer word.
pub(crate) fn stands_alone(text: &str, start: usize, end: usize) -> bool {
    !text[..start].ends_with(char::is_alphanumeric)
        && !text[end..].starts_with(char::is_alphanumeric)
}

/// Two texts from a little before their first difference to a little after their last.
pub(crate) fn differing_parts(one: &str, other: &str) -> [String; 2] {
    const CONTEXT_BYTES: usize = 30;
    let same_start = one
        .bytes()
        .zip(other.bytes())
        .take_while(|(a, b)| a == b)
        .count();
    let ends = one
        .bytes()
        .skip(same_start)
        .rev()
        .zip(other.bytes().skip(same_start).rev());
    let same_end = ends.take_while(|(a, b)| a == b).count();
    [one, other].map(|text| {
        let start = text.floor_char_boundary(same_start.saturating_sub(CONTEXT_BYTES));
        let end = text.ceil_char_boundary((text.len() - same_end + CONTEXT_BYTES).min(text.len()));
        let mark = |is_cut: bool| if is_cut { "…" } else { "" };
        format!(
            "{}{}{}",
            mark(start > 0),
            &text[start..end],
            mark(end < text.len())
        )
    })
}

pub fn sha256_hex(data: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(data))
}

/// `sha256:` and the hash of a JSON value, whatever the order of its keys.
pub fn digest(value: &serde_json::Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    format!("sha256:{}", sha256_hex(sorted.to_string()))
}

/// Enough of a [`digest`] to notice a change.
pub(crate) fn brief_digest(value: &serde_json::Value) -> String {
    digest(value).chars().rev().take(12).collect()
}

/// A DNS label of at most `max_len` characters: as much of `readable` as fits, then a hash of `identity`.
pub fn unique_name(readable: &str, identity: &str, max_len: usize) -> String {
    const HASH_LEN: usize = 10;
    let prefix: String = readable
        .chars()
        .map(|c| {
            if c.is_ascii_alphanumeric() {
                c.to_ascii_lowercase()
            } else {
                '-'
            }
        })
        .take(max_len.saturating_sub(HASH_LEN + 1))
        .collect();
    let name = format!("{prefix}-{}", &sha256_hex(identity)[..HASH_LEN]);
    name.split('-')
        .filter(|part| !part.is_empty())
        .collect::<Vec<&str>>()
        .join("-")
}

/// "1 claim", "2 claims".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few of a list, and how many more there are.
pub fn some_of(items: &[impl std::fmt::Display]) -> String {
    const SHOWN: usize = 5;
    let shown = items
        .iter()
        .take(SHOWN)
        .map(ToString::to_string)
        .collect::<Vec<String>>()
        .join(", ");
    if items.len() > SHOWN {
        format!("{shown} and {} more", items.len() - SHOWN)
    } else {
        shown
    }
}

/// An error followed by its causes, on one line.
pub fn error_chain(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_keeps_whole_characters_within_the_bound() {
        assert_eq!(clip("short", 5), "short");
        assert_eq!(clip("ééééé", 8), "éé…");
    }

    #[test]
    fn unique_names_are_dns_labels_that_differ_by_identity() {
        let name = unique_name(&"Shop/Orders.".repeat(9), "a", 63);
        assert!(
            name.len() <= 63 && name.starts_with("shop-orders-shop"),
            "{name}"
        );
        assert_ne!(name, unique_name(&"Shop/Orders.".repeat(9), "b", 63));
    }
}
