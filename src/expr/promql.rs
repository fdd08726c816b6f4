//! Keeps an interpolated value a value in PromQL.

use super::ExpressionError;
use crate::api::text::clip;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Bare,
    Comment,
    Quoted { quote: char, is_regex: bool },
}

/// `value` as it must be written after the query text `before`.
pub(super) fn escape(value: &str, before: &str) -> Result<String, ExpressionError> {
    let refuse = |rule: &str| {
        Err(ExpressionError(format!(
            "{:?} cannot go into the query: {rule}",
            clip(value, 60)
        )))
    };
    match place_after(before) {
        Place::Comment => Ok(String::new()),
        Place::Bare
            if !value.is_empty()
                && value
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "_:.".contains(c)) =>
        {
            Ok(value.to_owned())
        }
        Place::Bare => refuse("outside quotes, a value must be a name, a number or a duration"),
        Place::Quoted { quote, is_regex } => {
            let literal = if is_regex {
                backslashed(value, r"\.+*?()|[]{}^$")
            } else {
                value.to_owned()
            };
            match quote {
                '`' if literal.contains('`') => {
                    refuse("a raw string cannot hold a backtick; use double quotes")
                }
                '`' => Ok(literal),
                _ => Ok(backslashed(&literal, &format!("\\{quote}")).replace('\n', "\\n")),
            }
        }
    }
}

fn backslashed(text: &str, special: &str) -> String {
    text.chars()
        .flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c]))
        .collect()
}

fn place_after(query: &str) -> Place {
    let (mut place, mut escaped, mut last) = (Place::Bare, false, ' ');
    for character in query.chars() {
        match (place, character) {
            (Place::Quoted { .. }, _) if escaped => escaped = false,
            (Place::Quoted { quote, .. }, '\\') if quote != '`' => escaped = true,
            (Place::Quoted { quote, .. }, _) if quote == character => {
                place = Place::Bare;
                last = quote;
            }
            (Place::Comment, '\n') => place = Place::Bare,
            (Place::Bare, '#') => place = Place::Comment,
            (Place::Bare, '"' | '\'' | '`') => {
                place = Place::Quoted {
                    quote: character,
                    is_regex: last == '~',
                }
            }
            (Place::Bare, _) if !character.is_whitespace() => last = character,
            _ => {}
        }
    }
    place
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_leave_its_string() {
        assert_eq!(
            escape("a\"} or up{b=\"\\\n", r#"up{db=""#).unwrap(),
            r#"a\"} or up{b=\"\\\n"#
        );
        assert_eq!(
            escape(r#"it's "x""#, r#"up{a="\"", db='"#).unwrap(),
            r#"it\'s "x""#
        );
        assert!(escape("`", "up{db=`").is_err());
    }

    #[test]
    fn a_value_in_a_regular_expression_matches_only_itself() {
        assert_eq!(
            escape(".*|a", r#"up{db =~ "orders-"#).unwrap(),
            r"\\.\\*\\|a"
        );
        assert_eq!(escape("a.b", r#"up{x=~"y", db=""#).unwrap(), "a.b");
    }

    #[test]
    fn outside_a_string_only_single_words_go() {
        assert_eq!(escape("1h30m", "# don't\nratio_rate").unwrap(), "1h30m");
        assert!(escape("1 or vector(0)", "up > ").is_err());
        assert_eq!(escape("\nor vector(0)", "up # ").unwrap(), "");
    }
}
