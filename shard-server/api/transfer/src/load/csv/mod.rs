//! CSV and TSV input for `sakuin load`: one pass to detect each column's type, and one to send the
//! rows.

mod candidates;
mod codes;
mod columns;
mod date;
mod header;
mod layout;
mod multi_file;
mod number;
mod outliers;
mod rows;

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;
use indicatif::ProgressBar;

pub(super) use self::columns::{ColumnTypes, is_blank};
pub(super) use self::date::DateOrder;
use self::layout::Layout;
pub(super) use self::multi_file::CsvFiles;
use self::rows::{Rows, may_be_several_rows, used_width};
use super::Options;
use super::destination::{Destination, InputSummary};
use super::input::Input;
use crate::bulk::{Action, BulkSender};

const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];

#[derive(clap::Args)]
#[command(next_help_heading = "CSV and TSV")]
pub(super) struct CsvOptions {
    /// The character between cells, or `tab`. By default it is detected.
    #[arg(long, value_parser = parse_delimiter, value_name = "CHARACTER")]
    delimiter: Option<u8>,
    /// Whether a cell can be in double quotes, if the file is ambiguous.
    #[arg(long, value_name = "BOOLEAN")]
    quotes: Option<bool>,
    /// The line with the columns' names. By default the first that names most of them.
    #[arg(long, value_name = "LINE")]
    header_line: Option<u64>,
    /// The columns' names, for a file with no header, or in place of those on --header-line.
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    columns: Vec<String>,
    /// The decimal mark, for ambiguous numbers such as 1,234.
    #[arg(long, value_enum)]
    decimal: Option<number::Decimal>,
    /// The order of day and month, for ambiguous dates such as 01/02/2024.
    #[arg(long, value_enum)]
    pub date_order: Option<DateOrder>,
    /// The first of the hundred years that two digits stand for. With 1930, 47 is 1947 and 12 is 2012.
    #[arg(long, value_name = "YEAR", value_parser = clap::value_parser!(i16).range(1000..=9900))]
    years_from: Option<i16>,
    /// Columns to keep as text, whatever they look like.
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    text: Vec<String>,
    /// Columns that hold numbers, though they may be versions, codes or lists.
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    numbers: Vec<String>,
}

fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] => Ok(*byte),
        _ => Err("give one ASCII character, or `tab`"),
    }
}

pub(super) fn scan(
    input: &Input,
    options: &Options,
    csv_files: &mut CsvFiles,
    summary: &mut InputSummary,
) -> Result<()> {
    summary.of(None, || input.name.clone())?;
    let layout = Layout::find(input, options)?;
    let mut columns = csv_files.add(&layout);
    let (mut filled, mut total_line) = (0, None);
    let repeats = each_row(input, &layout, &ProgressBar::hidden(), |line, row| {
        let Ok(row) = row else { return Ok(()) };
        ensure!(
            options.table.quotes.is_some() || !may_be_several_rows(row, layout.delimiter),
            "{}: a cell in quotes spans lines that each look like a row; give --quotes false if they are rows, or --quotes true",
            input.at(line)
        );
        for (columns, positions) in &mut columns {
            for (position, cell) in positions.iter().zip(row) {
                columns.observe(*position, cell, options.table.years_from, &|| input.at(line));
            }
        }
        filled = filled.max(used_width(row.as_byte_record()));
        let label = row.get(0).unwrap_or_default().trim().trim_end_matches(':');
        total_line = TOTALS.iter().any(|it| label.eq_ignore_ascii_case(it)).then_some(line);
        Ok(())
    })?;
    layout.notes(input, filled).into_iter().for_each(|note| summary.note(note));
    if repeats > 0 {
        summary.note(format!("{}: {repeats} rows that repeat the header are left out", input.name));
    }
    if let Some(line) = total_line {
        summary.note(format!(
            "{}: this row looks like totals, and is loaded like the others",
            input.at(line)
        ));
    }
    Ok(())
}

pub(super) fn load(
    input: &Input,
    options: &Options,
    kinds: &ColumnTypes,
    destination: &Destination,
    bar: &ProgressBar,
    sender: &mut BulkSender<'_>,
) -> Result<()> {
    let layout = Layout::find(input, options)?;
    let mut columns = Vec::new();
    for (position, name) in layout.names.iter().enumerate().filter(|(_, name)| *name != "_id") {
        let changed = || format!("{} changed while it was read", input.name);
        let kind = kinds.by_name.get(name).with_context(changed)?;
        columns.push((position, serde_json::to_string(name)?, *kind));
    }
    let mut source = String::new();
    let loaded = each_row(input, &layout, bar, |line, row| {
        let document = row.and_then(|row| {
            source.clear();
            for (position, name, kind) in &columns {
                if let Some(value) = row.get(*position).and_then(|cell| kind.to_json(cell)) {
                    source.extend([if source.is_empty() { "" } else { "," }, name, ":", &value]);
                }
            }
            let id = |position| {
                row.get(position).map(str::trim).filter(|id| !id.is_empty()).map(String::from)
            };
            layout
                .id_column
                .map(|position| id(position).ok_or("the id is empty".to_owned()))
                .transpose()
        });
        match document {
            Ok(id) => {
                let action = Action { id, ..Action::default() };
                destination.push(sender, None, action, &format!("{{{source}}}"), input.at(line))?;
            }
            Err(reason) => sender.reject(&input.at(line), &reason),
        }
        Ok(())
    });
    loaded.map(drop)
}

/// Calls `each` with every data row's line number and either its cells or the reason it is invalid.
/// Returns how many repeats of the header were skipped.
fn each_row(
    input: &Input,
    layout: &Layout,
    bar: &ProgressBar,
    mut each: impl FnMut(u64, Result<&StringRecord, String>) -> Result<()>,
) -> Result<u64> {
    let mut rows = Rows::new(input.read(bar)?, layout.delimiter, layout.has_quotes);
    let (width, mut repeats) = (layout.named_width, 0);
    while let Some((line, bytes)) =
        rows.next().with_context(|| format!("cannot read {}", input.name))?
    {
        let used = used_width(&bytes);
        ensure!(!rows.ended_in_quotes(), "{}: a quote is opened and never closed", input.at(line));
        if line <= layout.header_line || used == 0 {
            continue;
        }
        for cell in &bytes {
            if let Err(reason) = input.check_text(cell) {
                bail!("{}: {reason}", input.at(line));
            }
        }
        let row = StringRecord::from_byte_record(bytes)?;
        // With a single column, a cell that equals the header could be a value.
        if used > 1 && row.iter().map(str::trim).take(used).eq(&layout.header) {
            repeats += 1;
        } else if let Some(last) = rows.stray_quote() {
            let reason = format!("a cell goes on after its closing quote, on line {last}");
            each(line, Err(format!("{reason}; a quote inside a cell must be doubled")))?;
        } else if used > layout.names.len() || row.len() < width {
            each(line, Err(format!("{} cells, but the header has {width}", row.len())))?;
        } else {
            each(line, Ok(&row))?;
        }
    }
    Ok(repeats)
}
