//! `sakuin load`: indexes JSON and CSV files.
//!
//! It reads the input twice. The first pass infers a mapping from all the values, and the second
//! sends the documents.

mod csv;
mod destination;
mod field_names;
mod fields;
mod from_dump;
mod input;
mod json;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use encoding_rs::Encoding;

use self::csv::{ColumnTypes, CsvFiles, CsvOptions};
use self::destination::{Destinations, InputSummary};
use self::fields::MappingOptions;
use self::input::{Format, Input, parse_encoding};
use crate::bulk::{self, BulkStats};
use crate::client::{Client, Connection};
use crate::progress;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sakuin load books books.csv
  sakuin load logs logs/*.ndjson.gz --url https://search:9200 --ca ca.crt
  sakuin load people people.csv --id-field email --date-order dmy --encoding Shift_JIS
  sakuin load '{index}' everything.ndjson.gz
  some-command | sakuin load events

Exit status: 0 if every row was stored, 1 otherwise.")]
pub struct Options {
    /// The index to load into. It is created if it is missing. `{index}` in the name stands for the
    /// index that each line of a dump or of a bulk request names.
    index: String,
    /// NDJSON, JSON, GeoJSON, CSV or TSV, plain or gzipped. With none, or `-`, standard input.
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The files' format, if their names and first bytes do not show it.
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Such as windows-1252, Shift_JIS or cp932. By default UTF-8, or what a byte-order mark says.
    #[arg(long, value_parser = parse_encoding)]
    encoding: Option<&'static Encoding>,
    /// The field or column that holds each document's id. Loading again then replaces documents.
    #[arg(long, value_name = "NAME")]
    id_field: Option<String>,
    /// The path to the array of documents inside a JSON object, such as `data` or `hits.hits`.
    #[arg(long, value_name = "PATH")]
    records: Option<String>,
    /// Load fractions into a field that is mapped as integers. Searches then see only their whole part.
    #[arg(long)]
    coerce: bool,
    #[command(flatten)]
    table: CsvOptions,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(options: &Options) -> Result<()> {
    let standard_input = [PathBuf::from("-")];
    let paths = if options.files.is_empty() { &standard_input } else { &options.files[..] };
    let client = Client::connect(&options.connection)?;
    let open = |path| Input::open(path, options.format, options.encoding);
    let inputs = paths.iter().map(|path| open(path)).collect::<Result<Vec<_>>>()?;

    // All input is scanned before anything is written, so ambiguous input fails with no effect.
    let mut summary = InputSummary::new(&options.index);
    let mut csv_files =
        CsvFiles::new(inputs.iter().filter(|it| matches!(it.format, Format::Csv)).count());
    for input in &inputs {
        match (input.format, &options.records) {
            (Format::Csv, _) => csv::scan(input, options, &mut csv_files, &mut summary)?,
            (Format::Json, records) => {
                records.iter().try_for_each(|path| json::check_records(input, path))?;
                json::scan(input, options, &mut summary)?;
            }
        }
    }
    summary.check()?;
    let (destinations, kinds) = prepare(&client, options, &mut summary, &csv_files)?;

    let bar = progress::of_bytes(inputs.iter().map(Input::size).sum());
    let (stats, result) = bulk::send(&client, &bar, |sender| {
        inputs.iter().try_for_each(|input| match input.format {
            Format::Json => json::load(input, options, &destinations, &bar, sender),
            Format::Csv => csv::load(input, options, &kinds, destinations.of(None)?, &bar, sender),
        })
    });
    drop(bar);
    result.with_context(|| format!("stopped after {} documents", stats.stored))?;
    for (name, content) in &summary.by_destination {
        destinations.by_name[name].finish(&client, content)?;
    }
    report(&stats, &summary);
    if stats.rejected > 0 {
        bail!("{} rejected", stats.rejected);
    }
    Ok(())
}

/// Creates the missing indices and data streams, and maps the new fields.
fn prepare(
    client: &Client,
    options: &Options,
    summary: &mut InputSummary,
    csv_files: &CsvFiles,
) -> Result<(Destinations, ColumnTypes)> {
    let mut destinations = Destinations::find(client, summary)?;
    let decide = |destinations: &Destinations| match destinations.of(None) {
        Ok(destination) => csv_files.decide(&options.table, &destination.index["mappings"]),
        Err(_) => Ok(ColumnTypes::default()),
    };
    decide(&destinations)?;
    for (name, content) in &summary.by_destination {
        destinations.by_name[name].create(client, content)?;
    }
    // A template may have mapped some of the columns.
    let kinds = decide(&destinations)?;
    if let Some(content) = summary.by_destination.get_mut(&options.index) {
        csv_files.add_to(&mut content.fields, &kinds);
    }
    let mapping_options =
        MappingOptions { date_order: options.table.date_order, coerces: options.coerce };
    let each = destinations.by_name.iter();
    let each = each
        .map(|(name, it)| it.new_mappings(&summary.by_destination[name].fields, mapping_options));
    let new_mappings = each.collect::<Result<Vec<_>>>()?;
    summary.notes.iter().chain(&kinds.notes).for_each(|note| eprintln!("{note}"));
    for (destination, new_mappings) in destinations.by_name.values().zip(new_mappings) {
        destination.add_fields(client, new_mappings)?;
    }
    Ok((destinations, kinds))
}

fn report(stats: &BulkStats, summary: &InputSummary) {
    let names: Vec<_> = summary.by_destination.keys().map(String::as_str).collect();
    let names = if names.is_empty() { "no index".into() } else { names.join(", ") };
    eprintln!("Loaded {} documents into {names}.", stats.stored);
    if summary.documents < summary.dumped {
        let InputSummary { documents, dumped, .. } = summary;
        eprintln!("The input has only {documents} of the {dumped} documents that were dumped.");
    }
    if stats.updated + stats.deleted > 0 {
        eprintln!("Applied {} updates and {} deletions.", stats.updated, stats.deleted);
    }
    if let Some(place) = &stats.first_replacement {
        eprintln!(
            "{} of them replaced a document with the same id, as at {place}.",
            stats.replaced
        );
        if summary.by_destination.values().any(|content| content.origins.len() > 1) {
            eprintln!(
                "They come from several indices. To keep those apart, load into '{{index}}'."
            );
        }
    }
}
