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

use crate::json::Map;
use crate::mapping::{IGNORED_FIELD, ROUTING_FIELD, Sink};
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

/// The fields that a document brought, which the index must accept before it takes the document.
#[derive(Debug)]
pub struct NewFields {
    /// For [`Schema::merge_dynamic`].
    pub update: Map,
    /// The schema with the update applied.
    pub schema: Schema,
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
            let current = grown.as_ref().map_or(schema, |grown| &grown.schema);
            let known = discovered.len();
            doc.clear();
            let sink = Sink { doc, tokens: &mut self.tokens, growth };
            let ignored =
                Walk::new(current, id, Reader::new(source), sink, &mut discovered).run()?;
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
            grown = Some(Box::new(NewFields { schema: schema.merge_dynamic(&update)?, update }));
        }
    }
}
