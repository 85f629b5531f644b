//! A streaming JSON splitter for `sakuin load`: cuts the input into records, with only one in
//! memory at a time.

use std::io::{BufRead, Read};

use anyhow::{Result, ensure};
use serde::de::IgnoredAny;

use super::super::input::Input;
use crate::bulk::MAX_DOCUMENT_BYTES;

/// Takes a record's first line number and its text, or `None` if the input ends inside the record.
pub(super) type RecordCallback<'a> = dyn FnMut(u64, Option<&[u8]>) -> Result<()> + 'a;

/// Whether the file has one record per line. If so, a malformed line does not affect the others.
pub(super) fn is_ndjson(head: &[u8]) -> bool {
    let head = head.trim_ascii_start();
    let mut values = serde_json::Deserializer::from_slice(head).into_iter::<IgnoredAny>();
    let starts_with_several_lines = match values.next() {
        Some(Ok(_)) => head[..values.byte_offset()].contains(&b'\n'),
        Some(Err(error)) => error.is_eof(),
        None => false,
    };
    let lines = head.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    let is_whole =
        |line: &[u8]| line.starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(line).is_ok();
    !head.starts_with(b"[") && !starts_with_several_lines && lines.take(10).any(is_whole)
}

pub(super) fn each_line(
    input: &Input,
    mut reader: impl BufRead,
    each: &mut RecordCallback<'_>,
) -> Result<()> {
    let mut text = Vec::new();
    for line in 1.. {
        text.clear();
        if (&mut reader).take(MAX_DOCUMENT_BYTES as u64).read_until(b'\n', &mut text)? == 0 {
            break;
        }
        ensure!(text.len() < MAX_DOCUMENT_BYTES, "{}: {}", input.at(line), too_long());
        if !text.trim_ascii().is_empty() {
            each(line, Some(text.trim_ascii()))?;
        }
    }
    Ok(())
}

fn too_long() -> String {
    let limit = MAX_DOCUMENT_BYTES >> 20;
    format!("a document is longer than {limit} MiB; if it holds the records, give --records")
}

/// Emits each top-level value, or each item of a top-level array. If a value has an array at
/// `path`, emits that array's items instead.
pub(super) fn each_value(
    input: &Input,
    reader: impl BufRead,
    path: &[&str],
    each: &mut RecordCallback<'_>,
) -> Result<()> {
    let (mut outer, mut inner) = (ValueScanner::default(), None::<ValueScanner>);
    let mut keys = PathMatcher { path, matched: 0, is_next: false };
    let (mut line, mut had_items) = (1, false);
    for byte in reader.bytes() {
        let byte = byte?;
        if let Some(items) = &mut inner {
            if items.push(byte, line) {
                items.emit(each)?;
            }
            ensure!(items.text.len() < MAX_DOCUMENT_BYTES, "{}: {}", input.at(line), too_long());
            inner.take_if(|items| !items.in_array);
        } else if keys.opens_array(byte, &outer) {
            (inner, had_items) =
                (Some(ValueScanner { in_array: true, ..ValueScanner::default() }), true);
        } else if outer.push(byte, line) {
            match std::mem::take(&mut had_items) {
                true => outer.text.clear(),
                false => outer.emit(each)?,
            }
        }
        ensure!(outer.text.len() < MAX_DOCUMENT_BYTES, "{}: {}", input.at(outer.line), too_long());
        line += u64::from(byte == b'\n');
    }
    let last = inner.unwrap_or(outer);
    if last.in_array || !last.text.is_empty() {
        each(last.line, None)?;
    }
    Ok(())
}

/// Collects one value at a time, skipping the white space, commas and outer brackets between them.
#[derive(Default)]
struct ValueScanner {
    text: Vec<u8>,
    /// Where `text` starts.
    line: u64,
    /// Where in `text` the last string starts.
    last_string: usize,
    depth: usize,
    in_array: bool,
    in_string: bool,
    is_escaped: bool,
}

impl ValueScanner {
    /// Returns whether `text` is now a whole value.
    fn push(&mut self, byte: u8, line: u64) -> bool {
        let is_outside = self.depth == 0 && !self.in_string;
        let is_separator = b",]".contains(&byte) || byte.is_ascii_whitespace();
        let is_between = is_outside && (is_separator || byte == b'[' && !self.in_array);
        match byte {
            _ if self.in_string => {
                self.in_string = self.is_escaped || byte != b'"';
                self.is_escaped = !self.is_escaped && byte == b'\\';
            }
            b'[' | b']' if is_between => self.in_array = byte == b'[',
            b'"' => (self.in_string, self.last_string) = (true, self.text.len()),
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        if self.text.is_empty() {
            self.line = line;
        }
        if !is_between {
            self.text.push(byte);
        }
        let may_end = is_between || b"}]".contains(&byte);
        self.depth == 0 && !self.in_string && !self.text.is_empty() && may_end
    }

    fn emit(&mut self, each: &mut RecordCallback<'_>) -> Result<()> {
        each(self.line, Some(&self.text))?;
        self.text.clear();
        Ok(())
    }
}

/// Follows a path of keys into the value that is being scanned.
struct PathMatcher<'a> {
    path: &'a [&'a str],
    /// How many of the open objects lie on the path.
    matched: usize,
    /// Whether the value that comes next is under the path's next key.
    is_next: bool,
}

impl PathMatcher<'_> {
    /// Whether `byte` opens the array at the path. Call it before pushing the byte to `values`.
    fn opens_array(&mut self, byte: u8, values: &ValueScanner) -> bool {
        if self.path.is_empty() || values.in_string || byte.is_ascii_whitespace() {
            return false;
        }
        self.matched = self.matched.min(values.depth.saturating_sub(1));
        let is_last = self.matched + 1 == self.path.len();
        match (std::mem::take(&mut self.is_next), byte) {
            (true, b'[') => return is_last,
            (true, b'{') if !is_last => self.matched += 1,
            (_, b':') if values.depth == self.matched + 1 => {
                let key = values.text.get(values.last_string..).unwrap_or_default();
                let key = serde_json::from_slice::<String>(key);
                self.is_next = key.is_ok_and(|key| key == self.path[self.matched]);
            }
            _ => {}
        }
        false
    }
}
