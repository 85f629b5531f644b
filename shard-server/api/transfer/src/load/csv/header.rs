//! CSV header detection for `sakuin load`: tells the header row from titles above it and from the
//! first row of data.

use anyhow::{Result, bail};
use csv::ByteRecord;

use super::super::input::Input;
use super::columns::{is_blank, read_boolean};
use super::layout::most_common;
use super::rows::used_width;
use super::{date, number};

pub(super) struct Header {
    /// Its index in the sample.
    pub row: usize,
    pub assumption: Option<String>,
}

struct Row {
    line: u64,
    cells: Vec<String>,
}

impl Row {
    fn filled(&self) -> impl Iterator<Item = &String> {
        self.cells.iter().filter(|cell| !cell.is_empty())
    }

    fn is_comment(&self) -> bool {
        let is_marked = |cell: &String| cell.starts_with("# ") || cell.starts_with("sep=");
        self.cells.first().is_some_and(is_marked) || self.filled().any(|cell| cell.ends_with(':'))
    }
}

/// Rows above the header are skipped only if there is evidence that they are titles. Otherwise the
/// row is taken as the header, or the user is asked for `--header-line`.
pub(super) fn find(sample: &[(u64, ByteRecord)], input: &Input) -> Result<Header> {
    let width = most_common(sample.iter().map(|(_, row)| row.len())).map_or(0, |(width, _)| width);
    let usual = sample.iter().filter(|(_, row)| row.len() == width);
    let used = usual.map(|(_, row)| used_width(row)).max().unwrap_or(0);
    let text = |cell| String::from_utf8_lossy(cell).trim().to_owned();
    let rows =
        sample.iter().map(|(line, row)| Row { line: *line, cells: row.iter().map(text).collect() });
    let rows: Vec<_> = rows.collect();

    let names_most_columns = |row: &Row| {
        let filled = row.filled().count();
        let is_note = filled < used && row.filled().any(|it| is_value(it) || it.ends_with(':'));
        row.cells.len() >= used && filled * 2 > used && !is_note
    };
    let could_be_header = |row: &Row| row.cells.len() >= used && !row.is_comment();
    let full = rows.iter().position(names_most_columns).or(rows.iter().position(could_be_header));
    let Some(full) = full else {
        bail!("{}: no header found; give --header-line or --columns", input.name);
    };
    // An empty line sets a title apart, unless there is one between all the rows.
    let gap_above = |at: usize| rows.get(at).is_some_and(|row| row.line > rows[at - 1].line + 1);
    let is_set_apart = |at: usize| gap_above(at) && !gap_above(at + 1);
    let has_no_header_above = |at: usize| {
        at == 0
            || rows[at - 1].is_comment()
            || is_set_apart(at) && rows[at - 1].filled().count() == 1
    };
    let mut row = full;
    if !(has_name_above_values(&rows[full..]) && data_cell(&rows[full..]).is_none()) {
        while !has_no_header_above(row) && could_be_header(&rows[row - 1]) && !is_set_apart(row) {
            row -= 1;
        }
        if row == full && !has_no_header_above(row) {
            let (above, line) = (rows[row - 1].line, rows[row].line);
            bail!(
                "{}: the header may be line {above} or line {line}; give --header-line, and --columns if it lacks names",
                input.name
            );
        }
    }
    let (location, full_line) = (input.at(rows[row].line), rows[full].line);
    if let Some(cell) = data_cell(&rows[row..]) {
        bail!(
            "{location}: [{cell}] looks like data, not a column's name; give --columns, or --header-line if this is the header"
        );
    }
    let has_title = rows[..row].iter().any(|row| !row.cells[0].starts_with("sep="));
    let assumption = match row < full {
        true => Some(format!(
            "{location} is taken for the header; if it is a title, give --header-line {full_line}"
        )),
        false => has_title.then(|| {
            format!("{location} is taken for the header, and the lines above it for a title")
        }),
    };
    Ok(Header { row, assumption })
}

fn is_value(cell: &str) -> bool {
    number::Decimal::BOTH.iter().any(|mark| number::read(cell, *mark).is_some())
        || date::is_date(cell)
        || read_boolean(cell).is_some()
        || !cell.is_empty() && cell.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_year(cell: &str) -> bool {
    cell.parse::<u16>().is_ok_and(|year| (1800..=2100).contains(&year))
}

/// The non-blank cells of a column below the first of `rows`, skipping repeats of that row.
fn below(rows: &[Row], column: usize) -> impl Iterator<Item = &String> {
    let data = rows[1..].iter().filter(|row| row.cells != rows[0].cells);
    data.filter_map(move |row| row.cells.get(column)).filter(|cell| !is_blank(cell))
}

fn is_mostly(rows: &[Row], column: usize, test: fn(&str) -> bool) -> bool {
    below(rows, column).filter(|cell| test(cell)).count() * 2 > below(rows, column).count()
}

/// Whether the first row's cell can be a column name. A year can, unless the column holds years.
fn is_name(rows: &[Row], column: usize) -> bool {
    let cell = &rows[0].cells[column];
    !is_value(cell) || is_year(cell) && !is_mostly(rows, column, is_year)
}

/// Whether the first of `rows` has a name above a column of numbers, dates or booleans.
fn has_name_above_values(rows: &[Row]) -> bool {
    let mut cells = rows[0].cells.iter().enumerate();
    cells.any(|(at, cell)| !is_blank(cell) && is_name(rows, at) && is_mostly(rows, at, is_value))
}

/// A cell of the first of `rows` that looks like data: a value, or text that recurs in its column.
fn data_cell(rows: &[Row]) -> Option<&str> {
    let is_all_words = !has_name_above_values(rows);
    let mut cells = rows[0].cells.iter().enumerate();
    let is_data = |(at, cell): &(usize, &String)| {
        !is_name(rows, *at) || is_all_words && below(rows, *at).any(|other| other == *cell)
    };
    cells.find(is_data).map(|(_, cell)| cell.as_str())
}
