//! Stretches of text that may be base64, and what they would say.

use std::sync::LazyLock;

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, general_purpose::NO_PAD},
};
use regex::{Match, Regex};

/// A Secret's `data` often holds a file that has base64 in it.
const DEPTH: usize = 2;
/// Fewer characters than this hold no value that is searched for.
const SHORTEST: usize = 6;
const DECODER: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    NO_PAD.with_decode_allow_trailing_bits(true),
);

/// Either alphabet, on one line or wrapped at a width that encoders use, with real or escaped line ends.
static STRETCH: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?-u)(?:[\w+/-]{60,}(?:\r?\n[ \t]*|\\n))*[\w+/-]+={0,2}").ok());

pub(super) fn find(text: &str) -> impl Iterator<Item = Match<'_>> {
    STRETCH
        .iter()
        .flat_map(|pattern| pattern.find_iter(text))
        .filter(|stretch| stretch.len() >= SHORTEST)
}

/// All that a stretch may say, a reading to a line. Other characters may lead up to the encoded ones, so it is read
/// from each of four starts.
pub(super) fn readings(stretch: &str) -> String {
    let mut all = String::new();
    read(stretch, DEPTH, &mut all);
    all
}

fn read(stretch: &str, depth: usize, all: &mut String) {
    let standard = stretch
        .replace("\\n", "")
        .replace('-', "+")
        .replace('_', "/");
    let digits: Vec<u8> = standard
        .bytes()
        .filter(|byte| !byte.is_ascii_whitespace() && *byte != b'=')
        .collect();
    for rest in (0..4).filter_map(|start| digits.get(start..)) {
        // One digit left over is no byte.
        let whole = &rest[..rest.len() - usize::from(rest.len() % 4 == 1)];
        let bytes = DECODER.decode(whole).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        all.extend([&*text, "\n"]);
        if depth > 1 {
            find(&text).for_each(|inner| read(inner.as_str(), depth - 1, all));
        }
    }
}
