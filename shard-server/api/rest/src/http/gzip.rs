//! HTTP compression: decompresses gzip and deflate request bodies, and gzips replies.

use std::io::{self, Read};

use bytes::Bytes;
use flate2::Compression;
use flate2::bufread::{GzEncoder, MultiGzDecoder, ZlibDecoder};
use sakuin_dsl::{Error, Result};
use sakuin_limits::BODY_BYTES;
use sakuin_limits::memory::{Reservation, Stage};

use super::body::too_large;

/// Below this size, compressing a reply costs more than it saves.
pub(super) const MIN_COMPRESS_BYTES: usize = 1024;

/// Memory is reserved for this much at a time.
const STEP_BYTES: u64 = 256 << 10;

/// Undoes a `Content-Encoding`.
pub(super) fn decompress(encoding: &str, body: &[u8], memory: &mut Reservation) -> Result<Bytes> {
    let mut decoder: Box<dyn Read> = match encoding.to_ascii_lowercase().as_str() {
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(body)),
        "deflate" => Box::new(ZlibDecoder::new(body)),
        _ => {
            let error = Error::unsupported(format_args!("Content-Encoding [{encoding}]"));
            return Err(error.with_status(415));
        }
    };
    let invalid = |error| Error::parse(format!("the body is not valid [{encoding}]: {error}"));
    // Collect separate chunks, because a growing vector would allocate more than has been reserved.
    let (mut chunks, mut size) = (Vec::new(), 0);
    loop {
        let mut chunk = Vec::new();
        size += decoder.by_ref().take(STEP_BYTES).read_to_end(&mut chunk).map_err(invalid)?;
        if size > BODY_BYTES.get() {
            return Err(too_large());
        }
        if chunk.is_empty() {
            let _copy = Reservation::of(Stage::Admitted, size)?;
            let mut whole = Vec::with_capacity(size);
            chunks.into_iter().for_each(|chunk: Vec<u8>| whole.extend_from_slice(&chunk));
            return Ok(whole.into());
        }
        memory.grow(chunk.len())?;
        chunk.shrink_to_fit();
        chunks.push(chunk);
    }
}

pub(super) fn compress(body: &[u8]) -> io::Result<Bytes> {
    let mut bytes = Vec::new();
    GzEncoder::new(body, Compression::fast()).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}
