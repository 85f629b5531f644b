//! Reads a shard's stored documents and doc values for the fetch phase and for `top_hits`. It
//! implements `fetch::Shard`, through which `sakuin_dsl` renders hits.

use std::io;
use std::sync::Arc;

use sakuin_dsl::fetch::{self, FetchSpec, HitWriter, TopHitsFetch};
use sakuin_dsl::mapping::ColumnValue;
use sakuin_dsl::{Error, Result, Schema, script};
use sakuin_engine::aggs::SourceAnalyzer;
use sakuin_engine::search::{self, Searcher};
use sakuin_engine::segment::StoredRecord;
use sakuin_limits::memory::{BudgetError, Reservation};
use sakuin_limits::{MemoryPermit, PARSING_FACTOR, Tracker};
use sakuin_plan::aggs::SignificantText;
use sakuin_plan::{DocId, Explanation, Hit, Plan, ScriptValues, SortKey};

use super::engine_error;
use super::mapping::analysis_error;
use crate::SearchService;
use crate::messages::ShardRef;

pub(super) struct HitReader<'a> {
    pub(super) service: &'a SearchService,
    pub(super) shard: &'a ShardRef,
    pub(super) searcher: &'a Searcher<'a>,
}

/// The error of a callback from the engine, which may come from the engine or from rendering.
struct ReadError(Error);

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Self(engine_error(error))
    }
}

impl From<BudgetError> for ReadError {
    fn from(memory_error: BudgetError) -> Self {
        Self(memory_error.into())
    }
}

/// A block of stored documents is only this large if one of them is.
const LARGE_BLOCK_BYTES: usize = 256 << 10;
/// A `top_hits` hit is copied into the shard's answer, the cache, the message and the reply.
const TOP_HIT_COPIES: usize = 4;

/// The memory of the block of stored documents that is being read.
#[derive(Default)]
struct BlockMemory {
    reservation: Reservation,
    permit: Option<MemoryPermit>,
}

impl HitReader<'_> {
    /// Appends the JSON of `hits` to `out` in the order that they lie on disk. After each one,
    /// `written` gets its position in `hits` and where it starts and ends.
    pub(super) fn render(
        &self,
        spec: &FetchSpec,
        hits: &[&Hit],
        out: &mut Vec<u8>,
        written: &mut dyn FnMut(usize, std::ops::Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let schema = self.schema()?;
        let rendered = self.searcher.tracker().scoped(|| {
            let writer = HitWriter::new(spec, &schema, self, hits)?;
            let docs: Vec<_> = hits.iter().map(|hit| hit.doc).collect();
            self.read(&docs, spec, |number, stored| {
                let start = out.len();
                writer.write(hits[number], stored, out)?;
                written(number, start..out.len())
            })
        });
        self.searcher.view().check_intact().map_err(engine_error).and(rendered)
    }

    /// `root` is the document that is or holds the hit.
    pub(super) fn top_hit(&self, spec: &TopHitsFetch, hit: &Hit, root: DocId) -> Result<Vec<u8>> {
        let (schema, tracker, mut json) = (self.schema()?, self.searcher.tracker(), Vec::new());
        self.read(&[root], spec.spec(), |_, stored| {
            json = tracker.scoped(|| spec.render(&schema, self, hit, (root, stored)))?;
            Ok(tracker.take(TOP_HIT_COPIES * json.len())?)
        })?;
        Ok(json)
    }

    /// Calls `each` with a position in `docs` and that document. Parsing a large document first
    /// waits for a memory permit.
    fn read(
        &self,
        docs: &[DocId],
        spec: &FetchSpec,
        mut each: impl FnMut(usize, &fetch::HitDocument) -> Result<()>,
    ) -> Result<()> {
        let mut memory = BlockMemory::default();
        let reserve_block = |bytes: usize| {
            memory = BlockMemory::default();
            if bytes < LARGE_BLOCK_BYTES {
                return Ok(());
            }
            if spec.parses_source() {
                let cancellation = self.searcher.tracker().cancellation();
                memory.permit = Some(MemoryPermit::acquire(bytes * PARSING_FACTOR, cancellation)?);
            }
            // The block, and a copy of the source.
            Ok(memory.reservation.grow(2 * bytes)?)
        };
        let visit = |number: usize, stored: StoredRecord| {
            self.searcher.check().map_err(|error| ReadError(engine_error(error)))?;
            let doc = stored.doc()?;
            let stored =
                fetch::HitDocument { id: doc.id, routing: doc.routing, source: doc.source };
            each(number, &stored).map_err(ReadError)
        };
        self.searcher
            .view()
            .stored_many(docs, reserve_block, visit)
            .map_err(|ReadError(error)| error)
    }

    pub(super) fn schema(&self) -> Result<Arc<Schema>> {
        let (state, uuid) = (self.service.context.state(), &self.shard.key.index);
        let index =
            state.index_by_uuid(uuid).ok_or_else(|| Error::index_not_found(uuid.as_str()))?;
        index.schema().cloned()
    }
}

