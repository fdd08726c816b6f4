//! JSON and YAML that are safe to print, whatever text they hold.

use serde::Serialize;

/// serde_json leaves some controls unescaped, which a terminal would obey.
pub fn to_json(data: &impl Serialize) -> anyhow::Result<String> {
    let mut text = String::new();
    for character in serde_json::to_string_pretty(data)?.chars() {
        if acts_on_terminals(character) {
            text.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            text.push(character);
        }
    }
    Ok(text + "\n")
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
