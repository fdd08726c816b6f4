//! Text for a terminal. Names, labels and errors come from tenants and providers, so none may act as a control.

use std::fmt::Display;

use console::Style;

pub use crate::manifest::write::acts_on_terminals;

/// The text on one line, with control characters spelt out.
pub fn line(text: impl Display) -> String {
    let text = text.to_string();
    block(text.trim_end_matches(['\r', '\n'])).replace(['\n', '\t'], " ")
}

/// As `line`, but keeps line breaks and tabs.
pub fn block(text: impl Display) -> String {
    let mut safe = String::new();
    for character in text.to_string().replace("\r\n", "\n").chars() {
        if acts_on_terminals(character) {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// One word of a command that people will paste into a shell.
pub fn shell_word(text: &str) -> String {
    let plain =
        |character: char| character.is_ascii_alphanumeric() || "-_./:=@,".contains(character);
    if !text.is_empty() && text.chars().all(plain) {
        text.to_owned()
    } else {
        format!("'{}'", line(text).replace('\'', r"'\''"))
    }
}

pub fn good(text: impl Display) -> String {
    styled(Style::new().green(), text)
}

pub fn bad(text: impl Display) -> String {
    styled(Style::new().red().bold(), text)
}

pub fn caution(text: impl Display) -> String {
    styled(Style::new().yellow(), text)
}

pub fn strong(text: impl Display) -> String {
    styled(Style::new().bold(), text)
}

pub fn faint(text: impl Display) -> String {
    styled(Style::new().dim(), text)
}

fn styled(style: Style, text: impl Display) -> String {
    style.apply_to(line(text)).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_and_reordering_marks_are_spelt_out() {
        assert_eq!(
            line("a\u{1b}[2J\rb\u{9b}\u{202e}é\r\nc\n"),
            r"a\u{1b}[2J\rb\u{9b}\u{202e}é c"
        );
        assert_eq!(block("a\r\n\tb\u{7}"), "a\n\tb\\u{7}");
    }

    #[test]
    fn a_shell_word_is_quoted_only_where_it_must_be() {
        assert_eq!(shell_word("shop/orders"), "shop/orders");
        assert_eq!(shell_word("it's $(x)"), r"'it'\''s $(x)'");
    }
}
