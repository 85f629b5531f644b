//! The write-ahead log entry for a batch of writes: its encoding, and its replay.
//!
//! An entry records resolved writes, not requests, so replay checks no versions. The log also
//! carries the index's settings and mappings, so that a later mapping cannot make replay fail.

use bytes::Bytes;
use sakuin_cluster::Definition;
use sakuin_cluster::encoded::Encode;
use sakuin_dsl::Schema;
use sakuin_dsl::document::Parser;
use sakuin_engine::log::{Entry, Position};
use sakuin_engine::segment::{StoredDoc, Versioning};
use sakuin_engine::shard::{IdempotencyKey, SavedDefinition, Writer, WriterGuard};
use sakuin_engine::{Error, Result};
use sakuin_plan::IndexedDoc;
use serde::{Deserialize, Serialize, Serializer};

use super::BatchContext;
use super::resolve::Change;
use crate::WriteResult;

/// The first byte of a payload.
const FORMAT: u8 = 1;
const WHAT: &str = "log entry";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct LogEntry<'a> {
    time_ms: u64,
    tombstones_until_ms: u64,
    /// The index's settings and mappings, if they have changed since the previous batch.
    pub definition: Option<SavedDefinition>,
    /// The batch's idempotency key, and its encoded results.
    #[serde(borrow)]
    outcome: Option<(IdempotencyKey, Slice<'a>)>,
    /// In a reshard's target shard: the source shard, and the log index there, that this entry came
    /// from.
    pub origin: Option<(u32, u64)>,
    pub writes: Vec<LoggedWrite<'a>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct LoggedWrite<'a> {
    pub id: &'a str,
    pub routing: Option<&'a str>,
    versioning: Versioning,
    /// The version of the live document that this write replaces, if any.
    pub replaced: Option<Versioning>,
    /// `None` for a delete.
    #[serde(borrow)]
    pub source: Option<Slice<'a>>,
}

/// Bytes that are copied whole, where serde would visit each one.
#[derive(Deserialize)]
pub(super) struct Slice<'a>(&'a [u8]);

impl Serialize for Slice<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

pub(super) fn encode(
    context: &BatchContext,
    guard: &WriterGuard,
    idempotency_key: IdempotencyKey,
    results: &[sakuin_dsl::Result<WriteResult>],
    changes: &[Change],
) -> Result<Bytes> {
    let current = &*context.index.meta.definition;
    let definition = match guard.definition() {
        Some(saved) if saved.version == current.version => None,
        _ => Some(serde_json::to_vec(&current.encode()).map_err(std::io::Error::from)?),
    };
    let writes = changes.iter().map(|change| LoggedWrite {
        id: &change.operation.id,
        routing: change.operation.routing.as_deref(),
        versioning: change.versioning,
        replaced: change.replaced,
        source: change.document.as_ref().map(|(source, _)| Slice(source)),
    });
    let keep_tombstones_ms = context.schema.settings().gc_deletes.as_millis() as u64;
    let results = postcard::to_stdvec(results)?;
    let entry = LogEntry {
        time_ms: context.now_ms,
        tombstones_until_ms: context.now_ms.saturating_add(keep_tombstones_ms),
        definition: definition
            .map(|it| SavedDefinition { version: current.version, bytes: it.into() }),
        outcome: Some((idempotency_key, Slice(&results))),
        origin: None,
        writes: writes.collect(),
    };
    entry.encode()
}

impl<'a> LogEntry<'a> {
    pub fn encode(&self) -> Result<Bytes> {
        // Exactly sized, because the writer keeps the payload until the next seal.
        let mut payload = vec![FORMAT; 1 + postcard::experimental::serialized_size(self)?];
        postcard::to_slice(self, &mut payload[1..])?;
        Ok(payload.into())
    }

    pub fn decode(payload: &'a [u8]) -> Result<Self> {
        match payload.split_first() {
            Some((&FORMAT, body)) => {
                postcard::from_bytes(body).map_err(|e| Error::corrupt(WHAT, e))
            }
            other => Err(Error::Format {
                file: WHAT.into(),
                found: other.map_or(0, |(format, _)| (*format).into()),
                supported: FORMAT.into(),
            }),
        }
    }

