//! Rows of text, as aligned columns or as CSV.

use std::fmt::Display;

use console::measure_text_width;

use super::terminal;

const GAP: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Table {
    headers: Vec<String>,
    /// How many columns show without `-o wide`.
    narrow: usize,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(headers: &[&str]) -> Self {
        Self {
            narrow: headers.len(),
            ..Self::default()
        }
        .wide(headers)
    }

    /// Adds columns that only `-o wide` and CSV show.
    pub fn wide(mut self, headers: &[&str]) -> Self {
        self.headers
            .extend(headers.iter().map(|header| (*header).to_owned()));
        self
    }

    /// Tables with the same columns as one, with a first column that says which each row is from.
    pub fn stack(header: &str, parts: impl IntoIterator<Item = (impl Display, Self)>) -> Self {
        let mut whole = Self::new(&[header]);
        for (name, part) in parts
            .into_iter()
            .filter(|(_, part)| !part.headers.is_empty())
        {
            whole.headers = [vec![header.to_owned()], part.headers].concat();
            whole.narrow = part.narrow + 1;
            whole.rows.extend(
                part.rows
                    .into_iter()
                    .map(|row| [vec![name.to_string()], row].concat()),
            );
        }
        whole
    }

    /// Adds a row, with a cell for every column. Cells are plain text; they are escaped when the table is printed.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Display>) {
        let mut row: Vec<String> = cells.into_iter().map(|cell| cell.to_string()).collect();
        row.resize(self.headers.len(), String::new());
        self.rows.push(row);
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Columns as kubectl prints them. An empty cell shows `-`, so that `awk` finds every column.
    pub fn text(&self, wide: bool) -> String {
        let shown = if wide {
            self.headers.len()
        } else {
            self.narrow
        };
        let visible = |cell: &String| {
            if cell.is_empty() {
                "-".to_owned()
            } else {
                terminal::line(cell)
            }
        };
        let lines: Vec<Vec<String>> = self
            .lines()
            .map(|row| row.iter().take(shown).map(visible).collect())
            .collect();
        let width = |column: usize| {
            lines
                .iter()
                .map(|line| measure_text_width(&line[column]))
                .max()
                .unwrap_or(0)
        };
        let widths: Vec<usize> = (0..shown).map(width).collect();
        let pad = |(cell, width): (&String, &usize)| {
            cell.clone() + &" ".repeat(width + GAP - measure_text_width(cell))
        };
        let align = |line: &Vec<String>| line.iter().zip(&widths).map(pad).collect::<String>();
        lines
            .iter()
            .map(|line| format!("{}\n", align(line).trim_end()))
            .collect()
    }

    /// Every column, as RFC 4180 quotes it.
    pub fn csv(&self) -> String {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in self.lines() {
            writer
                .write_record(row.iter().map(|cell| csv_cell(cell)))
                .expect("rows are equally long and in memory");
        }
        String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
    }

    fn lines(&self) -> impl Iterator<Item = &Vec<String>> {
        std::iter::once(&self.headers).chain(&self.rows)
    }
}

/// Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first.
fn csv_cell(cell: &str) -> String {
    let text = terminal::block(cell);
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table() -> Table {
        let mut table = Table::new(&["NAME", "STATE"]).wide(&["MESSAGE"]);
        table.row(["数据库", "", "=cmd()"]);
        table.row(["a", "ok\u{1b}", "one, \"two\"\nthree"]);
        table
    }

    #[test]
    fn columns_align_by_display_width_and_wide_ones_wait_to_be_asked_for() {
        assert_eq!(
            table().text(false),
            "NAME     STATE\n数据库   -\na        ok\\u{1b}\n"
        );
        assert!(table().text(true).ends_with("one, \"two\" three\n"));
    }

    #[test]
    fn csv_quotes_text_and_disarms_formulas() {
        assert_eq!(
            table().csv(),
            "NAME,STATE,MESSAGE\n数据库,,'=cmd()\na,ok\\u{1b},\"one, \"\"two\"\"\nthree\"\n"
        );
    }
}
