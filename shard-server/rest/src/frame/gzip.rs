//! Compressed bodies, in both directions.

use std::io::{self, Read};

use bytes::Bytes;
use flate2::Compression;
use flate2::bufread::{GzEncoder, MultiGzDecoder, ZlibDecoder};
use sakuin_dsl::{Error, Result};

/// Below this size, compressing a reply costs more than it saves.
pub(super) const WORTH_COMPRESSING: usize = 1024;

/// Undoes a `Content-Encoding`. Stops one byte past `limit`, so that the caller can tell.
pub(super) fn decompress(encoding: &str, body: &[u8], limit: usize) -> Result<Bytes> {
    let decoder: Box<dyn Read> = match encoding.to_ascii_lowercase().as_str() {
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(body)),
        "deflate" => Box::new(ZlibDecoder::new(body)),
        _ => {
            let error = Error::unsupported(format_args!("Content-Encoding [{encoding}]"));
            return Err(error.with_status(415));
        }
    };
    read_all(decoder.take(limit as u64 + 1))
        .map_err(|error| Error::parse(format!("the body is not valid [{encoding}]: {error}")))
}

pub(super) fn compress(body: &[u8]) -> io::Result<Bytes> {
    read_all(GzEncoder::new(body, Compression::fast()))
}

fn read_all(mut reader: impl Read) -> io::Result<Bytes> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes)?;
    Ok(bytes.into())
}
