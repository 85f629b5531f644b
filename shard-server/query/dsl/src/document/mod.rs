//! Turns a document's source into what the engine indexes, in one pass over its bytes.

mod discovered;
mod leaf;
mod reader;
mod reduced;
#[cfg(test)]
mod tests;
mod walk;

use sakuin_analysis::Tokens;
use sakuin_limits::Growth;
use sakuin_plan::IndexedDoc;
use serde_json::Value;

use crate::json::Map;
use crate::mapping::{Additions, IGNORED_FIELD, ROUTING_FIELD, Sink};
use crate::{Error, Result, Schema};
use discovered::Discovered;
use reader::Reader;
pub use reduced::reduced_source;
use walk::Walk;

/// Holds buffers; reuse one for a whole batch.
#[derive(Debug, Default)]
pub struct Parser {
    tokens: Tokens,
    ignores_the_budget: bool,
}

/// The fields that documents brought, which the index must accept before it takes the documents.
#[derive(Debug, Default)]
pub struct NewFields {
    /// For [`Schema::merge_dynamic`].
    pub update: Map,
    /// The schema with some of them, where those could not be compiled alone.
    schema: Option<Schema>,
    /// The others.
    additions: Additions,
}

impl NewFields {
    /// Takes in those of a document that was parsed after these.
    pub fn append(&mut self, later: Self) {
        unite(&mut self.update, later.update);
        match later.schema {
            Some(schema) => (self.schema, self.additions) = (Some(schema), later.additions),
            None => self.additions.append(later.additions),
        }
    }

    /// A document's own, which are in `update`, after those of the documents before it.
    fn after(&self, accepted: &Schema, update: Map) -> Result<Self> {
        let schema = self.schema.as_ref().unwrap_or(accepted);
        if let Some(additions) = Additions::compile(schema, &self.additions, &update)? {
            return Ok(Self { update, schema: None, additions });
        }
        let schema = Some(accepted.merge_dynamic_all([&self.update, &update])?);
        Ok(Self { update, schema, additions: Additions::default() })
    }
}

fn unite(known: &mut Map, more: Map) {
    for (key, value) in more {
        match (known.get_mut(&key), value) {
            (Some(Value::Object(known)), Value::Object(more)) => unite(known, more),
            (Some(_), _) => {}
            (None, value) => drop(known.insert(key, value)),
        }
    }
}

impl Parser {
    /// For documents that were acknowledged, which a lack of memory must not refuse.
    pub fn for_replay() -> Self {
        Self { ignores_the_budget: true, ..Self::default() }
    }

    /// Replaces the contents of `doc`. If there are new fields, `doc` is the document as their
    /// schema indexes it; a document that would fail there brings no fields, only its error.
    pub fn parse(
        &mut self,
        schema: &Schema,
        id: &str,
        routing: Option<&str>,
        source: &[u8],
        doc: &mut IndexedDoc,
    ) -> Result<Option<Box<NewFields>>> {
        self.parse_after(schema, &NewFields::default(), id, routing, source, doc)
    }

    /// The same, as if `schema` had the fields that `earlier` documents brought.
    pub fn parse_after(
        &mut self,
        schema: &Schema,
        earlier: &NewFields,
        id: &str,
        routing: Option<&str>,
        source: &[u8],
        doc: &mut IndexedDoc,
    ) -> Result<Option<Box<NewFields>>> {
        let source = str::from_utf8(source).map_err(|error| {
            Error::mapper_parsing(format!("failed to parse: the document is not UTF-8: {error}"))
        })?;
        let growth = &mut if self.ignores_the_budget {
            Growth::unlimited()
        } else {
            Growth::from_input(source.len())
        };
        let mut discovered = Discovered::default();
        let mut grown: Option<Box<NewFields>> = None;
        // An unmapped object is skipped until it has a mapping, so each pass goes one level deeper.
        loop {
            let latest = grown.as_deref().unwrap_or(earlier);
            let (current, additions) = match &latest.schema {
                Some(whole) => (whole, [&latest.additions; 2]),
                None => {
                    let base = earlier.schema.as_ref().unwrap_or(schema);
                    (base, [&earlier.additions, &latest.additions])
                }
            };
            let known = discovered.len();
            doc.clear();
            let sink = Sink { doc, tokens: &mut self.tokens, growth };
            let ignored =
                Walk::new(current, additions, id, Reader::new(source), sink, &mut discovered)
                    .run()?;
            if discovered.len() == known {
                let ignored = ignored.iter().map(|name| (IGNORED_FIELD, name.as_str()));
                for (field, value) in ignored.chain(routing.map(|value| (ROUTING_FIELD, value))) {
                    doc.term(field, value.as_bytes());
                    doc.bytes(field, value.as_bytes());
                }
                current.check_timestamp(doc)?;
                if !current.source().enabled {
                    doc.reduce_source(&reduced_source(current, source.as_bytes())?);
                }
                return Ok(grown);
            }
            let update = discovered.to_update(current);
            grown = Some(Box::new(earlier.after(schema, update)?));
        }
    }
}
