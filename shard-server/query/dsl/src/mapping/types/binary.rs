//! The `binary` field type: Base64-encoded bytes, which cannot be searched.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

use crate::mapping::FieldKind;
use crate::mapping::params::{COPY_TO, FieldType, META, OFF, STORE, fixed};
use crate::{Error, Result};

pub(super) const BINARY: FieldType = FieldType {
    names: &["binary"],
    params: &[STORE, fixed("doc_values", OFF), META, COPY_TO],
    build: |_| Ok(FieldKind::Binary),
};

pub(in crate::mapping) fn decode(text: &str) -> Result<Vec<u8>> {
    let digits: String = text.trim_end().trim_end_matches('=').split_ascii_whitespace().collect();
    STANDARD_NO_PAD
        .decode(digits)
        .map_err(|error| Error::illegal_argument(format!("invalid Base64: {error}")))
}

pub(in crate::mapping) fn encode(bytes: &[u8]) -> String {
    STANDARD.encode(bytes)
}
