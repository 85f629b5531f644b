//! JSON input for `sakuin load`: one pass to detect each field's type, and one to send the
//! documents.

mod members;
mod record;
mod split;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use serde_json::value::RawValue;

pub(super) use self::members::Members;
use self::record::{Record, RecordParser};
use super::Options;
use super::destination::{Destinations, InputSummary};
use super::input::Input;
use crate::bulk::{ActionKind, BulkSender};

pub(super) fn scan(input: &Input, options: &Options, summary: &mut InputSummary) -> Result<()> {
    let (mut count, mut list) = (0, None);
    each_record(input, options, &ProgressBar::hidden(), |line, record| {
        // A bad record is reported in the second pass.
        let Ok(record) = record else { return Ok(()) };
        count += 1;
        for (key, name) in &record.renamed {
            summary.note(format!("{}: the key [{key}] is loaded as [{name}]", input.name));
        }
        summary.dumped = summary.dumped.saturating_add(record.total.unwrap_or(0));
        summary.documents += u64::from(record.body.is_some());
        let content = summary.of(record.index.as_deref(), || input.at(line))?;
        if matches!(record.action.action_kind, ActionKind::Update | ActionKind::Delete) {
            content.first_change.get_or_insert_with(|| input.at(line));
        }
        if let Some(definition) = record.definition {
            let name = record.backing_index.or(record.index).unwrap_or_default();
            content.definitions.insert(name, definition);
        }
        let body = record.body.as_deref().and_then(|body| serde_json::from_str(body).ok());
        let Some(body): Option<Members<'_>> = body else { return Ok(()) };
        if record.action.action_kind == ActionKind::Update {
            let parts = ["doc", "upsert"].into_iter().filter_map(|key| Members::of(body.get(key)?));
            parts.for_each(|part| content.fields.observe_document(&part, &|| input.at(line)));
        } else {
            content.fields.observe_document(&body, &|| input.at(line));
        }
        if count == 1 && record.action.id.is_none() {
            list = list_of_objects(&body, 2);
        }
        Ok(())
    })?;
    if let Some(path) = list.filter(|_| count == 1) {
        summary.note(format!(
            "{} is one document; if the items of [{path}] are the documents, give --records {path}",
            input.name
        ));
    }
    Ok(())
}

/// The path of an array of several objects, at most `depth` keys long.
fn list_of_objects(object: &Members<'_>, depth: usize) -> Option<String> {
    object.0.iter().find_map(|(key, value)| {
        match serde_json::from_str::<Vec<&RawValue>>(value.get()) {
            Ok(items) if items.len() > 1 && items[0].get().starts_with('{') => Some(key.clone()),
            Err(_) if depth > 1 => {
                Some(format!("{key}.{}", list_of_objects(&Members::of(value)?, depth - 1)?))
            }
            _ => None,
        }
    })
}

pub(super) fn load(
    input: &Input,
    options: &Options,
    destinations: &Destinations,
    bar: &ProgressBar,
    sender: &mut BulkSender<'_>,
) -> Result<()> {
    each_record(input, options, bar, |line, record| match record {
        Ok(Record { index, backing_index, action, body: Some(body), .. }) => {
            let destination = destinations.of(index.as_deref())?;
            destination.push(sender, backing_index.as_deref(), action, &body, input.at(line))
        }
        Ok(_) => Ok(()),
        Err(reason) => {
            sender.reject(&input.at(line), &reason);
            Ok(())
        }
    })
}

/// Calls `each` with every record's line number and either the parsed record or the reason it is
/// invalid.
fn each_record(
    input: &Input,
    options: &Options,
    bar: &ProgressBar,
    mut each: impl FnMut(u64, Result<Record<'_>, String>) -> Result<()>,
) -> Result<()> {
    let path: Vec<_> = match &options.records {
        Some(path) => path.split('.').collect(),
        None if is_feature_collection(input) => vec!["features"],
        None => Vec::new(),
    };
    let (mut parser, mut last_line) = (RecordParser::new(options.id_field.as_deref()), 0);
    let mut read = |line, text: Option<&[u8]>| {
        last_line = line;
        let text = text.map_or(Err("the JSON is cut short".into()), |text| input.check_text(text));
        parser.read(text).transpose().map_or(Ok(()), |record| each(line, record))
    };
    match path.is_empty() && split::is_ndjson(&input.head) {
        true => split::each_line(input, input.read(bar)?, &mut read)?,
        false => split::each_value(input, input.read(bar)?, &path, &mut read)?,
    }
    if parser.awaits_body() {
        each(last_line, Err("no document follows the action".into()))?;
    }
    Ok(())
}

/// Fails unless `--records` names an array in the file's first value.
pub(super) fn check_records(input: &Input, path: &str) -> Result<()> {
    let mut values = serde_json::Deserializer::from_slice(&input.head).into_iter();
    // A first value longer than `head` cannot be checked here, and is accepted.
    let Some(Ok(first @ serde_json::Value::Object(_))) = values.next() else { return Ok(()) };
    let found = path.split('.').fold(&first, |value, key| &value[key]);
    ensure!(found.is_array(), "--records: {} has no array [{path}]", input.name);
    Ok(())
}

/// Whether the file starts with a GeoJSON `FeatureCollection`. In a long one, `type` may come after
/// the features.
fn is_feature_collection(input: &Input) -> bool {
    let is_of_type = |text: &[u8], wanted: &str| {
        let mut values = serde_json::Deserializer::from_slice(text).into_iter::<Members<'_>>();
        let first = values.next().and_then(Result::ok);
        first.map(|object| object.parse::<&str>("type") == Some(wanted))
    };
    if let Some(is_collection) = is_of_type(&input.head, "FeatureCollection") {
        return is_collection;
    }
    let start = String::from_utf8_lossy(&input.head).replace(char::is_whitespace, "");
    let Some((before, after)) = start.split_once(r#""features":["#) else { return false };
    start.starts_with('{')
        && (before.contains(r#""type":"FeatureCollection""#)
            || input.is_longer_than_head() && is_of_type(after.as_bytes(), "Feature") == Some(true))
}