    /// Applies the entry to the shard's writer. `parse` gives the indexed form of each document, in
    /// order.
    pub fn apply(
        self,
        guard: WriterGuard,
        position: Position,
        payload: &Bytes,
        mut parse: impl FnMut(&StoredDoc, &mut IndexedDoc) -> Result<()>,
    ) -> Result<()> {
        let mut batch = guard.apply(position, self.time_ms, payload)?;
        if let Some(definition) = self.definition {
            batch.set_definition(definition);
        }
        match self.origin {
            Some((source, index)) => batch.set_catch_up_offset(source, index),
            None => batch.clear_catch_up_offsets(),
        }
        let mut doc = IndexedDoc::default();
        for LoggedWrite { id, routing, versioning, replaced, source } in self.writes {
            let replaces = replaced.is_some() && self.origin.is_none();
            if let Some(replaced) = replaced.filter(|_| !replaces) {
                batch.delete_version(id, replaced);
            }
            let Some(Slice(source)) = source else {
                batch.delete(id, versioning, replaces, self.tombstones_until_ms);
                continue;
            };
            let stored = StoredDoc { id, routing, source };
            parse(&stored, &mut doc)?;
            batch.index(&stored, versioning, &doc, replaces)?;
        }
        if let Some((idempotency_key, Slice(results))) = self.outcome {
            batch.store_outcome(idempotency_key, results, || may_contain_source(results));
        }
        batch.finish();
        Ok(())
    }
}

/// Applies a shard's logged entries to a writer, as their primary did.
pub(crate) struct Replayer {
    parser: Parser,
    compiled: Option<(SavedDefinition, Schema)>,
}

impl Default for Replayer {
    fn default() -> Self {
        Self { parser: Parser::for_replay(), compiled: None }
    }
}

impl Replayer {
    pub(crate) fn apply(&mut self, writer: &Writer, entry: &Entry) -> Result<()> {
        let Entry { position, payload } = entry;
        if payload.is_empty() {
            return writer.advance(*position);
        }
        self.apply_in(writer.begin()?, *position, payload)
    }

    pub(super) fn apply_in(
        &mut self,
        guard: WriterGuard,
        position: Position,
        payload: &Bytes,
    ) -> Result<()> {
        let logged = LogEntry::decode(payload)?;
        if let Some(saved) = logged.definition.as_ref().or(guard.definition())
            && self.compiled.as_ref().is_none_or(|(known, _)| known != saved)
        {
            self.compiled = Some((saved.clone(), compile(saved)?));
        }
        logged.apply(guard, position, payload, |stored, doc| {
            let undefined = || Error::corrupt(WHAT, "it has no definition");
            let (_, schema) = self.compiled.as_ref().ok_or_else(undefined)?;
            doc.clear();
            let parsed = self.parser.parse(schema, stored.id, stored.routing, stored.source, doc);
            parsed.map(drop).map_err(cannot_replay)
        })
    }
}

/// Whether the results may contain document content: an update can return its source, and an error
/// can show a value.
fn may_contain_source(results: &[u8]) -> bool {
    let results = postcard::from_bytes::<Vec<sakuin_dsl::Result<WriteResult>>>(results);
    let is_plain =
        |it: &sakuin_dsl::Result<WriteResult>| it.as_ref().is_ok_and(|it| it.source.is_none());
    !results.is_ok_and(|results| results.iter().all(is_plain))
}

/// For fuzzing.
pub fn is_log_entry(payload: &[u8]) -> bool {
    LogEntry::decode(payload).is_ok()
}

fn compile(saved: &SavedDefinition) -> Result<Schema> {
    let encoded = serde_json::from_slice(&saved.bytes).map_err(|it| Error::corrupt(WHAT, it))?;
    let definition = Definition::decode(encoded);
    Schema::new(&definition.settings, &definition.mappings).map_err(cannot_replay)
}

/// The entry is sound, but this node lacks something that its primary had, such as a dictionary.
fn cannot_replay(error: sakuin_dsl::Error) -> Error {
    std::io::Error::other(format!("cannot replay the log: {error}")).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_logged_value_keeps_its_encoding() {
        let mut golden = sakuin_golden::Golden::default();
        golden.postcard::<LogEntry>(&format!("log entry {FORMAT}"));
        golden.postcard::<Vec<sakuin_dsl::Result<WriteResult>>>(&format!(
            "results of a batch {FORMAT}"
        ));
        golden.json::<sakuin_cluster::encoded::Definition>("logged definition 1");
        golden.check("log-values");
    }
}
