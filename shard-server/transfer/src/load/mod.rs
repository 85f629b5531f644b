//! `sakuin load`: files of JSON or of delimited text into an index.

mod input;
mod json;
mod table;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use encoding_rs::Encoding;
use serde_json::{Map, Value, json};

use self::input::{Format, Input};
use self::table::{Columns, TableOptions};
use crate::client::{Client, Connection, escape};
use crate::{bulk, progress};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sakuin load books books.csv
  sakuin load logs logs/*.ndjson.gz --url https://search:9200 --ca ca.crt
  sakuin load people people.csv --id-field email --date-order dmy --encoding Shift_JIS
  some-command | sakuin load events

Exit status: 0 if every row was stored, 1 otherwise.")]
pub struct Options {
    /// The index to load into. It is created if it is missing.
    index: String,
    /// NDJSON, JSON, CSV or TSV, plain or gzipped. With none, or `-`, standard input.
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// What the files hold, if their names and first bytes do not tell.
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Such as windows-1252 or Shift_JIS. By default UTF-8, or what a byte-order mark says.
    #[arg(long, value_parser = parse_encoding)]
    encoding: Option<&'static Encoding>,
    /// The field or column that holds each document's id. Loading again then replaces documents.
    #[arg(long, value_name = "NAME")]
    id_field: Option<String>,
    #[command(flatten)]
    table: TableOptions,
    #[command(flatten)]
    connection: Connection,
}

fn parse_encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or("not a known encoding")
}

pub fn run(options: &Options) -> Result<()> {
    let standard_input = [PathBuf::from("-")];
    let paths = if options.files.is_empty() { &standard_input } else { &options.files[..] };
    let client = Client::connect(&options.connection)?;
    let open = |path| Input::open(path, options.format, options.encoding);
    let inputs = paths.iter().map(|path| open(path)).collect::<Result<Vec<_>>>()?;

    // Tables are read once before anything is stored, so a doubt about them changes nothing.
    let index_path = format!("/{}", escape(&options.index));
    let mapping = read_mapping(&client, &index_path)?;
    let mut columns = Columns::default();
    let id_field = options.id_field.as_deref();
    for input in inputs.iter().filter(|input| input.format == Format::Csv) {
        table::survey(input, &options.table, id_field, &mut columns)?;
    }
    let mut kinds = columns.decide(&options.table, mapping.as_ref().unwrap_or(&Value::Null))?;
    let mapping = match mapping {
        Some(mapping) => mapping,
        None => {
            let mapping = create(&client, &index_path)?;
            kinds = columns.decide(&options.table, &mapping)?;
            mapping
        }
    };
    for remark in columns.remarks(&options.table, &mapping) {
        eprintln!("{remark}");
    }
    add_fields(&client, &index_path, &mapping, table::new_fields(&kinds, &mapping))?;

    let bar = progress::of_bytes(inputs.iter().map(Input::size).sum());
    let (tally, result) = bulk::send(&client, &options.index, &bar, |sink| {
        inputs.iter().try_for_each(|input| match input.format {
            Format::Json => json::load(input, id_field, &bar, sink),
            Format::Csv => table::load(input, &options.table, &kinds, id_field, &bar, sink),
        })
    });
    drop(bar);
    result.with_context(|| format!("stopped after {} documents", tally.stored))?;
    client.refresh(&options.index)?;
    eprintln!("Loaded {} documents into {}.", tally.stored, options.index);
    if tally.rejected > 0 {
        bail!("{} rejected", tally.rejected);
    }
    Ok(())
}

/// `None` if there is no such index.
fn read_mapping(client: &Client, index_path: &str) -> Result<Option<Value>> {
    let reply = client.send("GET", &format!("{index_path}/_mapping"), &[])?;
    if reply.status == 404 {
        return Ok(None);
    }
    let indices: Map<String, Value> = reply.json()?;
    Ok(Some(indices.into_values().next_back().unwrap_or_default()["mappings"].clone()))
}

/// Returns the mapping that templates gave it.
fn create(client: &Client, index_path: &str) -> Result<Value> {
    let mut reply = client.send("PUT", index_path, &[])?;
    if !reply.is_success() && reply.failure().contains("data stream") {
        reply = client.send("PUT", &format!("/_data_stream{index_path}"), &[])?;
    }
    // If it exists now, a race was lost and no harm done.
    read_mapping(client, index_path)?
        .with_context(|| format!("cannot create the index: {}", reply.failure()))
}

fn add_fields(
    client: &Client,
    index_path: &str,
    mapping: &Value,
    fields: Map<String, Value>,
) -> Result<()> {
    let is_dynamic = matches!(&mapping["dynamic"], Value::Null | Value::Bool(true))
        || mapping["dynamic"] == "true";
    if is_dynamic && !fields.is_empty() {
        let update = json!({"properties": fields});
        client.call("PUT", &format!("{index_path}/_mapping"), &update)?.json::<Value>()?;
    }
    Ok(())
}
