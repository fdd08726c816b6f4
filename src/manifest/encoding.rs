//! From bytes to text: UTF-8, or UTF-16 with a byte order mark.

use super::Mistake;

/// The text with `\n` line ends and no byte order mark.
pub fn decode(bytes: &[u8]) -> Result<String, Mistake> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // Concatenated files have a mark at the start of each part.
    let text = text
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace("\n\u{feff}", "\n");
    // The YAML parser takes a NUL for the end of the file.
    if let Some((before, _)) = text.split_once('\0') {
        let message = "this is not a text file, or it is UTF-32, or UTF-16 with no byte order mark; save it as UTF-8";
        return Err(after(before, message));
    }
    if is_malformed {
        let before = text.split(char::REPLACEMENT_CHARACTER).next();
        let message = format!("this is not {}; save the file as UTF-8", encoding.name());
        return Err(after(before.unwrap_or_default(), &message));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn after(text: &str, message: &str) -> Mistake {
    Mistake::new(text.matches('\n').count() + 1, "", message)
}
