//! The registry of field types. To add one, write its module, and list it here and in `FieldKind`.

pub(super) mod binary;
pub(super) mod boolean;
pub(super) mod constant;
pub(super) mod date;
pub(super) mod flattened;
pub(super) mod geo_point;
pub(super) mod ip;
pub(super) mod keyword;
pub(super) mod number;
pub(super) mod range;
pub(super) mod text;

use super::params::{FieldType, Kind, Param, updateable};
use crate::{Error, Result};

/// An alias is only another name, so it compiles to no field of its own.
pub(super) const ALIAS: &str = "alias";
const ALIAS_PARAMS: &[Param] = &[updateable("path", Kind::Text(None))];

static TYPES: [FieldType; 16] = [
    binary::BINARY,
    boolean::BOOLEAN,
    constant::CONSTANT_KEYWORD,
    date::DATE,
    date::DATE_NANOS,
    flattened::FLATTENED,
    geo_point::GEO_POINT,
    ip::IP,
    keyword::KEYWORD,
    keyword::WILDCARD,
    number::NUMBER,
    number::SCALED_FLOAT,
    range::DATE_RANGE,
    range::RANGE,
    text::MATCH_ONLY_TEXT,
    text::TEXT,
];

pub(super) fn find(field: &str, name: &str) -> Result<(&'static str, &'static FieldType)> {
    let found = TYPES.iter().find_map(|it| Some((*it.names.iter().find(|n| **n == name)?, it)));
    found.ok_or_else(|| {
        Error::mapper_parsing(format!("No handler for type [{name}] declared on field [{field}]"))
    })
}

pub(super) fn params(field: &str, name: &str) -> Result<&'static [Param]> {
    if name == ALIAS { Ok(ALIAS_PARAMS) } else { Ok(find(field, name)?.1.params) }
}
