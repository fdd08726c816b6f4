//! From bytes to text: UTF-8, UTF-16 and UTF-32, with or without a byte order mark, told apart as YAML specifies.

use super::Mistake;

/// The text with `\n` line ends and no byte order mark.
pub fn decode(bytes: &[u8]) -> Result<String, Mistake> {
    let text = match bytes {
        [0, 0, 0xfe, 0xff, ..] | [0, 0, 0, _, ..] => utf32(bytes, u32::from_be_bytes),
        [0xff, 0xfe, 0, 0, ..] | [_, 0, 0, 0, ..] => utf32(bytes, u32::from_le_bytes),
        [0xfe, 0xff, ..] | [0, _, ..] => utf16(bytes, u16::from_be_bytes),
        [0xff, 0xfe, ..] | [_, 0, ..] => utf16(bytes, u16::from_le_bytes),
        _ => utf8(bytes),
    }?;
    // Concatenated files have a mark at the start of each part.
    let text = text
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace("\n\u{feff}", "\n");
    // The YAML parser takes a NUL for the end of the file.
    if let Some((before, _)) = text.split_once('\0') {
        return Err(after(
            before,
            "this is not a text file: it holds a NUL byte",
        ));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn utf8(bytes: &[u8]) -> Result<String, Mistake> {
    std::str::from_utf8(bytes)
        .map(str::to_owned)
        .map_err(|error| {
            after(
                &String::from_utf8_lossy(&bytes[..error.valid_up_to()]),
                "this is not UTF-8; save the file as UTF-8",
            )
        })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Mistake> {
    let (units, rest) = bytes.as_chunks::<2>();
    collect(
        char::decode_utf16(units.iter().copied().map(unit)).map(Result::ok),
        rest,
        "UTF-16",
    )
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> Result<String, Mistake> {
    let (units, rest) = bytes.as_chunks::<4>();
    collect(
        units.iter().copied().map(unit).map(char::from_u32),
        rest,
        "UTF-32",
    )
}

fn collect(
    characters: impl Iterator<Item = Option<char>>,
    rest: &[u8],
    encoding: &str,
) -> Result<String, Mistake> {
    let mut text = String::new();
    for character in characters.chain(rest.iter().map(|_| None)) {
        match character {
            Some(character) => text.push(character),
            None => {
                return Err(after(
                    &text,
                    &format!("the file starts as {encoding} but is not; save it as UTF-8"),
                ));
            }
        }
    }
    Ok(text)
}

fn after(text: &str, message: &str) -> Mistake {
    Mistake::new(text.matches('\n').count() + 1, "", message)
}
