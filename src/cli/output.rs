//! Data goes to stdout and everything else to stderr.

use std::{
    fmt::Display,
    io::{self, BufWriter, ErrorKind, StdoutLock, Write},
};

use anyhow::Context;
use serde::Serialize;

pub use crate::manifest::write::{to_json, to_yaml};
use crate::{
    manifest::write::write_json,
    report::{table::Table, terminal},
};

#[derive(clap::ValueEnum, Clone, Copy, Debug, Default, PartialEq)]
pub enum Format {
    #[default]
    Table,
    Wide,
    Json,
    Yaml,
    Csv,
}

impl Format {
    /// Whether a person reads it, rather than a program.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Table | Self::Wide)
    }
}

#[derive(clap::Args, Clone, Copy, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct Output {
    /// The output format
    #[arg(short = 'o', long = "output", value_enum, default_value_t)]
    pub format: Format,
}

impl Output {
    /// Prints `data` as JSON or YAML, or else `table`. Like kubectl, it prints no header above no rows.
    pub fn print(self, data: &impl Serialize, table: &Table) -> anyhow::Result<()> {
        match self.format {
            Format::Table | Format::Wide if table.is_empty() => Ok(()),
            Format::Table => out(table.text(false)),
            Format::Wide => out(table.text(true)),
            Format::Csv => out(table.csv()),
            Format::Json => json(data),
            Format::Yaml => yaml(data),
        }
    }
}

/// Writes to stdout as given. A reader that has left, such as `head`, changes nothing, the exit status included.
pub fn out(text: impl Display) -> anyhow::Result<()> {
    out_while_read(text).map(drop)
}

/// As `out`, for output without end. False once the reader has left.
pub fn out_while_read(text: impl Display) -> anyhow::Result<bool> {
    to_stdout(|stdout| write!(stdout, "{text}"))
}

fn to_stdout(
    write: impl FnOnce(&mut BufWriter<StdoutLock<'_>>) -> io::Result<()>,
) -> anyhow::Result<bool> {
    let mut stdout = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        other => other
            .map(|()| true)
            .context("cannot write to standard output"),
    }
}

/// Writes a line of plain text to stderr.
pub fn note(text: impl Display) {
    // There is nowhere left to report a failure to.
    let _ = writeln!(io::stderr(), "{}", terminal::block(text));
}

pub fn json(data: &impl Serialize) -> anyhow::Result<()> {
    to_stdout(|stdout| write_json(stdout, data)).map(drop)
}

pub fn yaml(data: &impl Serialize) -> anyhow::Result<()> {
    out(to_yaml(data)?)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn json_and_yaml_keep_hostile_text_intact_and_inert() {
        let data =
            json!({"message": "a\u{1b}[2J\u{9b}\u{202e}\nb", "label": "no", "version": "1.10"});
        for text in [to_json(&data).unwrap(), to_yaml(&data).unwrap()] {
            assert!(!text.contains(terminal::acts_on_terminals), "{text:?}");
            assert_eq!(serde_saphyr::from_str::<Value>(&text).unwrap(), data);
        }
    }
}
