//! Parses a batch's documents within the memory budget, and gathers their new fields into one
//! dynamic mapping update.

use sakuin_dsl::Result;
use sakuin_dsl::document::{NewFields, Parser};
use sakuin_dsl::json::Map;
use sakuin_limits::PARSING_FACTOR;
use sakuin_limits::memory::{BudgetError, Reservation};
use sakuin_plan::IndexedDoc;

use super::{BatchContext, ShardOperation};
use crate::Action;

/// Memory is reserved in steps of this size.
const STEP_BYTES: usize = 256 << 10;

pub(super) struct BatchParser<'a> {
    context: &'a BatchContext,
    parser: Parser,
    scratch: IndexedDoc,
    /// The size of the documents parsed so far.
    parsed_bytes: usize,
    memory: Reservation,
    /// The fields seen so far that the accepted mapping lacks.
    new_fields: NewFields,
}

impl<'a> BatchParser<'a> {
    pub fn new(context: &'a BatchContext) -> Self {
        let (parser, scratch, memory, new_fields) = Default::default();
        Self { context, parser, scratch, parsed_bytes: 0, memory, new_fields }
    }

    /// Parses the source of an index or create operation. It does not depend on the shard's
    /// contents, so this can run before the writer is locked.
    pub fn parse_ahead(&mut self, operation: &ShardOperation) -> Option<Result<IndexedDoc>> {
        match &operation.action {
            Action::Index(source) | Action::Create(source) => Some(self.parse(operation, source)),
            Action::Update(_) | Action::Delete => None,
        }
    }

    pub fn parse(&mut self, operation: &ShardOperation, source: &[u8]) -> Result<IndexedDoc> {
        self.reserve(source.len() * PARSING_FACTOR)?;
        let (schema, earlier) = (&*self.context.schema, &self.new_fields);
        let (id, routing) = (&operation.id, operation.routing.as_deref());
        self.scratch.clear();
        let new_fields =
            self.parser.parse_after(schema, earlier, id, routing, source, &mut self.scratch)?;
        self.reserve(2 * self.scratch.memory_used())?;
        if let Some(new_fields) = new_fields {
            self.context.mapping_failure.clone().map_or(Ok(()), Err)?;
            self.new_fields.append(*new_fields);
        }
        // A copy allocates each buffer once, at its final size.
        let parsed = self.scratch.clone();
        self.parsed_bytes += parsed.memory_used();
        Ok(parsed)
    }

    /// Reserves memory for other data that the batch holds until it is logged.
    pub fn hold(&mut self, bytes: usize) -> Result<()> {
        self.reserve(bytes)?;
        self.parsed_bytes += bytes;
        Ok(())
    }

    /// Only a document that is too large by itself gets a permanent error. Any other may be
    /// retried.
    fn reserve(&mut self, bytes: usize) -> Result<()> {
        let needed = (self.parsed_bytes + bytes).next_multiple_of(STEP_BYTES);
        Ok(self.memory.cover(needed).map_err(|shortage| match shortage {
            BudgetError::TooLarge { most, .. } if bytes + STEP_BYTES <= most => {
                BudgetError::Exhausted(bytes)
            }
            shortage => shortage,
        })?)
    }

    /// The parser itself must live until the batch is applied, since it holds the batch's memory.
    pub fn take_new_fields(&mut self) -> Option<Map> {
        Some(std::mem::take(&mut self.new_fields.update)).filter(|update| !update.is_empty())
    }
}
