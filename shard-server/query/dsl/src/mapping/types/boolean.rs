//! The `boolean` field type: a column of 0 and 1. It also has postings, because a `term` query's
//! score depends on document frequency.

use sakuin_plan::number::encode_i64;

use crate::mapping::params::{
    COPY_TO, DOC_VALUES, FieldType, IGNORE_MALFORMED, INDEX, META, NULL_VALUE, STORE,
};
use crate::mapping::plans::EncodedFloor;
use crate::mapping::{FieldKind, Scalar};
use crate::{Result, json};

pub(super) const BOOLEAN: FieldType = FieldType {
    names: &["boolean"],
    params: &[DOC_VALUES, INDEX, NULL_VALUE, STORE, IGNORE_MALFORMED, META, COPY_TO],
    build: |_| Ok(FieldKind::Boolean),
};

/// In a document the empty string is false.
pub(in crate::mapping) fn encode(value: &Scalar) -> Result<u64> {
    let flag = !value.text.is_empty() && json::parse_boolean(&value.text)?;
    Ok(encode_i64(flag.into()))
}

pub(in crate::mapping) fn term(encoded: u64) -> &'static [u8] {
    if encoded == encode_i64(0) { b"F" } else { b"T" }
}

pub(in crate::mapping) fn encoded_floor(value: &Scalar) -> Result<EncodedFloor> {
    let flag = json::parse_boolean(&value.text)?;
    Ok(EncodedFloor { floor: encode_i64(flag.into()).into(), exact: true })
}
