//! `sakuin load`: files of JSON or of delimited text into an index.

mod destination;
mod fields;
mod input;
mod json;
mod names;
mod restore;
mod table;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use encoding_rs::Encoding;

use self::destination::{Contents, Destinations};
use self::fields::Rules;
use self::input::{Format, Input, parse_encoding};
use self::table::{Kinds, TableOptions, Tables};
use crate::bulk::{self, Tally};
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
    /// What the files hold, if their names and first bytes do not tell.
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Such as windows-1252, Shift_JIS or cp932. By default UTF-8, or what a byte-order mark says.
    #[arg(long, value_parser = parse_encoding)]
    encoding: Option<&'static Encoding>,
    /// The field or column that holds each document's id. Loading again then replaces documents.
    #[arg(long, value_name = "NAME")]
    id_field: Option<String>,
    /// Where a JSON object has the array of documents, such as `data` or `hits.hits`.
    #[arg(long, value_name = "PATH")]
    records: Option<String>,
    /// Load fractions into a field that is mapped as integers. Searches then see only their whole part.
    #[arg(long)]
    coerce: bool,
    #[command(flatten)]
    table: TableOptions,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(options: &Options) -> Result<()> {
    let standard_input = [PathBuf::from("-")];
    let paths = if options.files.is_empty() { &standard_input } else { &options.files[..] };
    let client = Client::connect(&options.connection)?;
    let open = |path| Input::open(path, options.format, options.encoding);
    let inputs = paths.iter().map(|path| open(path)).collect::<Result<Vec<_>>>()?;

    // Everything is read once before anything is stored, so a doubt changes nothing.
    let mut contents = Contents::new(&options.index);
    let mut tables =
        Tables::new(inputs.iter().filter(|it| matches!(it.format, Format::Csv)).count());
    for input in &inputs {
        match (input.format, &options.records) {
            (Format::Csv, _) => table::survey(input, options, &mut tables, &mut contents)?,
            (Format::Json, records) => {
                records.iter().try_for_each(|path| json::check_records(input, path))?;
                json::survey(input, options, &mut contents)?;
            }
        }
    }
    contents.check()?;
    let (destinations, kinds) = prepare(&client, options, &mut contents, &tables)?;

    let bar = progress::of_bytes(inputs.iter().map(Input::size).sum());
    let (tally, result) = bulk::send(&client, &bar, |sink| {
        inputs.iter().try_for_each(|input| match input.format {
            Format::Json => json::load(input, options, &destinations, &bar, sink),
            Format::Csv => table::load(input, options, &kinds, destinations.of(None)?, &bar, sink),
        })
    });
    drop(bar);
    result.with_context(|| format!("stopped after {} documents", tally.stored))?;
    for (name, content) in &contents.by_destination {
        destinations.by_name[name].finish(&client, content)?;
    }
    report(&tally, &contents);
    if tally.rejected > 0 {
        bail!("{} rejected", tally.rejected);
    }
    Ok(())
}

/// Creates what is missing, and maps the new fields.
fn prepare(
    client: &Client,
    options: &Options,
    contents: &mut Contents,
    tables: &Tables,
) -> Result<(Destinations, Kinds)> {
    let mut destinations = Destinations::find(client, contents)?;
    let decide = |destinations: &Destinations| match destinations.of(None) {
        Ok(destination) => tables.decide(&options.table, &destination.index["mappings"]),
        Err(_) => Ok(Kinds::default()),
    };
    decide(&destinations)?;
    for (name, content) in &contents.by_destination {
        destinations.by_name[name].create(client, content)?;
    }
    // A template may have mapped some of the columns.
    let kinds = decide(&destinations)?;
    if let Some(content) = contents.by_destination.get_mut(&options.index) {
        tables.add_to(&mut content.fields, &kinds);
    }
    let rules = Rules { date_order: options.table.date_order, coerces: options.coerce };
    let each = destinations.by_name.iter();
    let each = each.map(|(name, it)| it.additions(&contents.by_destination[name].fields, rules));
    let additions = each.collect::<Result<Vec<_>>>()?;
    contents.notes.iter().chain(&kinds.notes).for_each(|note| eprintln!("{note}"));
    for (destination, additions) in destinations.by_name.values().zip(additions) {
        destination.add_fields(client, additions)?;
    }
    Ok((destinations, kinds))
}

fn report(tally: &Tally, contents: &Contents) {
    let names: Vec<_> = contents.by_destination.keys().map(String::as_str).collect();
    let names = if names.is_empty() { "no index".into() } else { names.join(", ") };
    eprintln!("Loaded {} documents into {names}.", tally.stored);
    if contents.documents < contents.dumped {
        let Contents { documents, dumped, .. } = contents;
        eprintln!("The input has only {documents} of the {dumped} documents that were dumped.");
    }
    if tally.updated + tally.deleted > 0 {
        eprintln!("Applied {} updates and {} deletions.", tally.updated, tally.deleted);
    }
    if let Some(place) = &tally.replacement {
        eprintln!(
            "{} of them replaced a document with the same id, as at {place}.",
            tally.replaced
        );
        if contents.by_destination.values().any(|content| content.origins.len() > 1) {
            eprintln!(
                "They come from several indices. To keep those apart, load into '{{index}}'."
            );
        }
    }
}
