//! Delimited text: one pass to learn what each column holds, and one to load the rows.

mod columns;
mod date;
mod layout;
mod number;
mod strays;

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;
use indicatif::ProgressBar;

pub(super) use self::columns::{Columns, Kinds, new_fields};
use self::layout::Layout;
use super::input::{Input, NOT_UTF8};
use crate::bulk::{Identity, Sink};

#[derive(clap::Args)]
#[command(next_help_heading = "CSV and TSV")]
pub(super) struct TableOptions {
    /// The character between cells, or `tab`. By default it is worked out.
    #[arg(long, value_parser = parse_delimiter, value_name = "CHARACTER")]
    delimiter: Option<u8>,
    /// The line with the columns' names. By default the first that names most of them.
    #[arg(long, value_name = "LINE")]
    header_line: Option<u64>,
    /// The columns' names, for a file with no header.
    #[arg(long, value_delimiter = ',', value_name = "NAMES", conflicts_with = "header_line")]
    columns: Vec<String>,
    /// The decimal mark, where numbers such as 1,234 leave it open.
    #[arg(long, value_enum)]
    decimal: Option<number::Decimal>,
    /// The order of day and month, where dates such as 01/02/2024 leave it open.
    #[arg(long, value_enum)]
    date_order: Option<date::Order>,
    /// Columns to keep as text, whatever they look like.
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    text: Vec<String>,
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
    options: &TableOptions,
    id_field: Option<&str>,
    columns: &mut Columns,
) -> Result<()> {
    let layout = Layout::find(input, options)?;
    if let Some(name) = id_field.filter(|name| !layout.names.iter().any(|known| known == name)) {
        bail!("{} has no column [{name}]; it has {}", input.name, layout.names.join(", "));
    }
    let places = columns.add(&layout);
    each_row(input, &layout, &ProgressBar::hidden(), |line, row| {
        for (place, cell) in places.iter().zip(row.into_iter().flatten()) {
            columns.observe(*place, cell, || input.at(line));
        }
        Ok(())
    })
}

pub(super) fn load(
    input: &Input,
    options: &TableOptions,
    kinds: &Kinds,
    id_field: Option<&str>,
    bar: &ProgressBar,
    sink: &mut Sink<'_>,
) -> Result<()> {
    let layout = Layout::find(input, options)?;
    let id_place =
        layout.names.iter().position(|name| Some(name.as_str()) == id_field || name == "_id");
    let mut columns = Vec::new();
    for (place, name) in layout.names.iter().enumerate().filter(|(_, name)| *name != "_id") {
        let kind =
            kinds.get(name).with_context(|| format!("{} changed while it was read", input.name))?;
        columns.push((place, serde_json::to_string(name)?, *kind));
    }
    let mut source = String::new();
    each_row(input, &layout, bar, |line, row| {
        let document = row.and_then(|row| {
            source.clear();
            for (place, name, kind) in &columns {
                if let Some(value) = row.get(*place).and_then(|cell| kind.to_json(cell)) {
                    source.extend([if source.is_empty() { "" } else { "," }, name, ":", &value]);
                }
            }
            let id =
                |place| row.get(place).map(str::trim).filter(|id| !id.is_empty()).map(String::from);
            id_place.map(|place| id(place).ok_or("the id is empty".to_owned())).transpose()
        });
        match document {
            Ok(id) => sink.push(
                Identity { id, ..Identity::default() },
                format!("{{{source}}}").as_bytes(),
                input.at(line),
            )?,
            Err(reason) => sink.reject(&input.at(line), &reason),
        }
        Ok(())
    })
}

/// Calls `each` with the line and cells of every row of data, or with why it is not one.
fn each_row(
    input: &Input,
    layout: &Layout,
    bar: &ProgressBar,
    mut each: impl FnMut(u64, Result<&StringRecord, String>) -> Result<()>,
) -> Result<()> {
    let mut rows = layout::Rows::new(input.read(bar)?, layout.delimiter, layout.has_quotes);
    let width = layout.names.len();
    while let Some((line, bytes)) =
        rows.next().with_context(|| format!("cannot read {}", input.name))?
    {
        let Ok(row) = StringRecord::from_byte_record(bytes) else {
            bail!("{}: {NOT_UTF8}", input.at(line))
        };
        let used = layout::used_width(row.as_byte_record());
        if line <= layout.header_line
            || used == 0
            || row.iter().map(str::trim).take(used).eq(&layout.names)
        {
            continue;
        }
        ensure!(!rows.ended_in_quotes(), "{}: a quote is opened and never closed", input.at(line));
        let is_misshapen = used > width || row.len() < width;
        let misshapen = || format!("{} cells, but the header has {width}", row.len());
        each(line, if is_misshapen { Err(misshapen()) } else { Ok(&row) })?;
    }
    Ok(())
}
