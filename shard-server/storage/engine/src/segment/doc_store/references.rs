//! References from a source to its document's columns, so that the dense form stores a value once.
//! Wherever the source spells a column's first value, in its own field or within a message, three
//! bytes stand for it. What remains of a log line is nearly the same for each, and compresses to
//! almost nothing.
//!
//! A reference is made only where its spelling equals the source's bytes. So the source comes back
//! byte for byte whatever a field's type, and a spelling must never change.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::ops::Range;

use foldhash::HashMap;
use sakuin_plan::DocId;
use sakuin_plan::number::{decode_f64, decode_i64};

use crate::segment::byte_strings::ColumnTerms;
use crate::segment::column::Column;
use crate::segment::dictionary::Cursor;
use crate::segment::{Segment, cut_off, invalid};

/// A reference is this byte, a spelling and a field. UTF-8 never has it; where it does occur, it is
/// doubled.
const MARKER: u8 = 0xff;
pub(in crate::segment) const MAX_FIELDS: usize = 128;
const CACHE_BYTES: usize = 256 << 10;

const TEXT: u8 = 0;
/// With a backslash before each quote and backslash, and `\n`, `\r` and `\t`.
const ESCAPED: u8 = 1;
const IPV4: u8 = 2;
const INTEGER: u8 = 3;
/// The minutes and seconds of a time in milliseconds, which are the same in nearly any time zone.
/// The rest of a date changes seldom.
const CLOCK: u8 = 4;
const CLOCK_DOT_MILLIS: u8 = 5;
const CLOCK_COMMA_MILLIS: u8 = 6;
/// A float with no decimal places. Each later spelling has one more.
const DECIMAL: u8 = 7;
const MAX_PLACES: u8 = 6;

const IPV4_PREFIX: [u8; 12] = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff];
/// The years 1973 to 5138.
const LIKELY_MILLIS: Range<i64> = 100_000_000_000..100_000_000_000_000;

#[derive(Clone, Copy)]
pub(in crate::segment) enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

/// A document's first value of each referenced field.
pub(in crate::segment) trait Values {
    fn get(&mut self, field: usize) -> io::Result<Option<Value<'_>>>;
}

fn escape(byte: u8) -> Option<u8> {
    match byte {
        b'"' | b'\\' => Some(byte),
        b'\n' => Some(b'n'),
        b'\r' => Some(b'r'),
        b'\t' => Some(b't'),
        _ => None,
    }
}

/// A float times a power of ten, and that power. It uses only arithmetic that IEEE 754 fixes.
fn scaled(float: f64, places: u8) -> (i64, u64) {
    let unit = 10u64.pow(places.into());
    ((float * unit as f64).round() as i64, unit)
}

fn spell(value: Value, spelling: u8, out: &mut Vec<u8>) -> io::Result<()> {
    match (value, spelling) {
        (Value::Bytes(text), TEXT) => out.write_all(text),
        (Value::Bytes(text), ESCAPED) => text.iter().try_for_each(|byte| match escape(*byte) {
            Some(letter) => out.write_all(&[b'\\', letter]),
            None => out.write_all(&[*byte]),
        }),
        (Value::Bytes([.., a, b, c, d]), IPV4) => write!(out, "{a}.{b}.{c}.{d}"),
        (Value::Number(number), INTEGER) => write!(out, "{}", decode_i64(number)),
        (Value::Number(number), CLOCK..=CLOCK_COMMA_MILLIS) => {
            let millis = decode_i64(number).rem_euclid(3_600_000);
            write!(out, "{:02}:{:02}", millis / 60_000, millis / 1000 % 60)?;
            match spelling {
                CLOCK => Ok(()),
                CLOCK_DOT_MILLIS => write!(out, ".{:03}", millis % 1000),
                _ => write!(out, ",{:03}", millis % 1000),
            }
        }
        (Value::Number(number), DECIMAL..) if let places @ ..=MAX_PLACES = spelling - DECIMAL => {
            let (scaled, unit) = scaled(decode_f64(number), places);
            let (sign, size) = (if scaled < 0 { "-" } else { "" }, scaled.unsigned_abs());
            match usize::from(places) {
                0 => write!(out, "{sign}{size}"),
                places => write!(out, "{sign}{}.{:0places$}", size / unit, size % unit),
            }
        }
        _ => Err(invalid("a reference to a column has an unknown spelling")),
    }
}

