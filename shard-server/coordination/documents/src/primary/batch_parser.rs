//! Parses a batch's documents, gathering all the fields that they add into one mapping update.

use sakuin_dsl::Result;
use sakuin_dsl::document::{NewFields, Parser};
use sakuin_dsl::json::Map;
use sakuin_limits::PARSING_FACTOR;
use sakuin_limits::memory::{Reservation, Shortage};
use sakuin_plan::IndexedDoc;

use super::{Context, ShardOperation};
use crate::Action;

/// The node's budget is asked for this much at a time.
const STEP_BYTES: usize = 256 << 10;

pub(super) struct Indexer<'a> {
    context: &'a Context,
    parser: Parser,
    scratch: IndexedDoc,
    /// The size of the documents parsed so far.
    parsed_bytes: usize,
    memory: Reservation,
    /// The fields seen so far that the accepted mapping lacks.
    new_fields: NewFields,
}

impl<'a> Indexer<'a> {
    pub fn new(context: &'a Context) -> Self {
        let (parser, scratch, memory, new_fields) = Default::default();
        Self { context, parser, scratch, parsed_bytes: 0, memory, new_fields }
    }

    /// Parses a source that does not depend on what the shard holds, so before taking its lock.
    pub fn parse_ahead(&mut self, operation: &ShardOperation) -> Option<Result<IndexedDoc>> {
        match &operation.action {
            Action::Index(source) | Action::Create(source) => Some(self.parse(operation, source)),
            Action::Update(_) | Action::Delete => None,
        }
    }

    pub fn parse(&mut self, operation: &ShardOperation, source: &[u8]) -> Result<IndexedDoc> {
        self.make_room(source.len() * PARSING_FACTOR)?;
        let (schema, earlier) = (&*self.context.schema, &self.new_fields);
        let (id, routing) = (&operation.id, operation.routing.as_deref());
        self.scratch.clear();
        let new_fields =
            self.parser.parse_after(schema, earlier, id, routing, source, &mut self.scratch)?;
        self.make_room(2 * self.scratch.memory_used())?;
        if let Some(new_fields) = new_fields {
            self.context.mapping_failure.clone().map_or(Ok(()), Err)?;
            self.new_fields.append(*new_fields);
        }
        // A copy allocates each buffer once, at its final size.
        let parsed = self.scratch.clone();
        self.parsed_bytes += parsed.memory_used();
        Ok(parsed)
    }

    /// Counts something else that the batch keeps until it is logged.
    pub fn hold(&mut self, bytes: usize) -> Result<()> {
        self.make_room(bytes)?;
        self.parsed_bytes += bytes;
        Ok(())
    }

    /// Only a document that is too large by itself is refused for good: the rest of a batch may
    /// be sent again.
    fn make_room(&mut self, bytes: usize) -> Result<()> {
        let needed = (self.parsed_bytes + bytes).next_multiple_of(STEP_BYTES);
        Ok(self.memory.cover(needed).map_err(|shortage| match shortage {
            Shortage::ForGood { most, .. } if bytes + STEP_BYTES <= most => Shortage::ForNow(bytes),
            shortage => shortage,
        })?)
    }

    /// The indexer itself must live until the batch is applied, since it holds the batch's memory.
    pub fn take_new_fields(&mut self) -> Option<Map> {
        Some(std::mem::take(&mut self.new_fields.update)).filter(|update| !update.is_empty())
    }
}
