//! CSV dialect detection for `sakuin load`: finds a file's delimiter, quoting, header and column
//! names.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail};
use csv::ByteRecord;

use super::super::input::Input;
use super::super::{Options, field_names};
use super::header;
use super::rows::{Rows, used_width};

const DELIMITERS: [u8; 4] = *b"\t;,|";
const SAMPLE_ROWS: usize = 200;

#[derive(Default)]
pub(super) struct Layout {
    pub delimiter: u8,
    pub has_quotes: bool,
    /// 0 if there is no header.
    pub header_line: u64,
    /// The header's cells, up to the last that is not blank.
    pub header: Vec<String>,
    /// What the header or `--columns` calls each column, and the field that it is loaded into.
    pub headings: Vec<String>,
    pub names: Vec<String>,
    /// The number of columns up to the last that has a heading. Every row must have those.
    pub named_width: usize,
    pub id_column: Option<usize>,
    /// A note for the user, if the header was a guess.
    assumption: Option<String>,
}

impl Layout {
    pub fn find(input: &Input, options: &Options) -> Result<Self> {
        let (table, id_field) = (&options.table, options.id_field.as_deref());
        let first_line = table.header_line.unwrap_or(0);
        let delimiter = table.delimiter.map_or_else(|| guess_delimiter(input, first_line), Ok)?;
        let has_quotes = table.quotes.unwrap_or_else(|| {
            let count_irregular = |has_quotes| {
                count_irregular(&sample(&input.head, delimiter, has_quotes, first_line))
            };
            delimiter != b'\t'
                || quotes_whole_cells(&input.head)
                || count_irregular(true) < count_irregular(false)
        });
        let mut layout = Self { delimiter, has_quotes, ..Self::default() };
        let rows = sample(&input.head, delimiter, has_quotes, first_line);
        let header = match table.header_line {
            Some(wanted) => {
                let row = rows.first().filter(|(line, _)| *line == wanted);
                Some(row.with_context(|| format!("{}: no row starts here", input.at(wanted)))?)
            }
            None if rows.is_empty() || !table.columns.is_empty() => None,
            None => {
                let found = header::find(&rows, input)?;
                layout.assumption = found.assumption;
                Some(&rows[found.row])
            }
        };
        if let Some((line, cells)) = header {
            for cell in cells {
                let cell =
                    input.check_text(cell).map_err(|why| anyhow!("{}: {why}", input.at(*line)))?;
                layout.headings.push(cell.trim().into());
            }
            layout.header = layout.headings[..used_width(cells)].to_vec();
            (layout.header_line, layout.named_width) = (*line, used_width(cells));
        }
        if !table.columns.is_empty() {
            layout.headings = table.columns.iter().map(|name| name.trim().into()).collect();
            layout.named_width = table.columns.len();
        }
        let named =
            layout.headings.iter().zip(1..).map(|(heading, number)| match heading.as_str() {
                "" => format!("column_{number}"),
                _ => heading.clone(),
            });
        let keeps_id = id_field.is_none_or(|field| field == "_id");
        layout.names = field_names::for_columns(&named.collect::<Vec<_>>(), keeps_id);
        let position_in =
            |names: &[String]| names.iter().position(|it| it == id_field.unwrap_or("_id"));
        layout.id_column = position_in(&layout.names).or_else(|| position_in(&layout.headings));
        if let Some(name) = id_field.filter(|_| layout.id_column.is_none() && !rows.is_empty()) {
            bail!("{} has no column [{name}]; it has {}", input.name, layout.names.join(", "));
        }
        Ok(layout)
    }

    /// Notes on the guessed header and on renamed columns. The first `filled` columns have values.
    pub fn notes(&self, input: &Input, filled: usize) -> Vec<String> {
        let columns =
            self.headings.iter().zip(&self.names).zip(1..).take(filled.max(self.named_width));
        let renamed = columns.filter(|((heading, name), _)| heading != name);
        let renamed: Vec<_> = renamed
            .map(|((heading, name), number)| match heading.as_str() {
                "" => format!("column {number} as [{name}]"),
                _ => format!("[{heading}] as [{name}]"),
            })
            .collect();
        let names =
            format!("{}: loading {}; --columns gives other names", input.name, renamed.join(", "));
        self.assumption.iter().cloned().chain((!renamed.is_empty()).then_some(names)).collect()
    }
}

/// The delimiter that splits the most rows into the same number of cells.
fn guess_delimiter(input: &Input, first_line: u64) -> Result<u8> {
    if let [b's', b'e', b'p', b'=', delimiter, ..] = input.head[..] {
        return Ok(delimiter);
    }
    let fit = |delimiter| {
        let widths =
            sample(&input.head, delimiter, true, first_line).into_iter().map(|(_, row)| row.len());
        let widths: Vec<_> = widths.collect();
        let (width, rows) = most_common(widths.iter().copied()).filter(|(width, _)| *width > 1)?;
        // A comma inside every cell, as in 1,5 or "Doe, Jo", is missing from the header.
        let starts_early = widths.first() == Some(&width);
        Some((rows, starts_early, width, delimiter))
    };
    let mut fits: Vec<_> = DELIMITERS.into_iter().filter_map(fit).collect();
    fits.sort_by_key(|&(rows, starts_early, width, delimiter)| {
        std::cmp::Reverse((rows, starts_early, delimiter == b'\t', width))
    });
    match fits[..] {
        [best, next, ..]
            if (best.0, best.1, best.2) == (next.0, next.1, next.2) && best.3 != b'\t' =>
        {
            bail!(
                "{}: cells may be split by {:?} or by {:?}; give --delimiter",
                input.name,
                char::from(best.3),
                char::from(next.3)
            )
        }
        [best, ..] => Ok(best.3),
        [] => Ok(if input.extension().starts_with('t') { b'\t' } else { b',' }),
    }
}

/// Tab-separated files are often written with no quoting, so that a quote is just a character.
fn quotes_whole_cells(head: &[u8]) -> bool {
    let mut cells = head.split(|byte| b"\t\r\n".contains(byte));
    !cells.any(|cell| {
        let Some(rest) = cell.strip_prefix(b"\"") else { return false };
        let quotes = rest.iter().filter(|byte| **byte == b'"').count();
        quotes % 2 == 1 && !rest.ends_with(b"\"")
    })
}

/// How many rows differ from the most common number of cells.
fn count_irregular(rows: &[(u64, ByteRecord)]) -> usize {
    rows.len() - most_common(rows.iter().map(|(_, row)| row.len())).map_or(0, |(_, count)| count)
}

/// The most common value and its count. The larger value wins a tie.
pub(super) fn most_common(values: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts.into_iter().max_by_key(|(_, count)| *count)
}

fn sample(head: &[u8], delimiter: u8, has_quotes: bool, first_line: u64) -> Vec<(u64, ByteRecord)> {
    let mut rows = Rows::new(head, delimiter, has_quotes);
    let rows = std::iter::from_fn(|| rows.next().ok().flatten());
    rows.filter(|(line, row)| *line >= first_line && used_width(row) > 0)
        .take(SAMPLE_ROWS)
        .collect()
}