impl SourceAnalyzer for HitReader<'_> {
    fn analyze(
        &self,
        plan: &SignificantText,
        source: &[u8],
        each: &mut dyn FnMut(&[u8]),
    ) -> search::Result<()> {
        let tracker = self.searcher.tracker();
        let analyzed = self.schema().and_then(|schema| {
            tracker
                .scoped(|| sakuin_dsl::aggs::analyze_source(&schema, plan, source, tracker, each))
        });
        self.searcher.check()?;
        analyzed.map_err(analysis_error)
    }
}

impl fetch::Shard for HitReader<'_> {
    fn tracker(&self) -> &Tracker {
        self.searcher.tracker()
    }

    fn shard_and_node(&self) -> (u32, &str) {
        (self.shard.key.shard.number(), self.service.context.name().as_str())
    }

    fn numbers(&self, field: &str, doc: DocId) -> Result<Vec<u64>> {
        let view = self.searcher.view();
        let (ord, doc) = view.locate(doc).map_err(engine_error)?;
        let column = view.segment(ord).numbers(field).map_err(engine_error)?;
        Ok(column.map_or_else(Vec::new, |column| column.values(doc).collect()))
    }

    fn bytes(&self, field: &str, doc: DocId) -> Result<Vec<Vec<u8>>> {
        let (view, mut values) = (self.searcher.view(), Vec::new());
        let (ord, doc) = view.locate(doc).map_err(engine_error)?;
        if let Some(column) = self.searcher.byte_strings(ord, field).map_err(engine_error)? {
            let ordinals: Vec<_> = column.ordinals().values(doc).collect();
            self.tracker().take(ordinals.len() * 2 * size_of::<Vec<u8>>())?;
            column.terms(&ordinals, |value| values.push(value.to_vec())).map_err(engine_error)?;
        }
        Ok(values)
    }

    fn script_values(&self, script: &Arc<ScriptValues>, doc: DocId) -> Result<Vec<ColumnValue>> {
        let (ord, doc) = self.searcher.view().locate(doc).map_err(engine_error)?;
        let (mut evaluator, mut numbers) = (
            sakuin_engine::search::Evaluator::new(self.searcher, script, ord)
                .map_err(engine_error)?,
            Vec::new(),
        );
        if script.output.is_bytes() {
            return Ok(evaluator
                .strings(doc, 0.0)
                .map_err(engine_error)?
                .into_iter()
                .map(ColumnValue::Bytes)
                .collect());
        }
        evaluator.numbers(doc, 0.0, &mut numbers).map_err(engine_error)?;
        Ok(numbers.into_iter().map(ColumnValue::Number).collect())
    }

    fn script_json(&self, script: &Arc<ScriptValues>, doc: DocId) -> Result<Vec<u8>> {
        self.searcher.run_script(script, doc, script::to_json).map_err(engine_error)
    }

    fn objects(&self, parent: DocId, path: &str) -> Result<Vec<DocId>> {
        self.searcher.view().objects(parent, path).map_err(engine_error)
    }

    fn evaluate(&self, plan: &Plan, sort: &[SortKey], docs: &[DocId]) -> Result<Vec<Hit>> {
        self.searcher.evaluate(plan, sort, docs).map_err(engine_error)
    }

    fn explain(&self, plan: &Plan, doc: DocId) -> Result<Option<Explanation>> {
        self.searcher.explain(plan, doc).map_err(engine_error)
    }
}
