//! From the YAML parser's events to nodes: anchors, merge keys, and the limits that keep a small file small.

use std::collections::{HashMap, HashSet};

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, ScanError, Tag};

use super::{
    MAX_FILE_BYTES, Mistake,
    node::{Content, MapEntry, Node},
    scalar,
};

pub const MAX_DEPTH: usize = 100;
/// Keys and values in a file, counting each copy that an anchor or alias makes.
pub const MAX_VALUES: usize = 1_000_000;
/// The text of those keys and values.
const MAX_TEXT_BYTES: usize = 2 * MAX_FILE_BYTES;

/// Every document of a YAML or JSON text.
pub fn parse(text: &str) -> Result<Vec<Node>, Mistake> {
    let mut builder = Builder::default();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| syntax_mistake(text, &error))?;
        builder.accept(event, span.start.line())?;
    }
    Ok(builder.documents)
}

fn syntax_mistake(text: &str, error: &ScanError) -> Mistake {
    let blamed = error.marker().line();
    // The parser often stumbles a line before or after the cause.
    let mut nearby = text.lines().zip(1..).skip(blamed.saturating_sub(2)).take(3);
    let (hint, line) = match nearby.find_map(|(written, line)| Some((likely_cause(written)?, line)))
    {
        Some((cause, line)) => (format!("; {cause}"), line),
        None => (String::new(), blamed),
    };
    Mistake::new(
        line,
        "",
        format!("this is not valid YAML: {}{hint}", error.info()),
    )
}

/// What editors, chat tools and merges leave in a line.
fn likely_cause(line: &str) -> Option<&'static str> {
    let starts = [
        ("\t", "indent with spaces, not tabs"),
        ("```", "remove the Markdown code fence"),
        ("//", "a comment starts with #, and JSON has none"),
        ("<<<<<<<", "resolve the merge conflict"),
        ("=======", "resolve the merge conflict"),
    ];
    let found = starts
        .into_iter()
        .find(|(start, _)| line.trim_start_matches(' ').starts_with(start));
    found.map(|(_, cause)| cause).or(line
        .contains('\u{a0}')
        .then_some("replace the no-break space with a plain one"))
}

/// A list or map whose end has not come yet. A map's children are its keys and values in turn.
struct Open {
    line: usize,
    anchor: usize,
    is_map: bool,
    children: Vec<Node>,
}

#[derive(Default)]
struct Builder {
    documents: Vec<Node>,
    open: Vec<Open>,
    anchors: HashMap<usize, Node>,
    spent: Size,
}

impl Builder {
    fn accept(&mut self, event: Event<'_>, line: usize) -> Result<(), Mistake> {
        match event {
            Event::Scalar(text, style, anchor, tag) => {
                let node = Node {
                    line,
                    content: read_scalar(text.into_owned(), style, tag.as_deref(), line)?,
                };
                self.spend(Size::of(&node), line)?;
                self.add(node, anchor)
            }
            Event::SequenceStart(_, anchor, _) => self.begin(Open {
                line,
                anchor,
                is_map: false,
                children: vec![],
            }),
            Event::MappingStart(_, anchor, _) => self.begin(Open {
                line,
                anchor,
                is_map: true,
                children: vec![],
            }),
            Event::SequenceEnd | Event::MappingEnd => self.end(),
            Event::Alias(anchor) => {
                let inside =
                    || Mistake::new(line, "", "this alias is inside the value that it names");
                let node = self.anchors.get(&anchor).ok_or_else(inside)?.clone();
                self.spend(Size::of(&node), line)?;
                self.add(Node { line, ..node }, 0)
            }
            _ => Ok(()),
        }
    }

    fn begin(&mut self, open: Open) -> Result<(), Mistake> {
        self.spend(
            Size {
                values: 1,
                bytes: 0,
                depth: 1,
            },
            open.line,
        )?;
        self.open.push(open);
        Ok(())
    }

    fn end(&mut self) -> Result<(), Mistake> {
        let Some(Open {
            line,
            anchor,
            is_map,
            children,
        }) = self.open.pop()
        else {
            return Ok(());
        };
        let content = if is_map {
            Content::Map(entries(children)?)
        } else {
            Content::List(children)
        };
        self.add(Node { line, content }, anchor)
    }

    fn add(&mut self, node: Node, anchor: usize) -> Result<(), Mistake> {
        if anchor != 0 {
            self.spend(Size::of(&node), node.line)?;
            self.anchors.insert(anchor, node.clone());
        }
        self.open
            .last_mut()
            .map_or(&mut self.documents, |parent| &mut parent.children)
            .push(node);
        Ok(())
    }

