//! Strings with `{{ CEL }}` in them.

use serde_json::Value;

use super::{Expression, ExpressionError, Variables, promql};

/// Where an interpolated string is going, so that a value stays a value there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Escape {
    /// A string of its own: a JSON field, an argument, a message.
    None,
    /// One part of a URL's path or query.
    Url,
    /// PromQL: quoted for the string literal that it is in, and outside one only a name, number or duration.
    PromQl,
    /// A container's argument or variable, in which the kubelet would expand `$(NAME)`.
    Container,
}

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    Value(Expression),
}

#[derive(Clone, Debug)]
pub struct Template(Vec<Part>);

impl Template {
    pub fn compile(source: &str, variables: &[&str]) -> Result<Self, ExpressionError> {
        let mut parts: Vec<Part> = Vec::new();
        let mut rest = source;
        while let Some((text, opened)) = rest.split_once("{{") {
            let end = closing_braces(opened)
                .ok_or_else(|| ExpressionError("a `{{` has no closing `}}`".to_owned()))?;
            parts.push(Part::Text(text.to_owned()));
            parts.push(Part::Value(Expression::compile(&opened[..end], variables)?));
            rest = &opened[end + 2..];
        }
        parts.push(Part::Text(rest.to_owned()));
        Ok(Self(parts))
    }

    pub fn render(&self, variables: &Variables, escape: Escape) -> Result<String, ExpressionError> {
        let mut rendered = String::new();
        for part in &self.0 {
            match part {
                Part::Text(text) => rendered.push_str(text),
                Part::Value(expression) => {
                    let text = match expression.evaluate(variables)? {
                        Value::String(text) => text,
                        other => other.to_string(),
                    };
                    match escape {
                        Escape::None => rendered.push_str(&text),
                        Escape::Url => rendered.extend(
                            url::form_urlencoded::byte_serialize(text.as_bytes())
                                .map(|s| s.replace('+', "%20")),
                        ),
                        Escape::PromQl => rendered.push_str(&promql::escape(&text, &rendered)?),
                        Escape::Container => rendered.push_str(&text.replace('$', "$$")),
                    }
                }
            }
        }
        Ok(rendered)
    }

    pub fn uses(&self, variable: &str) -> bool {
        self.0
            .iter()
            .any(|part| matches!(part, Part::Value(expression) if expression.uses(variable)))
    }

    /// Renders every string value in a document. Keys stay as they are. A string that is one `{{ }}` and nothing
    /// else takes the type of its value, so that a number or a whole map can be copied.
    pub fn render_document(
        document: &Value,
        variables: &Variables,
    ) -> Result<Value, ExpressionError> {
        let render = |value: &Value| Self::render_document(value, variables);
        Ok(match document {
            Value::String(source) => {
                let template = Self::compile(source, &variables.names())?;
                match template.0.as_slice() {
                    [Part::Text(start), Part::Value(whole), Part::Text(end)]
                        if start.is_empty() && end.is_empty() =>
                    {
                        whole.evaluate(variables)?
                    }
                    _ => Value::String(template.render(variables, Escape::None)?),
                }
            }
            Value::Array(items) => items
                .iter()
                .map(render)
                .collect::<Result<Value, ExpressionError>>()?,
            Value::Object(fields) => fields
                .iter()
                .map(|(key, value)| Ok((key, render(value)?)))
                .collect::<Result<Value, ExpressionError>>()?,
            other => other.clone(),
        })
    }
}

/// Where the `}}` is that ends an expression, passing over its string literals and maps.
fn closing_braces(source: &str) -> Option<usize> {
    let (mut quote, mut escaped, mut depth): (Option<char>, bool, usize) = (None, false, 0);
    for (index, character) in source.char_indices() {
        match (quote, character) {
            (Some(_), _) if escaped => escaped = false,
            (Some(_), '\\') => escaped = true,
            (Some(open), _) if open == character => quote = None,
            (None, '"' | '\'') => quote = Some(character),
            (None, '{') => depth += 1,
            (None, '}') if depth > 0 => depth -= 1,
            (None, '}') if source[index..].starts_with("}}") => return Some(index),
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn render(source: &str, escape: Escape) -> Result<String, ExpressionError> {
        Template::compile(source, &["name"])?.render(
            &Variables::default().with("name", &json!("a b/{{ 1 }}")),
            escape,
        )
    }

    #[test]
    fn values_are_inserted_once_and_never_read_as_expressions() {
        assert_eq!(
            render("<{{ name }}> {{ 1 + 1 }}", Escape::None).unwrap(),
            "<a b/{{ 1 }}> 2"
        );
    }

    #[test]
    fn braces_inside_an_expression_do_not_end_it() {
        assert_eq!(
            render("{{ {'k': {'j': '}}'}}['k']['j'] }}", Escape::None).unwrap(),
            "}}"
        );
        assert!(render("{{ name", Escape::None).is_err());
    }

    #[test]
    fn a_value_cannot_name_a_variable_of_a_container() {
        assert_eq!(
            render("$(HOME) {{ '$(PGPASSWORD)' }}", Escape::Container).unwrap(),
            "$(HOME) $$(PGPASSWORD)"
        );
    }

    #[test]
    fn a_document_is_rendered_in_its_values_only() {
        let variables = Variables::default().with("size", &json!(20));
        let document = json!({"{{ size }}": ["{{ size }}", "{{ size }}Gi", true]});
        assert_eq!(
            Template::render_document(&document, &variables),
            Ok(json!({"{{ size }}": [20, "20Gi", true]}))
        );
    }

    #[test]
    fn a_value_stays_one_part_of_a_url() {
        assert_eq!(
            render("/db/{{ name }}", Escape::Url).unwrap(),
            "/db/a%20b%2F%7B%7B%201%20%7D%7D"
        );
    }
}
