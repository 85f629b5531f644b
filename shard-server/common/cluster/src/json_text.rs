//! Serializes a JSON object as a string, because Kubernetes would sort its keys and drop its nulls,
//! and binary encodings cannot hold free-form JSON. Long text is gzipped, to fit in etcd.

use std::io::{self, Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Deserializer, Serializer, de, ser};

use crate::JsonObject;

const COMPRESS_FROM: usize = 128 << 10;
const COMPRESSED: &str = "gzip:";
/// Far more than any definition that is accepted.
const MAX_EXPANDED_BYTES: u64 = 16 << 20;

pub fn serialize<S: Serializer>(object: &JsonObject, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&encode(object).map_err(ser::Error::custom)?)
}

pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<JsonObject, D::Error> {
    decode(&String::deserialize(from)?).map_err(de::Error::custom)
}

fn encode(object: &JsonObject) -> io::Result<String> {
    let text = serde_json::to_string(object)?;
    if text.len() < COMPRESS_FROM {
        return Ok(text);
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes())?;
    Ok(format!("{COMPRESSED}{}", BASE64_STANDARD.encode(encoder.finish()?)))
}

fn decode(text: &str) -> io::Result<JsonObject> {
    let Some(encoded) = text.strip_prefix(COMPRESSED) else {
        return Ok(serde_json::from_str(text)?);
    };
    let compressed = BASE64_STANDARD.decode(encoded).map_err(io::Error::other)?;
    let mut expanded = Vec::new();
    GzDecoder::new(&compressed[..]).take(MAX_EXPANDED_BYTES).read_to_end(&mut expanded)?;
    Ok(serde_json::from_slice(&expanded)?)
}
