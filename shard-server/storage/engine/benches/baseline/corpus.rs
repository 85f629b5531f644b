//! Indexes a benchmark corpus for the baseline, with tantivy's own `IndexWriter`, into one segment.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use tantivy::schema::{DateOptions, DateTimePrecision, FAST, Field, STORED, STRING, Schema, TEXT};
use tantivy::{DateTime, Index, Searcher, TantivyDocument};

const WRITER_BYTES: usize = 2 << 30;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Bigrams,
    Keyword,
    Integer,
    Float,
    Date,
}

pub struct Corpus {
    pub searcher: Searcher,
    pub fields: HashMap<String, (Field, Kind)>,
    pub source: Field,
}

impl Corpus {
    pub fn load(folder: &Path, name: &str) -> Result<Self> {
        let index: Value =
            serde_json::from_slice(&fs::read(folder.join(format!("{name}.index.json")))?)?;
        let mut schema = Schema::builder();
        let id = schema.add_text_field("_id", STRING);
        let source = schema.add_text_field("_source", STORED);
        let mut fields = HashMap::from([("_id".to_owned(), (id, Kind::Keyword))]);
        for (name, mapping) in index["mappings"]["properties"].as_object().context("no fields")? {
            let millis = DateOptions::from(FAST).set_precision(DateTimePrecision::Milliseconds);
            let field = match (mapping["type"].as_str(), mapping["analyzer"].as_str()) {
                (Some("text"), Some("cjk")) => (schema.add_text_field(name, TEXT), Kind::Bigrams),
                (Some("text"), _) => (schema.add_text_field(name, TEXT), Kind::Text),
                (Some("long" | "integer"), _) => (schema.add_i64_field(name, FAST), Kind::Integer),
                (Some("float"), _) => (schema.add_f64_field(name, FAST), Kind::Float),
                (Some("date"), _) => (schema.add_date_field(name, millis), Kind::Date),
                _ => (schema.add_text_field(name, STRING | FAST), Kind::Keyword),
            };
            fields.insert(name.clone(), field);
        }
        let index = Index::create_in_ram(schema.build());
        let mut writer = index.writer_with_num_threads(1, WRITER_BYTES)?;
        let lines = BufReader::new(File::open(folder.join(format!("{name}.ndjson")))?).lines();
        for (number, line) in lines.enumerate() {
            let (line, mut document) = (line?, TantivyDocument::new());
            let values: Value = serde_json::from_str(&line)?;
            for (name, (field, kind)) in &fields {
                add(&mut document, *field, *kind, &values[name])?;
            }
            document.add_text(id, number.to_string());
            document.add_text(source, line);
            writer.add_document(document)?;
        }
        writer.commit()?;
        Ok(Self { searcher: index.reader()?.searcher(), fields, source })
    }
}

fn add(document: &mut TantivyDocument, field: Field, kind: Kind, value: &Value) -> Result<()> {
    match (kind, value) {
        (_, Value::Array(all)) => all.iter().try_for_each(|it| add(document, field, kind, it))?,
        (_, Value::Null) => {}
        (Kind::Date, _) => document.add_date(field, date(value)?),
        (Kind::Bigrams, Value::String(text)) => document.add_text(field, bigrams(text).join(" ")),
        (_, Value::String(text)) => document.add_text(field, text),
        (Kind::Float, _) => document.add_f64(field, value.as_f64().context("not a number")?),
        _ => document.add_i64(field, value.as_i64().context("not an integer")?),
    }
    Ok(())
}

pub fn date(value: &Value) -> Result<DateTime> {
    let millis = match value {
        Value::String(text) => text.parse::<jiff::Timestamp>()?.as_millisecond(),
        _ => value.as_i64().context("not a date")?,
    };
    Ok(DateTime::from_timestamp_millis(millis))
}

/// Pairs of neighbouring letters outside ASCII, and other words whole.
pub fn bigrams(text: &str) -> Vec<String> {
    let letters: Vec<char> = text.chars().collect();
    let is_wide = |letter: &char| !letter.is_ascii() && letter.is_alphanumeric();
    let runs = letters.chunk_by(|left, right| is_wide(left) == is_wide(right));
    runs.flat_map(|run| run.windows(if is_wide(&run[0]) { run.len().min(2) } else { run.len() }))
        .map(String::from_iter)
        .collect()
}
