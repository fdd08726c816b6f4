//! JSON and YAML that are safe to print, whatever text they hold.

use std::io::{self, Write};

use serde::Serialize;

pub fn to_json(data: &impl Serialize) -> anyhow::Result<String> {
    let mut text: Vec<u8> = Vec::new();
    write_json(&mut text, data)?;
    Ok(String::from_utf8(text)?)
}

/// As `to_json`, without holding the text.
pub(crate) fn write_json(out: &mut impl Write, data: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(Inert(&mut *out), data)?;
    out.write_all(b"\n")
}

/// serde_json leaves some controls unescaped, which a terminal would obey. It writes whole characters at a time.
struct Inert<W>(W);

impl<W: Write> Write for Inert<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut rest = str::from_utf8(bytes).map_err(io::Error::other)?;
        while let Some((at, control)) = rest
            .char_indices()
            .find(|(_, each)| acts_on_terminals(*each))
        {
            write!(self.0, "{}\\u{:04x}", &rest[..at], u32::from(control))?;
            rest = &rest[at + control.len_utf8()..];
        }
        self.0.write_all(rest.as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub fn to_yaml(data: &impl Serialize) -> anyhow::Result<String> {
    let text = serde_saphyr::to_string(data)?;
    // JSON is YAML too, and can escape whatever a plain scalar let through.
    if text.contains(acts_on_terminals) {
        to_json(data)
    } else {
        Ok(text)
    }
}

/// Controls other than line breaks and tabs, and the marks that reorder the text around them.
pub fn acts_on_terminals(character: char) -> bool {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || character.is_control() && !matches!(character, '\n' | '\t')
}