    fn spend(&mut self, size: Size, line: usize) -> Result<(), Mistake> {
        self.spent = self.spent.plus(size);
        let excess = if self.open.len() + size.depth > MAX_DEPTH {
            format!("values are nested deeper than the limit of {MAX_DEPTH} levels")
        } else if self.spent.values > MAX_VALUES {
            format!(
                "the file, with its aliases expanded, has more than the limit of {MAX_VALUES} values"
            )
        } else if self.spent.bytes > MAX_TEXT_BYTES {
            format!(
                "the file, with its aliases expanded, is larger than the limit of {} MiB",
                MAX_TEXT_BYTES >> 20
            )
        } else {
            return Ok(());
        };
        Err(Mistake::new(line, "", excess))
    }
}

#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    bytes: usize,
    depth: usize,
}

impl Size {
    fn of(node: &Node) -> Self {
        let text = |text: &str| Self {
            values: 1,
            bytes: text.len(),
            depth: 0,
        };
        let inside = match &node.content {
            Content::Text(written) | Content::Other(_, written) => return text(written),
            Content::List(items) => items.iter().map(Self::of).fold(Self::default(), Self::plus),
            Content::Map(entries) => {
                let sizes = entries
                    .iter()
                    .map(|entry| text(&entry.key).plus(Self::of(&entry.value)));
                sizes.fold(Self::default(), Self::plus)
            }
        };
        Self {
            values: inside.values + 1,
            depth: inside.depth + 1,
            ..inside
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            values: self.values + other.values,
            bytes: self.bytes + other.bytes,
            depth: self.depth.max(other.depth),
        }
    }
}

fn read_scalar(
    text: String,
    style: ScalarStyle,
    tag: Option<&Tag>,
    line: usize,
) -> Result<Content, Mistake> {
    let resolves = match tag {
        None => style == ScalarStyle::Plain,
        Some(tag) if tag.is_yaml_core_schema() => tag.core_suffix() != Some("str"),
        // `when: !has(x)` is a tag to YAML, and kubectl would drop it without a word.
        Some(tag) => {
            let message = format!(
                "YAML takes `{}` for a tag; quote a value that starts with `!`",
                tag.original()
            );
            return Err(Mistake::new(line, "", message));
        }
    };
    Ok(
        match resolves
            .then(|| scalar::resolve(&text))
            .filter(|value| !value.is_string())
        {
            Some(value) => Content::Other(value, text),
            None => Content::Text(text),
        },
    )
}

/// Pairs keys with values. A map's own keys win over merged ones, and earlier merged ones over later.
fn entries(children: Vec<Node>) -> Result<Vec<MapEntry>, Mistake> {
    let (mut own, mut merged): (Vec<MapEntry>, Vec<MapEntry>) = (Vec::new(), Vec::new());
    let mut seen: HashSet<String> = HashSet::new();
    let mut children = children.into_iter();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        let entry = entry(key, value)?;
        if entry.key == "<<" {
            merged.extend(merged_entries(entry.value)?);
        } else if seen.insert(entry.key.clone()) {
            own.push(entry);
        } else {
            let message = format!(
                "`{}` is given twice; remove one, or separate two objects with `---`",
                entry.key
            );
            return Err(Mistake::new(entry.line, "", message));
        }
    }
    own.extend(
        merged
            .into_iter()
            .filter(|entry| seen.insert(entry.key.clone())),
    );
    Ok(own)
}

fn entry(key: Node, value: Node) -> Result<MapEntry, Mistake> {
    let line = key.line;
    match key.content {
        Content::Text(key) => Ok(MapEntry {
            key,
            misread: None,
            line,
            value,
        }),
        Content::Other(read, written) => {
            let key = read.to_string();
            Ok(MapEntry {
                misread: Some(written).filter(|written| *written != key),
                key,
                line,
                value,
            })
        }
        _ => Err(Mistake::new(
            line,
            "",
            "a key must be text; quote a value that starts with `{{`",
        )),
    }
}

fn merged_entries(source: Node) -> Result<Vec<MapEntry>, Mistake> {
    match source.content {
        Content::Map(entries) => Ok(entries),
        Content::List(maps) => Ok(maps
            .into_iter()
            .map(merged_entries)
            .collect::<Result<Vec<Vec<MapEntry>>, Mistake>>()?
            .concat()),
        _ => Err(Mistake::new(
            source.line,
            "",
            "`<<` merges a map, or a list of maps",
        )),
    }
}
