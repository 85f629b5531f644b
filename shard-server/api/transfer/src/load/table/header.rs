//! Tells a header from a title above it, and from the first row of data.

use anyhow::{Result, bail};
use csv::ByteRecord;

use super::super::input::Input;
use super::columns::{is_blank, read_boolean};
use super::layout::commonest;
use super::rows::used_width;
use super::{date, number};

pub(super) struct Header {
    /// Its place in the sample.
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

/// A row is left out above the header only on evidence. Without any, it is kept, or the user is asked.
pub(super) fn find(sample: &[(u64, ByteRecord)], input: &Input) -> Result<Header> {
    let width = commonest(sample.iter().map(|(_, row)| row.len())).map_or(0, |(width, _)| width);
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
    let is_plainly_first = |at: usize| {
        at == 0
            || rows[at - 1].is_comment()
            || is_set_apart(at) && rows[at - 1].filled().count() == 1
    };
    let mut row = full;
    if !(heads_values(&rows[full..]) && data_cell(&rows[full..]).is_none()) {
        while !is_plainly_first(row) && could_be_header(&rows[row - 1]) && !is_set_apart(row) {
            row -= 1;
        }
        if row == full && !is_plainly_first(row) {
            let (above, line) = (rows[row - 1].line, rows[row].line);
            bail!(
                "{}: the header may be line {above} or line {line}; give --header-line, and --columns if it lacks names",
                input.name
            );
        }
    }
    let (place, full_line) = (input.at(rows[row].line), rows[full].line);
    if let Some(cell) = data_cell(&rows[row..]) {
        bail!(
            "{place}: [{cell}] looks like data, not a column's name; give --columns, or --header-line if this is the header"
        );
    }
    let has_title = rows[..row].iter().any(|row| !row.cells[0].starts_with("sep="));
    let assumption = match row < full {
        true => Some(format!(
            "{place} is taken for the header; if it is a title, give --header-line {full_line}"
        )),
        false => has_title.then(|| {
            format!("{place} is taken for the header, and the lines above it for a title")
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

/// The cells of a column below the first of `rows`, but for those of a repeated header.
fn below(rows: &[Row], column: usize) -> impl Iterator<Item = &String> {
    let data = rows[1..].iter().filter(|row| row.cells != rows[0].cells);
    data.filter_map(move |row| row.cells.get(column)).filter(|cell| !is_blank(cell))
}

fn is_mostly(rows: &[Row], column: usize, test: fn(&str) -> bool) -> bool {
    below(rows, column).filter(|cell| test(cell)).count() * 2 > below(rows, column).count()
}

/// A year can head a column, unless that is one of years.
fn is_name(rows: &[Row], column: usize) -> bool {
    let cell = &rows[0].cells[column];
    !is_value(cell) || is_year(cell) && !is_mostly(rows, column, is_year)
}

/// Whether the first of `rows` has a name above a column of numbers, dates or booleans.
fn heads_values(rows: &[Row]) -> bool {
    let mut cells = rows[0].cells.iter().enumerate();
    cells.any(|(at, cell)| !is_blank(cell) && is_name(rows, at) && is_mostly(rows, at, is_value))
}

/// A cell of the first of `rows` that is a value, or that comes again in its column.
fn data_cell(rows: &[Row]) -> Option<&str> {
    let is_all_words = !heads_values(rows);
    let mut cells = rows[0].cells.iter().enumerate();
    let is_data = |(at, cell): &(usize, &String)| {
        !is_name(rows, *at) || is_all_words && below(rows, *at).any(|other| other == *cell)
    };
    cells.find(is_data).map(|(_, cell)| cell.as_str())
}
