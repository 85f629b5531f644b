//! The file format of catalogs and manifests: a line with the format's version, then gzipped JSON.
//! gzip's CRC-32 detects damage.

use std::io::Read;

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result};

const KIND: &str = "sakuin-snapshot ";
const VERSION: u32 = 1;
/// The maximum size of the JSON. Nothing larger is written, so nothing larger is read.
pub(crate) const MAX_BYTES: u64 = 256 << 20;

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    let failed = |error: std::io::Error| Error::Refused(error.to_string());
    let json = serde_json::to_vec(value).map_err(|error| failed(error.into()))?;
    if json.len() as u64 > MAX_BYTES {
        let reason =
            format!("describing the snapshot takes over {MAX_BYTES} bytes; save fewer indices");
        return Err(Error::Settings(reason));
    }
    let mut out = GzEncoder::new(format!("{KIND}{VERSION}\n").into_bytes(), Compression::fast());
    std::io::Write::write_all(&mut out, &json).map_err(failed)?;
    out.finish().map_err(failed)
}

pub(crate) fn decode<T: DeserializeOwned>(file: &str, bytes: &[u8]) -> Result<T> {
    let mut parts = bytes.splitn(2, |byte| *byte == b'\n');
    let version = || str::from_utf8(parts.next()?).ok()?.strip_prefix(KIND)?.parse().ok();
    match { version }() {
        Some(VERSION) => {}
        Some(found) if found > VERSION => {
            return Err(Error::Newer { file: file.into(), found, supported: VERSION });
        }
        _ => return Err(Error::damaged(file, "it does not start as a snapshot's files do")),
    }
    let mut json = Vec::new();
    let mut input = GzDecoder::new(parts.next().unwrap_or_default()).take(MAX_BYTES + 1);
    input.read_to_end(&mut json).map_err(|error| Error::damaged(file, error))?;
    serde_json::from_slice(&json).map_err(|error| Error::damaged(file, error))
}
