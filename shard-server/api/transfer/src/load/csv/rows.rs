//! Reads CSV rows for `sakuin load`, with their line numbers, and detects unclosed or stray quotes.

use std::collections::VecDeque;
use std::io::{self, Read};

use csv::{ByteRecord, StringRecord};

use crate::bulk::MAX_DOCUMENT_BYTES;

/// Added after the text. It is a row of its own unless a quote was left open.
const SENTINEL: &str = "\n\u{1}";

/// The number of cells up to the last that is not blank.
pub(super) fn used_width(row: &ByteRecord) -> usize {
    (0..row.len())
        .rfind(|position| !row[*position].trim_ascii().is_empty())
        .map_or(0, |last| last + 1)
}

/// Whether a multi-line row would be a complete row on each line if its quotes were literal text.
/// In comma-separated files, postal addresses often look like that, so outside TSV only a ditto
/// mark (a quote alone in its cell) counts.
pub(super) fn may_be_several_rows(row: &StringRecord, delimiter: u8) -> bool {
    let edges = [char::from(delimiter), '\n'];
    let is_suspect = |cell: &str| {
        let has_ditto_marks = cell.starts_with(edges) && cell.ends_with(edges);
        cell.contains('\n') && (has_ditto_marks || delimiter == b'\t')
    };
    if !row.iter().any(is_suspect) {
        return false;
    }
    let text = row.iter().collect::<Vec<_>>().join(&edges[0].to_string());
    text.lines().all(|line| line.is_empty() || line.split(edges[0]).count() == row.len())
}

pub(super) struct Rows<R> {
    reader: csv::Reader<Normalizer<io::Chain<R, &'static [u8]>>>,
    ended_in_quotes: bool,
    stray_quote: Option<u64>,
}

impl<R: Read> Rows<R> {
    pub fn new(text: R, delimiter: u8, has_quotes: bool) -> Self {
        let text = Normalizer {
            inner: text.chain(SENTINEL.as_bytes()),
            delimiter,
            has_quotes,
            after_return: false,
            state: CellState::Start,
            line: 1,
            row_line: 1,
            row_bytes: 0,
            stray_quotes: VecDeque::new(),
        };
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(delimiter).quoting(has_quotes);
        Self { reader: builder.from_reader(text), ended_in_quotes: false, stray_quote: None }
    }

    /// The next row, and the line that it starts on.
    pub fn next(&mut self) -> csv::Result<Option<(u64, ByteRecord)>> {
        let mut row = ByteRecord::new();
        if !self.reader.read_byte_record(&mut row)? || row.as_slice() == &SENTINEL.as_bytes()[1..] {
            return Ok(None);
        }
        self.ended_in_quotes = row.as_slice().ends_with(SENTINEL.as_bytes());
        let last_line = self.reader.position().line() - u64::from(!self.ended_in_quotes);
        self.stray_quote = None;
        while let Some(line) =
            self.reader.get_mut().stray_quotes.pop_front_if(|it| *it <= last_line)
        {
            self.stray_quote = Some(line);
        }
        // The row's own position would count the empty lines before it as part of it.
        let inner_lines = row.as_slice().iter().filter(|byte| **byte == b'\n').count() as u64;
        Ok(Some((last_line - inner_lines, row)))
    }

    pub fn ended_in_quotes(&self) -> bool {
        self.ended_in_quotes
    }

    /// A line on which a cell of the last row goes on after its closing quote. The parser drops such
    /// quotes, and takes all the rows between two of them for one cell.
    pub fn stray_quote(&self) -> Option<u64> {
        self.stray_quote
    }
}

/// Where the reader is within a cell.
#[derive(Clone, Copy, PartialEq)]
enum CellState {
    Start,
    Bare,
    Quotes,
    /// After a quote that either closes the cell or is the first of two.
    Quote,
    SpacesAfterQuote,
}

/// Turns CRLF and CR into LF, inside cells too, and drops the spaces that would hide an opening quote.
struct Normalizer<R> {
    inner: R,
    delimiter: u8,
    has_quotes: bool,
    after_return: bool,
    state: CellState,
    line: u64,
    row_line: u64,
    row_bytes: usize,
    stray_quotes: VecDeque<u64>,
}

impl<R> Normalizer<R> {
    /// Returns whether the byte is kept.
    fn follow(&mut self, byte: u8) -> bool {
        self.state = match (self.state, byte) {
            (CellState::Quotes, b'"') => CellState::Quote,
            (CellState::Quotes, _) | (CellState::Quote, b'"') => CellState::Quotes,
            _ if byte == self.delimiter || byte == b'\n' => CellState::Start,
            (CellState::Start, b' ') => return false,
            (CellState::Start, b'"') if self.has_quotes => CellState::Quotes,
            (CellState::Start | CellState::Bare, _) => CellState::Bare,
            (CellState::Quote | CellState::SpacesAfterQuote, b' ' | b'\t') => {
                CellState::SpacesAfterQuote
            }
            (CellState::Quote | CellState::SpacesAfterQuote, _) => {
                self.stray_quotes.push_back(self.line);
                CellState::Bare
            }
        };
        self.line += u64::from(byte == b'\n');
        self.row_bytes += 1;
        if byte == b'\n' && self.state == CellState::Start {
            (self.row_line, self.row_bytes) = (self.line, 0);
        }
        true
    }
}

impl<R: Read> Read for Normalizer<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (read, mut kept) = (self.inner.read(buffer)?, 0);
            for at in 0..read {
                let is_second_half = std::mem::replace(&mut self.after_return, buffer[at] == b'\r')
                    && buffer[at] == b'\n';
                buffer[kept] = if buffer[at] == b'\r' { b'\n' } else { buffer[at] };
                kept += usize::from(!is_second_half && self.follow(buffer[kept]));
            }
            if self.row_bytes > MAX_DOCUMENT_BYTES {
                let (line, limit) = (self.row_line, MAX_DOCUMENT_BYTES >> 20);
                let reason =
                    format!("the row on line {line} is over {limit} MiB; is a quote left open?");
                return Err(io::Error::other(reason));
            }
            if kept > 0 || read == 0 {
                return Ok(kept);
            }
        }
    }
}
