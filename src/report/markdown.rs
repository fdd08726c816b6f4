//! Text for Markdown. Names and errors come from tenants and providers, so none may act as markup.

use std::fmt::Display;

use super::terminal;

/// The text on one line, for use anywhere but at the start of one.
pub fn text(text: impl Display) -> String {
    let mut safe = String::new();
    for character in terminal::line(text).chars() {
        match character {
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => safe.extend(['\\', character]),
            '<' => safe.push_str("&lt;"),
            '>' => safe.push_str("&gt;"),
            '&' => safe.push_str("&amp;"),
            // A word joiner keeps a forge from reading a mention.
            '@' => safe.push_str("@&#8288;"),
            _ => safe.push(character),
        }
    }
    safe.replace("://", ":&#8288;//")
        .replace("www.", "www&#8288;.")
}

/// A code span, outside a table.
pub fn code(text: impl Display) -> String {
    let text = terminal::line(text);
    let longest = text
        .split(|character| character != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    if text.is_empty() {
        text
    } else {
        format!("{fence}{pad}{text}{pad}{fence}")
    }
}

/// A table of plain text. Empty if there are no rows.
pub fn table<const N: usize>(
    headers: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let line = |cells: &[String]| format!("| {} |\n", cells.join(" | "));
    let body: String = rows.into_iter().map(|row| line(&row.map(text))).collect();
    if body.is_empty() {
        body
    } else {
        format!("{}{}|\n{body}", line(&headers.map(text)), "|---".repeat(N))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_links_and_mentions_stay_text() {
        assert_eq!(
            text("<b>[a](http://b)\n@c|*"),
            r"&lt;b&gt;\[a\](http:&#8288;//b) @&#8288;c\|\*"
        );
        assert_eq!(code("a `` b"), "``` a `` b ```");
        assert_eq!(
            table(["A"], [["x|y".to_owned()]]),
            "| A |\n|---|\n| x\\|y |\n"
        );
    }
}
