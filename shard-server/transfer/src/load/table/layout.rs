//! Finds a table's delimiter and header, and reads its rows with their line numbers.

use std::collections::BTreeMap;
use std::io::{self, Read};

use anyhow::{Context, Result, bail, ensure};
use csv::ByteRecord;

use super::super::input::{Input, NOT_UTF8};
use super::{TableOptions, date, number};

const DELIMITERS: [u8; 4] = *b"\t;,|";
const SAMPLE_ROWS: usize = 200;
/// Added after the text. It is a row of its own unless a quote was left open.
const SENTINEL: &str = "\n\u{1}";

pub(super) struct Layout {
    pub delimiter: u8,
    pub has_quotes: bool,
    /// 0 if the names were given.
    pub header_line: u64,
    pub names: Vec<String>,
}

impl Layout {
    pub fn find(input: &Input, options: &TableOptions) -> Result<Self> {
        let delimiter = options.delimiter.map_or_else(|| guess_delimiter(input), Ok)?;
        let has_quotes = delimiter != b'\t' || quotes_whole_cells(&input.head);
        let mut layout =
            Self { delimiter, has_quotes, header_line: 0, names: options.columns.clone() };
        let rows = sample(&input.head, delimiter, has_quotes);
        if layout.names.is_empty() && !rows.is_empty() {
            let header = match options.header_line {
                Some(wanted) => rows.iter().find(|(line, _)| *line == wanted),
                None => guess_header(&rows),
            };
            let (line, header) = header.with_context(|| {
                format!("{}: no header found; give --header-line or --columns", input.name)
            })?;
            layout.header_line = *line;
            layout.names = read_names(header, options.header_line.is_some())
                .with_context(|| input.at(*line))?;
        }
        for (place, name) in layout.names.iter().enumerate() {
            ensure!(
                !layout.names[..place].contains(name),
                "{}: two columns are named [{name}]",
                input.name
            );
        }
        Ok(layout)
    }
}

fn read_names(header: &ByteRecord, is_certain: bool) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for (place, cell) in header.iter().take(used_width(header)).enumerate() {
        let name = std::str::from_utf8(cell).ok().context(NOT_UTF8)?.trim();
        names.push(if name.is_empty() { format!("column_{}", place + 1) } else { name.to_owned() });
    }
    // A year can head a column, but other values are taken for data.
    let is_year = |name: &str| name.len() == 4 && name.parse::<u16>().is_ok();
    if let Some(name) = names.iter().find(|name| !is_certain && is_value(name) && !is_year(name)) {
        bail!(
            "[{name}] looks like data, not a column's name; give --columns, or --header-line if this is the header"
        );
    }
    Ok(names)
}

fn is_value(cell: &str) -> bool {
    number::Decimal::BOTH.iter().any(|mark| number::read(cell, *mark).is_some())
        || date::Order::BOTH.iter().any(|order| date::read(cell, *order).is_some())
}

/// The first row that names over half of the columns in use, and has no gap unless it is all words.
fn guess_header(rows: &[(u64, ByteRecord)]) -> Option<&(u64, ByteRecord)> {
    let width = commonest(rows.iter().map(|(_, row)| row.len()))?.0;
    let used =
        rows.iter().filter(|(_, row)| row.len() == width).map(|(_, row)| used_width(row)).max()?;
    rows.iter().find(|(_, row)| {
        let cells = row.iter().map(|cell| String::from_utf8_lossy(cell.trim_ascii()));
        let filled: Vec<_> = cells.filter(|cell| !cell.is_empty()).collect();
        let is_note =
            filled.len() < used && filled.iter().any(|cell| is_value(cell) || cell.ends_with(':'));
        row.len() >= used && filled.len() * 2 > used && !is_note
    })
}

/// The delimiter that splits the most rows into the same number of cells.
fn guess_delimiter(input: &Input) -> Result<u8> {
    if let [b's', b'e', b'p', b'=', delimiter, ..] = input.head[..] {
        return Ok(delimiter);
    }
    let fit = |delimiter| {
        let widths = sample(&input.head, delimiter, true).into_iter().map(|(_, row)| row.len());
        let widths: Vec<_> = widths.collect();
        let (width, rows) = commonest(widths.iter().copied()).filter(|(width, _)| *width > 1)?;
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

/// The value and how often it occurs. The larger wins a tie.
fn commonest(values: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts.into_iter().max_by_key(|(_, count)| *count)
}

fn sample(head: &[u8], delimiter: u8, has_quotes: bool) -> Vec<(u64, ByteRecord)> {
    let mut rows = Rows::new(head, delimiter, has_quotes);
    let rows = std::iter::from_fn(|| rows.next().ok().flatten());
    rows.filter(|(_, row)| used_width(row) > 0).take(SAMPLE_ROWS).collect()
}

/// The number of cells up to the last that is not blank.
pub(super) fn used_width(row: &ByteRecord) -> usize {
    (0..row.len()).rfind(|place| !row[*place].trim_ascii().is_empty()).map_or(0, |last| last + 1)
}

pub(super) struct Rows<R> {
    reader: csv::Reader<LineEnds<io::Chain<R, &'static [u8]>>>,
    ended_in_quotes: bool,
}

impl<R: Read> Rows<R> {
    pub fn new(text: R, delimiter: u8, has_quotes: bool) -> Self {
        let text = LineEnds { inner: text.chain(SENTINEL.as_bytes()), after_return: false };
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(delimiter).quoting(has_quotes);
        Self { reader: builder.from_reader(text), ended_in_quotes: false }
    }

    /// The next row, and the line that it starts on.
    pub fn next(&mut self) -> csv::Result<Option<(u64, ByteRecord)>> {
        let mut row = ByteRecord::new();
        if !self.reader.read_byte_record(&mut row)? || row.as_slice() == &SENTINEL.as_bytes()[1..] {
            return Ok(None);
        }
        self.ended_in_quotes = row.as_slice().ends_with(SENTINEL.as_bytes());
        // The row's own position would count the empty lines before it as part of it.
        let inner_lines = row.as_slice().iter().filter(|byte| **byte == b'\n').count() as u64;
        Ok(Some((
            self.reader.position().line() - inner_lines - u64::from(!self.ended_in_quotes),
            row,
        )))
    }

    pub fn ended_in_quotes(&self) -> bool {
        self.ended_in_quotes
    }
}

/// Turns CRLF and CR into LF, inside cells too.
struct LineEnds<R> {
    inner: R,
    after_return: bool,
}

impl<R: Read> Read for LineEnds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (read, mut kept) = (self.inner.read(buffer)?, 0);
            for at in 0..read {
                let byte = buffer[at];
                let is_second_half =
                    std::mem::replace(&mut self.after_return, byte == b'\r') && byte == b'\n';
                buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += usize::from(!is_second_half);
            }
            if kept > 0 || read == 0 {
                return Ok(kept);
            }
        }
    }
}
