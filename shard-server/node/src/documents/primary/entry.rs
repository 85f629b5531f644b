//! A batch as the log holds it. It records decisions, not requests, so that replay decides
//! nothing, and it brings its own definition, so that a later mapping cannot make replay fail.

use bytes::Bytes;
use sakuin_cluster::Definition;
use sakuin_dsl::Schema;
use sakuin_dsl::document::Parser;
use sakuin_engine::log::{Entry, Position};
use sakuin_engine::segment::{StoredDoc, Versioning};
use sakuin_engine::shard::{SavedDefinition, Ticket, Turn, Writer};
use sakuin_engine::{Error, Result};
use sakuin_plan::IndexedDoc;
use serde::{Deserialize, Serialize, Serializer};

use super::Context;
use super::decide::Change;
use crate::documents::Written;

/// The first byte of a payload.
const FORMAT: u8 = 1;
const WHAT: &str = "log entry";

#[derive(Serialize, Deserialize)]
pub(super) struct LogEntry<'a> {
    time_ms: u64,
    tombstones_until_ms: u64,
    /// Present if it is not the one that the batch before was indexed with.
    definition: Option<SavedDefinition>,
    ticket: Ticket,
    #[serde(borrow)]
    results: Slice<'a>,
    writes: Vec<LoggedWrite<'a>>,
}

#[derive(Serialize, Deserialize)]
struct LoggedWrite<'a> {
    id: &'a str,
    routing: Option<&'a str>,
    versioning: Versioning,
    replaces: bool,
    /// `None` for a delete.
    #[serde(borrow)]
    source: Option<Slice<'a>>,
}

/// Bytes that are copied whole, where serde would visit each one.
#[derive(Deserialize)]
struct Slice<'a>(&'a [u8]);

impl Serialize for Slice<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

pub(super) fn encode(
    context: &Context,
    turn: &Turn,
    ticket: Ticket,
    results: &[sakuin_dsl::Result<Written>],
    changes: &[Change],
) -> Result<Bytes> {
    let current = &*context.index.meta.definition;
    let definition = match turn.definition() {
        Some(saved) if saved.version == current.version => None,
        // JSON, so that a definition can gain fields without a new format of entry.
        _ => Some(serde_json::to_vec(current).map_err(std::io::Error::from)?),
    };
    let writes = changes.iter().map(|change| LoggedWrite {
        id: &change.operation.id,
        routing: change.operation.routing.as_deref(),
        versioning: change.versioning,
        replaces: change.replaces,
        source: change.document.as_ref().map(|(source, _)| Slice(source)),
    });
    let keep_tombstones_ms = context.schema.settings().gc_deletes.as_millis() as u64;
    let entry = LogEntry {
        time_ms: context.now_ms,
        tombstones_until_ms: context.now_ms.saturating_add(keep_tombstones_ms),
        definition: definition
            .map(|it| SavedDefinition { version: current.version, bytes: it.into() }),
        ticket,
        results: Slice(&postcard::to_stdvec(results)?),
        writes: writes.collect(),
    };
    // Exactly sized, because the writer keeps the payload until the next seal.
    let mut payload = vec![FORMAT; 1 + postcard::experimental::serialized_size(&entry)?];
    postcard::to_slice(&entry, &mut payload[1..])?;
    Ok(payload.into())
}

impl<'a> LogEntry<'a> {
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

    /// `parse` gives the indexed form of each document in turn.
    pub fn apply(
        self,
        turn: Turn,
        position: Position,
        payload: &Bytes,
        mut parse: impl FnMut(&StoredDoc, &mut IndexedDoc) -> Result<()>,
    ) -> Result<()> {
        let mut batch = turn.apply(position, self.time_ms, payload)?;
        if let Some(definition) = self.definition {
            batch.define(definition);
        }
        let mut doc = IndexedDoc::default();
        for LoggedWrite { id, routing, versioning, replaces, source } in self.writes {
            let Some(Slice(source)) = source else {
                batch.delete(id, versioning, replaces, self.tombstones_until_ms);
                continue;
            };
            let stored = StoredDoc { id, routing, source };
            parse(&stored, &mut doc)?;
            batch.index(&stored, versioning, &doc, replaces)?;
        }
        batch.remember(self.ticket, self.results.0);
        batch.finish();
        Ok(())
    }
}

/// Applies a shard's logged entries to a writer, as their primary did.
#[derive(Default)]
pub(crate) struct Replayer {
    parser: Parser,
    compiled: Option<(SavedDefinition, Schema)>,
}

impl Replayer {
    pub(crate) fn apply(&mut self, writer: &Writer, entry: &Entry) -> Result<()> {
        let Entry { position, payload } = entry;
        if payload.is_empty() {
            return writer.advance(*position);
        }
        let (logged, turn) = (LogEntry::decode(payload)?, writer.begin()?);
        let saved = logged.definition.as_ref().or(turn.definition());
        let saved = saved.ok_or_else(|| Error::corrupt(WHAT, "it has no definition"))?;
        let (_, schema) = match &mut self.compiled {
            Some(compiled) if compiled.0 == *saved => compiled,
            other => other.insert((saved.clone(), compile(saved)?)),
        };
        logged.apply(turn, *position, payload, |stored, doc| {
            doc.clear();
            let parsed = self.parser.parse(schema, stored.id, stored.routing, stored.source, doc);
            parsed.map(drop).map_err(cannot_replay)
        })
    }
}

fn compile(saved: &SavedDefinition) -> Result<Schema> {
    let definition: Definition =
        serde_json::from_slice(&saved.bytes).map_err(|error| Error::corrupt(WHAT, error))?;
    Schema::new(&definition.settings, &definition.mappings).map_err(cannot_replay)
}

/// The entry is sound, but this node lacks something that its primary had, such as a dictionary.
fn cannot_replay(error: sakuin_dsl::Error) -> Error {
    std::io::Error::other(format!("cannot replay the log: {error}")).into()
}
