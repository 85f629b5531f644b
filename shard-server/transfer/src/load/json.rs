//! JSON documents: one a line, in an array, or one after another.

use std::io::{BufRead, Read};

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;
use indicatif::ProgressBar;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::input::{Input, NOT_UTF8};
use crate::bulk::{Identity, MAX_DOCUMENT_BYTES, Sink};
use crate::scroll::Envelope;

pub(super) fn load(
    input: &Input,
    id_field: Option<&str>,
    bar: &ProgressBar,
    sink: &mut Sink<'_>,
) -> Result<()> {
    let mut announced = None;
    let mut each = |line, text: &[u8]| match interpret(text, id_field, announced.take()) {
        Ok(Record::Document(identity)) => sink.push(identity, text, input.at(line)),
        Ok(Record::Wrapped(identity, source)) => {
            sink.push(identity, source.get().as_bytes(), input.at(line))
        }
        Ok(Record::Action(identity)) => {
            announced = Some(identity);
            Ok(())
        }
        Err(reason) => {
            sink.reject(&input.at(line), &reason);
            Ok(())
        }
    };
    match has_one_a_line(&input.head) {
        true => each_line(input, input.read(bar)?, &mut each),
        false => each_value(input, input.read(bar)?, &mut each),
    }
}

/// In such a file a broken line spoils only itself.
fn has_one_a_line(head: &[u8]) -> bool {
    let lines = head.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    let is_whole =
        |line: &[u8]| line.starts_with(b"{") && serde_json::from_slice::<&RawValue>(line).is_ok();
    !head.trim_ascii_start().starts_with(b"[") && lines.take(10).any(is_whole)
}

type Each<'a> = dyn FnMut(u64, &[u8]) -> Result<()> + 'a;

fn each_line(input: &Input, mut reader: impl BufRead, each: &mut Each<'_>) -> Result<()> {
    let mut text = Vec::new();
    for line in 1.. {
        text.clear();
        if (&mut reader).take(MAX_DOCUMENT_BYTES as u64).read_until(b'\n', &mut text)? == 0 {
            break;
        }
        ensure!(text.len() < MAX_DOCUMENT_BYTES, "{}: {}", input.at(line), too_long());
        if !text.trim_ascii().is_empty() {
            each(line, text.trim_ascii())?;
        }
    }
    Ok(())
}

fn too_long() -> String {
    format!("a document is longer than {} MiB", MAX_DOCUMENT_BYTES >> 20)
}

/// Cuts out each value with the line that it starts on, without holding the whole array.
fn each_value(input: &Input, reader: impl BufRead, each: &mut Each<'_>) -> Result<()> {
    let (mut text, mut line, mut first_line) = (Vec::new(), 1, 1);
    let (mut depth, mut in_array, mut in_string, mut is_escaped) = (0u32, false, false, false);
    for byte in reader.bytes() {
        let byte = byte?;
        let is_between =
            depth == 0 && !in_string && (b",[]".contains(&byte) || byte.is_ascii_whitespace());
        match byte {
            _ if in_string => {
                (in_string, is_escaped) = (is_escaped || byte != b'"', !is_escaped && byte == b'\\')
            }
            b'[' if is_between && !in_array => in_array = true,
            b']' if is_between => in_array = false,
            b'"' => in_string = true,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if text.is_empty() {
            first_line = line;
        }
        if !is_between || depth > 0 {
            text.push(byte);
            ensure!(text.len() < MAX_DOCUMENT_BYTES, "{}: {}", input.at(first_line), too_long());
        }
        if depth == 0 && !in_string && !text.is_empty() && (is_between || b"}]".contains(&byte)) {
            each(first_line, &text)?;
            text.clear();
        }
        line += u64::from(byte == b'\n');
    }
    if in_array || !text.is_empty() {
        bail!("{}: the JSON is cut short", input.at(first_line));
    }
    Ok(())
}

enum Record {
    Document(Identity),
    /// A line of a dump.
    Wrapped(Identity, Box<RawValue>),
    /// The line before a document in a bulk request.
    Action(Identity),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Action {
    #[serde(rename = "_id")]
    id: Option<Value>,
    routing: Option<String>,
    #[serde(rename = "_index")]
    _index: Option<String>,
    #[serde(rename = "_type")]
    _type: Option<String>,
}

fn interpret(
    text: &[u8],
    id_field: Option<&str>,
    announced: Option<Identity>,
) -> Result<Record, String> {
    let text = std::str::from_utf8(text).map_err(|_| NOT_UTF8)?;
    let fields: IndexMap<String, &RawValue> =
        serde_json::from_str(text).map_err(|error| format!("not a JSON object: {error}"))?;
    if let Some(identity) = announced {
        return Ok(Record::Document(identity));
    }
    if fields.contains_key("_source") {
        let Envelope { id, routing, source, .. } =
            serde_json::from_str(text).map_err(|e| e.to_string())?;
        return Ok(Record::Wrapped(
            Identity { id, routing, ..Identity::default() },
            source.ok_or("_source is null")?,
        ));
    }
    if let (1, Some((verb, action))) = (fields.len(), fields.first())
        && let Ok(action) = serde_json::from_str::<Action>(action.get())
    {
        let id = action.id.as_ref().and_then(id_text);
        match verb.as_str() {
            "index" | "create" => {
                return Ok(Record::Action(Identity {
                    id,
                    routing: action.routing,
                    ..Identity::default()
                }));
            }
            "update" | "delete" if id.is_some() => {
                return Err(format!("load does not take {verb} actions"));
            }
            _ => {}
        }
    }
    let read_id = |name| {
        let value = fields.get(name).and_then(|raw| serde_json::from_str(raw.get()).ok());
        value.as_ref().and_then(id_text).ok_or_else(|| format!("no id in the field [{name}]"))
    };
    Ok(Record::Document(Identity { id: id_field.map(read_id).transpose()?, ..Identity::default() }))
}

fn id_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
