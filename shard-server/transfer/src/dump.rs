//! `sakuin dump`: an index as NDJSON.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::write::GzEncoder;

use crate::client::{Client, Connection};
use crate::progress;
use crate::scroll::scroll;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sakuin dump books > books.ndjson
  sakuin dump books -o books.ndjson.gz
  sakuin dump books | sakuin load books --url https://other:9200")]
pub struct Options {
    /// The index, alias or pattern to read.
    index: String,
    /// Write here, not to standard output. A name that ends in .gz is compressed.
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(options: &Options) -> Result<()> {
    let client = Client::connect(&options.connection)?;
    let count = match &options.output {
        None => write(&client, &options.index, &mut std::io::stdout().lock())?,
        Some(path) => write_file(&client, &options.index, path)?,
    };
    eprintln!("Dumped {count} documents from {}.", options.index);
    Ok(())
}

/// The file appears only when it is whole, so a failure leaves an older dump as it was.
fn write_file(client: &Client, index: &str, path: &Path) -> Result<u64> {
    let cannot_write = || format!("cannot write {}", path.display());
    let directory = path.parent().unwrap_or(path);
    let mut file = tempfile::NamedTempFile::new_in(directory).with_context(cannot_write)?;
    let count = if path.extension().is_some_and(|extension| extension == "gz") {
        let mut compressed = GzEncoder::new(&mut file, flate2::Compression::fast());
        let count = write(client, index, &mut compressed)?;
        compressed.finish().map(|_| count)?
    } else {
        write(client, index, &mut file)?
    };
    file.as_file().sync_all().with_context(cannot_write)?;
    file.persist(path).with_context(cannot_write)?;
    Ok(count)
}

fn write(client: &Client, index: &str, out: &mut dyn Write) -> Result<u64> {
    let (mut out, bar) = (BufWriter::new(out), progress::of_documents(0));
    let count = scroll(client, index, true, &bar, |documents| {
        for document in documents {
            ensure!(document.source.is_some(), "[{index}] does not keep its documents' _source");
            // JSON has line ends only between its tokens.
            writeln!(out, "{}", serde_json::to_string(&document)?.replace(['\r', '\n'], " "))?;
        }
        Ok(())
    })?;
    out.flush()?;
    Ok(count)
}