/// The spellings that a source is likely to have for a value.
fn likely_spellings(value: Value) -> Range<u8> {
    let only = |spelling| spelling..spelling + 1;
    match value {
        Value::Bytes(bytes) if bytes.len() == 16 && bytes.starts_with(&IPV4_PREFIX) => only(IPV4),
        Value::Bytes(text) if text.iter().any(|byte| escape(*byte).is_some()) => only(ESCAPED),
        Value::Bytes(_) => only(TEXT),
        Value::Number(number) if LIKELY_MILLIS.contains(&decode_i64(number)) => INTEGER..DECIMAL,
        Value::Number(number) => {
            // An integer's bits make a float too small to have a short spelling.
            let float = decode_f64(number);
            let is_enough = |places: &u8| {
                let (scaled, unit) = scaled(float, *places);
                scaled != 0 && (scaled as f64 / unit as f64) as f32 == float as f32
            };
            let places = (0..=MAX_PLACES).find(is_enough);
            places.map_or(only(INTEGER), |places| DECIMAL + places..DECIMAL + places.max(3) + 1)
        }
    }
}

struct Candidate {
    text: Range<usize>,
    reference: [u8; 3],
}

/// Replaces values with references. It keeps its buffers between documents.
#[derive(Default)]
pub(in crate::segment) struct Encoder {
    texts: Vec<u8>,
    candidates: Vec<Candidate>,
}

impl Encoder {
    pub fn encode(
        &mut self,
        source: &[u8],
        fields: usize,
        values: &mut impl Values,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        self.find_candidates(fields, values)?;
        let mut starting_with = [(0u16, 0u16); 256];
        for (at, candidate) in (0..).zip(&self.candidates) {
            let (start, end) = &mut starting_with[usize::from(self.texts[candidate.text.start])];
            (*start, *end) = (if *end == 0 { at } else { *start }, at + 1);
        }
        // Comparisons that fail are limited, so that the time stays linear in the source's length.
        let (mut at, mut budget) = (0, 256 * source.len());
        while let Some(&byte) = source.get(at) {
            let (start, end) = starting_with[usize::from(byte)];
            let mut candidates = self.candidates[start.into()..end.into()].iter();
            let is_possible = start < end && budget > 0 && is_boundary(source, at);
            let mut is_here = |candidate: &&Candidate| {
                let text = &self.texts[candidate.text.clone()];
                budget = budget.saturating_sub(text.len());
                source[at..].starts_with(text) && stands_alone(source, at..at + text.len())
            };
            if is_possible && let Some(found) = candidates.find(&mut is_here) {
                out.extend_from_slice(&found.reference);
                at += found.text.len();
                continue;
            }
            out.push(byte);
            out.extend((byte == MARKER).then_some(MARKER));
            at += 1;
        }
        Ok(())
    }

    /// Sorts them by their first byte, and then the longest first.
    fn find_candidates(&mut self, fields: usize, values: &mut impl Values) -> io::Result<()> {
        self.texts.clear();
        self.candidates.clear();
        for field in 0..fields {
            let Some(value) = values.get(field)? else { continue };
            for spelling in likely_spellings(value) {
                let start = self.texts.len();
                spell(value, spelling, &mut self.texts)?;
                let (text, reference) = (start..self.texts.len(), [MARKER, spelling, field as u8]);
                self.candidates.extend((!text.is_empty()).then_some(Candidate { text, reference }));
            }
        }
        self.candidates.sort_by_key(|it| (self.texts[it.text.start], Reverse(it.text.len())));
        Ok(())
    }
}

/// Whether a place is not within a word or a number.
#[inline]
fn is_boundary(source: &[u8], at: usize) -> bool {
    let Some(&[before, after]) = source.get(at.wrapping_sub(1)..=at) else { return true };
    !(before.is_ascii_digit() && after.is_ascii_digit()
        || before.is_ascii_alphabetic() && after.is_ascii_alphabetic())
}

/// A chance match would make one line differ from the next. Short values have many, so they must be
/// between delimiters.
fn stands_alone(source: &[u8], text: Range<usize>) -> bool {
    let is_among = |at: usize, bytes: &[u8]| source.get(at).is_some_and(|it| bytes.contains(it));
    match text.len() {
        ..3 => is_among(text.start.wrapping_sub(1), b"\": ") && is_among(text.end, b"\",}\\ "),
        _ => is_boundary(source, text.end),
    }
}

/// Appends the source that `encoded` stands for.
pub(in crate::segment) fn decode(
    mut encoded: &[u8],
    values: &mut impl Values,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    while let Some(at) = encoded.iter().position(|byte| *byte == MARKER) {
        out.extend_from_slice(&encoded[..at]);
        encoded = match &encoded[at + 1..] {
            [MARKER, rest @ ..] => {
                out.push(MARKER);
                rest
            }
            [spelling, field, rest @ ..] => {
                let missing = || invalid("a source refers to a value that its column lacks");
                spell(values.get(usize::from(*field))?.ok_or_else(missing)?, *spelling, out)?;
                rest
            }
            _ => return Err(cut_off()),
        };
    }
    out.write_all(encoded)
}

/// The values of a segment's columns, for one document after another.
pub(in crate::segment) struct ColumnValues<'a> {
    pub doc: DocId,
    columns: Vec<Option<(&'a Column, Option<Cursor<'a>>)>>,
    /// Recent strings by field and ordinal, since a dictionary's block may need decompressing.
    strings: HashMap<(usize, u64), Range<usize>>,
    texts: Vec<u8>,
}

