//! Compressed bodies, in both directions.

use std::io::{self, Read};

use bytes::Bytes;
use flate2::Compression;
use flate2::bufread::{GzEncoder, MultiGzDecoder, ZlibDecoder};
use sakuin_dsl::{Error, Result};
use sakuin_limits::BODY_BYTES;
use sakuin_limits::memory::{Reservation, Stage};

use super::body::too_large;

/// Below this size, compressing a reply costs more than it saves.
pub(super) const WORTH_COMPRESSING: usize = 1024;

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
    // Pieces, because a vector that doubles would hold more than has been reserved.
    let (mut pieces, mut size) = (Vec::new(), 0);
    loop {
        let mut piece = Vec::new();
        size += decoder.by_ref().take(STEP_BYTES).read_to_end(&mut piece).map_err(invalid)?;
        if size > BODY_BYTES.get() {
            return Err(too_large());
        }
        if piece.is_empty() {
            let _copy = Reservation::of(Stage::Admitted, size)?;
            let mut whole = Vec::with_capacity(size);
            pieces.into_iter().for_each(|piece: Vec<u8>| whole.extend_from_slice(&piece));
            return Ok(whole.into());
        }
        memory.grow(piece.len())?;
        piece.shrink_to_fit();
        pieces.push(piece);
    }
}

pub(super) fn compress(body: &[u8]) -> io::Result<Bytes> {
    let mut bytes = Vec::new();
    GzEncoder::new(body, Compression::fast()).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}
