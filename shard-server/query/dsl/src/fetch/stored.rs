//! The `stored_fields` option. Fields mapped with `store: true` have no storage of their own, and
//! are read from the stored source.

use std::sync::Arc;

use sakuin_limits::Tracker;
use serde::{Deserialize, Serialize};

use super::fields::ValueFetcher;
use super::raw::{self, SourcePaths};
use super::values::Fields;
use crate::json::matches_pattern;
use crate::mapping::Field;
use crate::{Error, Result, Schema};

const NONE: &str = "_none_";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredFields(Vec<String>);

impl StoredFields {
    pub fn new(patterns: Vec<String>) -> Result<Self> {
        if patterns.len() > 1 && patterns.iter().any(|it| it == NONE) {
            return Err(Error::illegal_argument("cannot combine _none_ with other fields"));
        }
        Ok(Self(patterns))
    }

    /// `_none_` leaves out even the id.
    pub fn is_none(&self) -> bool {
        self.0 == [NONE]
    }

    pub fn wants_source(&self) -> bool {
        self.0.iter().any(|it| it == "_source")
    }

    /// The `fields` object of a document. It is empty if no stored field is named.
    pub fn values(&self, schema: &Schema, source: &[u8]) -> Result<Fields> {
        let (tracker, mut values) = (Tracker::default(), Fields::default());
        let paths = SourcePaths::of("", raw::parse(source)?, &tracker)?;
        for fetcher in self.fetchers(schema, None)? {
            values.append(&fetcher.name, fetcher.source_values(&paths, None, &tracker)?);
        }
        Ok(values)
    }

    /// Only the fields of the nested objects at `scope`, or of the root.
    pub(super) fn fetchers(
        &self,
        schema: &Schema,
        scope: Option<&str>,
    ) -> Result<Vec<ValueFetcher>> {
        let is_wanted = |(name, field): &(&str, &Arc<Field>)| {
            field.stored
                && field.nested_path.as_deref() == scope
                && self.0.iter().any(|pattern| matches_pattern(pattern, name))
        };
        let wanted = schema.fields().filter(is_wanted);
        wanted.map(|(name, field)| ValueFetcher::new(name, field.clone(), None)).collect()
    }
}
