//! `sakuin dump`: exports the definitions and documents of indices and data streams as NDJSON.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flate2::write::GzEncoder;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::bulk::on_one_line;
use crate::client::{Client, Connection, escape, members};
use crate::definition::{incomplete_source_reason, portable_settings};
use crate::scroll::scroll;
use crate::{data_stream, progress};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sakuin dump books > books.ndjson
  sakuin dump books -o books.ndjson.gz
  sakuin dump books | sakuin load books --url https://other:9200
  sakuin dump 'books,logs-*' | sakuin load '{index}' --url https://other:9200")]
pub struct Options {
    /// The indices, data streams, aliases or patterns to read, with commas between.
    index: String,
    /// Write here, not to standard output. A name that ends in .gz is compressed.
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Dump an index even if it does not store the whole _source. Only what it stores is dumped.
    #[arg(long)]
    allow_partial: bool,
    #[command(flatten)]
    connection: Connection,
}

/// What `load` needs to recreate an index. It is written on the first line of each index.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct IndexDefinition {
    /// With flat keys, such as `index.refresh_interval`.
    pub settings: Map<String, Value>,
    pub mappings: Map<String, Value>,
    /// For a backing index, the aliases of its data stream.
    pub aliases: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_stream: Option<StreamDefinition>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct StreamDefinition {
    /// The position of this backing index in its data stream, from 0 for the oldest.
    pub position: usize,
    /// The `data_stream` object of an index template for this stream.
    pub options: Value,
    pub lifecycle: Value,
}

#[derive(Default, Serialize)]
struct Line<'a> {
    /// The index, or the data stream that it backs.
    _index: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    _backing_index: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    _id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    _routing: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    _source: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    _definition: Option<IndexDefinition>,
    /// The number of documents. It is on the first line, so that `load` can detect a truncated
    /// dump.
    #[serde(skip_serializing_if = "Option::is_none")]
    _total: Option<u64>,
}

struct Index {
    stream: Option<String>,
    /// `None` once it has been written.
    definition: Option<IndexDefinition>,
}

impl Index {
    fn line<'a>(&'a mut self, name: &'a str) -> Line<'a> {
        Line {
            _index: self.stream.as_deref().unwrap_or(name),
            _backing_index: self.stream.as_ref().map(|_| name),
            _definition: self.definition.take(),
            ..Line::default()
        }
    }
}

pub fn run(options: &Options) -> Result<()> {
    let client = Client::connect(&options.connection)?;
    let count = match &options.output {
        None => write(&client, options, &mut std::io::stdout().lock())?,
        Some(path) => write_file(&client, options, path)?,
    };
    eprintln!("Dumped {count} documents from {}.", options.index);
    Ok(())
}

/// Writes a temporary file and renames it, so a failure leaves an older dump intact.
fn write_file(client: &Client, options: &Options, path: &Path) -> Result<u64> {
    let cannot_write = || format!("cannot write {}", path.display());
    let directory = path.parent().unwrap_or(path);
    let mut file = tempfile::NamedTempFile::new_in(directory).with_context(cannot_write)?;
    let count = if path.extension().is_some_and(|extension| extension == "gz") {
        let mut compressed = GzEncoder::new(&mut file, flate2::Compression::fast());
        let count = write(client, options, &mut compressed)?;
        compressed.finish().map(|_| count)?
    } else {
        write(client, options, &mut file)?
    };
    file.as_file().sync_all().with_context(cannot_write)?;
    file.persist(path).with_context(cannot_write)?;
    Ok(count)
}

fn write(client: &Client, options: &Options, out: &mut dyn Write) -> Result<u64> {
    for index in client.closed_indices(&options.index, "open,closed")? {
        eprintln!("[{index}] is closed, so it is left out.");
    }
    let mut indices = read_definitions(client, &options.index, options.allow_partial)?;
    let (mut out, bar) = (BufWriter::new(out), progress::of_documents(0));
    let mut write_line = |line: Line<'_>| -> Result<()> {
        let text: Vec<_> = on_one_line(&serde_json::to_string(&line)?).chain(*b"\n").collect();
        Ok(out.write_all(&text)?)
    };
    let nothing = RawValue::from_string("{}".into())?;
    let mut is_first = true;
    let count = scroll(client, &options.index, true, &bar, |hits, total| {
        for hit in &hits {
            // The index was created after the definitions were read.
            if !indices.contains_key(&hit.index) {
                indices.extend(read_definitions(client, &hit.index, options.allow_partial)?);
            }
            let name = &hit.index;
            ensure!(hit.source.is_some() || options.allow_partial, "[{name}] gave no _source");
            write_line(Line {
                _id: Some(&hit.id),
                _total: std::mem::take(&mut is_first).then_some(total),
                _routing: hit.routing.as_deref(),
                _source: Some(hit.source.as_deref().unwrap_or(&nothing)),
                ..indices.get_mut(name).with_context(|| format!("[{name}] is gone"))?.line(name)
            })?;
        }
        Ok(())
    })?;
    for (name, empty) in indices.iter_mut().filter(|(_, index)| index.definition.is_some()) {
        write_line(empty.line(name))?;
    }
    out.flush()?;
    Ok(count)
}

fn read_definitions(
    client: &Client,
    names: &str,
    allow_partial: bool,
) -> Result<IndexMap<String, Index>> {
    let (mut indices, mut streams) = (IndexMap::new(), IndexMap::new());
    let object = |value: &Value| value.as_object().cloned().unwrap_or_default();
    let found = client.get(&format!("/{}", escape(names)))?;
    for (name, index) in members(&found) {
        match incomplete_source_reason(index) {
            Some(omission) if allow_partial => eprintln!("[{name}] is partial: its {omission}."),
            Some(omission) => bail!(
                "[{name}] does not keep whole documents: its {omission}; give --allow-partial to dump what it has"
            ),
            None => {}
        }
        let mut definition = IndexDefinition {
            settings: portable_settings(&index["settings"]),
            mappings: object(&index["mappings"]),
            aliases: object(&index["aliases"]),
            data_stream: None,
        };
        let stream_name = index["data_stream"].as_str();
        if let Some(stream) = stream_name {
            if !streams.contains_key(stream) {
                let described = data_stream::describe(client, stream)?.unwrap_or_default();
                streams.insert(stream, (described, data_stream::aliases(client, stream)?));
            }
            let (stream, aliases) = &streams[stream];
            definition.aliases = object(aliases);
            definition.data_stream = Some(StreamDefinition::new(stream, name));
        }
        let index = Index { stream: stream_name.map(String::from), definition: Some(definition) };
        indices.insert(name.clone(), index);
    }
    Ok(indices)
}

impl StreamDefinition {
    fn new(stream: &Value, index: &str) -> Self {
        let mut options = json!({});
        for flag in ["hidden", "allow_custom_routing"].into_iter().filter(|it| stream[it] == true) {
            options[flag] = true.into();
        }
        if stream["timestamp_field"]["name"].as_str().is_some_and(|name| name != "@timestamp") {
            options["timestamp_field"] = stream["timestamp_field"].clone();
        }
        let position = data_stream::backing_indices(stream).iter().position(|name| *name == index);
        Self { position: position.unwrap_or(0), options, lifecycle: data_stream::lifecycle(stream) }
    }
}