impl<'a> ColumnValues<'a> {
    pub fn new(segment: &'a Segment, fields: &[String]) -> io::Result<Self> {
        let open = |field: &String| Ok(segment.column(field)?.map(|column| (column, None)));
        let columns = fields.iter().map(open).collect::<io::Result<_>>()?;
        Ok(Self { doc: 0, columns, strings: HashMap::default(), texts: Vec::new() })
    }
}

impl Values for ColumnValues<'_> {
    fn get(&mut self, field: usize) -> io::Result<Option<Value<'_>>> {
        let Some(Some((column, cursor))) = self.columns.get_mut(field) else { return Ok(None) };
        let Some(value) = column.values().values(self.doc).next() else { return Ok(None) };
        let Column::ByteStrings(strings) = *column else { return Ok(Some(Value::Number(value))) };
        if let Some(known) = self.strings.get(&(field, value)) {
            return Ok(Some(Value::Bytes(&self.texts[known.clone()])));
        }
        if self.texts.len() + self.strings.len() * 32 > CACHE_BYTES {
            self.texts.clear();
            self.strings.clear();
        }
        let start = self.texts.len();
        match &strings.terms {
            ColumnTerms::Blocks(terms) => {
                let cursor = cursor.get_or_insert_with(|| Cursor::new(terms));
                self.texts.extend_from_slice(cursor.term_at(value)?);
            }
            ColumnTerms::Version1(_) => strings.terms(&[value], |it| self.texts.extend(it))?,
        }
        self.strings.insert((field, value), start..self.texts.len());
        Ok(Some(Value::Bytes(&self.texts[start..])))
    }
}

impl Values for &[Value<'_>] {
    fn get(&mut self, field: usize) -> io::Result<Option<Value<'_>>> {
        Ok(<[_]>::get(self, field).copied())
    }
}

#[cfg(test)]
mod tests {
    use sakuin_plan::number::{encode_f64, encode_i64};

    use super::*;

    fn round_trip(source: &[u8], mut values: &[Value]) -> Vec<u8> {
        let (mut encoded, mut decoded) = (Vec::new(), Vec::new());
        Encoder::default().encode(source, values.len(), &mut values, &mut encoded).unwrap();
        decode(&encoded, &mut values, &mut decoded).unwrap();
        assert_eq!(decoded, source);
        encoded
    }

    #[test]
    fn each_spelling_has_these_bytes() {
        let address = [&IPV4_PREFIX[..], &[10, 0, 0, 200]].concat();
        let values = [
            Value::Bytes(b"/a b"),
            Value::Bytes(b"say \"hi\"\\\n\r\t"),
            Value::Bytes(&address),
            Value::Number(encode_i64(-7)),
            Value::Number(encode_i64(1_482_192_243_031)),
            Value::Number(encode_f64((-26.06f32).into())),
            Value::Number(encode_f64(300.0)),
        ];
        let cases: [(&str, &[u8]); _] = [
            ("GET /a b.", b"GET \xff\0\0."),
            (r#"say \"hi\"\\\n\r\t"#, b"\xff\x01\x01"),
            ("10.0.0.200 10.0.0.2001", b"\xff\x02\x02 10.0.0.2001"),
            (":-7,v-7", b":\xff\x03\x03,v-7"),
            ("1482192243031 T00:04:03Z", b"\xff\x03\x04 T00:\xff\x04\x04Z"),
            ("04:03.031 04:03,031", b"\xff\x05\x04 \xff\x06\x04"),
            ("-26.06 -26.060 300 300.0", b"\xff\x09\x05 \xff\x0a\x05 \xff\x07\x06 \xff\x08\x06"),
        ];
        for (source, expected) in cases {
            assert_eq!(round_trip(source.as_bytes(), &values), expected, "{source}");
        }
    }

    #[test]
    fn any_source_comes_back_whatever_the_values() {
        let (mut random, mut references) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..2000 {
            let mut text = || {
                let length = random.usize(..5);
                Vec::from_iter((0..length).map(|_| b"a1 \"\\:\xff\0"[random.usize(..8)]))
            };
            let (texts, mut source) = ([text(), text(), text()], text());
            let mut values = Vec::from_iter(texts.iter().map(|text| Value::Bytes(text)));
            let float = f64::from(random.i32(..)) / 10f64.powi(random.i32(..9).max(0));
            let integer = random.i64(..) >> random.u8(..64);
            values.extend(
                [encode_f64(float), encode_i64(integer), random.u64(..)].map(Value::Number),
            );
            for _ in 0..8 {
                let value = values[random.usize(..values.len())];
                spell(value, random.u8(likely_spellings(value)), &mut source).unwrap();
                source.extend(&texts[random.usize(..3)]);
            }
            references += usize::from(round_trip(&source, &values).len() < source.len());
        }
        assert!(references > 1000, "{references}");
    }
}
