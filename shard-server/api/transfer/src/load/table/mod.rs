//! Delimited text: one pass to learn what each column holds, and one to load the rows.

mod codes;
mod columns;
mod date;
mod files;
mod header;
mod layout;
mod number;
mod readings;
mod rows;
mod strays;

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;
use indicatif::ProgressBar;

pub(super) use self::columns::{Kinds, is_blank};
pub(super) use self::date::Order;
pub(super) use self::files::Tables;
use self::layout::Layout;
use self::rows::{Rows, may_be_several_rows, used_width};
use super::Options;
use super::destination::{Contents, Destination};
use super::input::Input;
use crate::bulk::{Action, Sink};

const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];

#[derive(clap::Args)]
#[command(next_help_heading = "CSV and TSV")]
pub(super) struct TableOptions {
    /// The character between cells, or `tab`. By default it is worked out.
    #[arg(long, value_parser = parse_delimiter, value_name = "CHARACTER")]
    delimiter: Option<u8>,
    /// Whether a cell can be in double quotes, where a file leaves it open.
    #[arg(long, value_name = "BOOLEAN")]
    quotes: Option<bool>,
    /// The line with the columns' names. By default the first that names most of them.
    #[arg(long, value_name = "LINE")]
    header_line: Option<u64>,
    /// The columns' names, for a file with no header, or in place of those on --header-line.
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    columns: Vec<String>,
    /// The decimal mark, where numbers such as 1,234 leave it open.
    #[arg(long, value_enum)]
    decimal: Option<number::Decimal>,
    /// The order of day and month, where dates such as 01/02/2024 leave it open.
    #[arg(long, value_enum)]
    pub date_order: Option<Order>,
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

pub(super) fn survey(
    input: &Input,
    options: &Options,
    tables: &mut Tables,
    contents: &mut Contents,
) -> Result<()> {
    contents.of(None, || input.name.clone())?;
    let layout = Layout::find(input, options)?;
    let mut columns = tables.add(&layout);
    let (mut filled, mut total_line) = (0, None);
    let repeats = each_row(input, &layout, &ProgressBar::hidden(), |line, row| {
        let Ok(row) = row else { return Ok(()) };
        ensure!(
            options.table.quotes.is_some() || !may_be_several_rows(row, layout.delimiter),
            "{}: a cell in quotes spans lines that each look like a row; give --quotes false if they are rows, or --quotes true",
            input.at(line)
        );
        for (columns, places) in &mut columns {
            for (place, cell) in places.iter().zip(row) {
                columns.observe(*place, cell, options.table.years_from, &|| input.at(line));
            }
        }
        filled = filled.max(used_width(row.as_byte_record()));
        let label = row.get(0).unwrap_or_default().trim().trim_end_matches(':');
        total_line = TOTALS.iter().any(|it| label.eq_ignore_ascii_case(it)).then_some(line);
        Ok(())
    })?;
    layout.notes(input, filled).into_iter().for_each(|note| contents.note(note));
    if repeats > 0 {
        contents
            .note(format!("{}: {repeats} rows that repeat the header are left out", input.name));
    }
    if let Some(line) = total_line {
        contents.note(format!(
            "{}: this row looks like totals, and is loaded like the others",
            input.at(line)
        ));
    }
    Ok(())
}

pub(super) fn load(
    input: &Input,
    options: &Options,
    kinds: &Kinds,
    destination: &Destination,
    bar: &ProgressBar,
    sink: &mut Sink<'_>,
) -> Result<()> {
    let layout = Layout::find(input, options)?;
    let mut columns = Vec::new();
    for (place, name) in layout.names.iter().enumerate().filter(|(_, name)| *name != "_id") {
        let changed = || format!("{} changed while it was read", input.name);
        let kind = kinds.by_name.get(name).with_context(changed)?;
        columns.push((place, serde_json::to_string(name)?, *kind));
    }
    let mut source = String::new();
    let loaded = each_row(input, &layout, bar, |line, row| {
        let document = row.and_then(|row| {
            source.clear();
            for (place, name, kind) in &columns {
                if let Some(value) = row.get(*place).and_then(|cell| kind.to_json(cell)) {
                    source.extend([if source.is_empty() { "" } else { "," }, name, ":", &value]);
                }
            }
            let id =
                |place| row.get(place).map(str::trim).filter(|id| !id.is_empty()).map(String::from);
            layout.id_place.map(|place| id(place).ok_or("the id is empty".to_owned())).transpose()
        });
        match document {
            Ok(id) => {
                let action = Action { id, ..Action::default() };
                destination.push(sink, None, action, &format!("{{{source}}}"), input.at(line))?;
            }
            Err(reason) => sink.reject(&input.at(line), &reason),
        }
        Ok(())
    });
    loaded.map(drop)
}

/// Calls `each` with the line and cells of every row of data, or with why it is not one. Returns how
/// often the header is repeated.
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
        // In a single column, that may as well be a value.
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
