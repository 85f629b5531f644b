//! Decides the result of each write in a batch, on the primary. A write fails with a version
//! conflict if its condition (`create`, `if_seq_no` or an external version) does not hold. An
//! update runs its script on the current document, or is merged into it, and with `detect_noop` is
//! then a no-op if it changes nothing. Every other write gets a version and a sequence number. Each
//! sees those before it in the batch.

use bytes::Bytes;
use foldhash::HashMap;
use sakuin_cluster::ShardId;
use sakuin_dsl::script::{UpdateKind, UpdateOperation};
use sakuin_dsl::{Error, Result};
use sakuin_engine::segment::Versioning;
use sakuin_engine::shard::{LatestWrite, WriterGuard};
use sakuin_plan::IndexedDoc;

use super::batch_parser::BatchParser;
use super::scripted_update::ScriptAllowance;
use super::{BatchContext, ShardOperation, partial_update};
use crate::operation::{Action, Condition, Edit, Update, WriteEffect, WriteResult};
use crate::{version_conflict, with_shard};

/// The most bytes of source that one batch's updates may rewrite. Small updates of large documents
/// make a log entry far larger than their request.
const MAX_UPDATED_BYTES: usize = 32 << 20;
/// As large as a request may be, so that updates cannot grow a document without end.
const MAX_SOURCE_BYTES: usize = 100 << 20;

/// What Elasticsearch reports for a scripted upsert that creates nothing.
const NO_DOCUMENT: Versioning = Versioning { version: -1, seq_no: -2, primary_term: 0 };

/// A write that will be logged.
pub(super) struct Change<'a> {
    pub operation: &'a ShardOperation,
    pub versioning: Versioning,
    /// The version of the live document that this write replaces, if any.
    pub replaced: Option<Versioning>,
    /// `None` for a delete.
    pub document: Option<(Bytes, IndexedDoc)>,
}

pub(super) struct Resolver<'a, 'b, 'c> {
    context: &'c BatchContext,
    shard: ShardId,
    guard: &'b WriterGuard<'b>,
    parser: &'b mut BatchParser<'c>,
    changes: Vec<Change<'a>>,
    /// The position in `changes` of each id's last change.
    changed: HashMap<&'a str, usize>,
    updated_bytes: usize,
    scripts: ScriptAllowance,
}

impl<'a, 'b, 'c> Resolver<'a, 'b, 'c> {
    pub fn new(
        context: &'c BatchContext,
        shard: ShardId,
        guard: &'b WriterGuard<'b>,
        parser: &'b mut BatchParser<'c>,
    ) -> Self {
        let (changes, changed) = Default::default();
        Self {
            context,
            shard,
            guard,
            parser,
            changes,
            changed,
            updated_bytes: 0,
            scripts: ScriptAllowance::new(),
        }
    }

    pub fn into_changes(self) -> Vec<Change<'a>> {
        self.changes
    }

    /// The outer error fails the whole batch. The inner one fails only this operation.
    pub fn resolve(
        &mut self,
        operation: &'a ShardOperation,
        parsed: Option<Result<IndexedDoc>>,
    ) -> sakuin_engine::Result<Result<WriteResult>> {
        Ok(match &operation.action {
            Action::Index(source) | Action::Create(source) => {
                let latest = self.latest(operation)?;
                parsed
                    .unwrap_or_else(|| self.parser.parse(operation, source))
                    .and_then(|doc| self.change(operation, latest, Some((source.clone(), doc))))
            }
            Action::Delete => self.change(operation, self.latest(operation)?, None),
            Action::Update(update) => {
                let (latest, current) = match self.live_document(&operation.id)? {
                    Some((versioning, source)) => {
                        (Some(LatestWrite { versioning, deleted: false }), Some(source))
                    }
                    None => (self.latest(operation)?, None),
                };
                self.update(operation, update, latest, current)
            }
        })
    }

    fn latest(&self, operation: &ShardOperation) -> sakuin_engine::Result<Option<LatestWrite>> {
        if operation.id_is_new {
            return Ok(None);
        }
        match self.last_change(&operation.id) {
            Some(Change { versioning, document, .. }) => {
                Ok(Some(LatestWrite { versioning: *versioning, deleted: document.is_none() }))
            }
            None => self.guard.latest(&operation.id, self.context.now_ms),
        }
    }

    fn live_document(&self, id: &str) -> sakuin_engine::Result<Option<(Versioning, Bytes)>> {
        Ok(match self.last_change(id) {
            Some(Change { versioning, document, .. }) => {
                document.as_ref().map(|(source, _)| (*versioning, source.clone()))
            }
            None => self.guard.document(id)?.map(|it| (it.versioning, it.source)),
        })
    }

    fn last_change(&self, id: &str) -> Option<&Change<'a>> {
        self.changed.get(id).map(|at| &self.changes[*at])
    }

    fn update(
        &mut self,
        operation: &'a ShardOperation,
        update: &Update,
        latest: Option<LatestWrite>,
        current: Option<Bytes>,
    ) -> Result<WriteResult> {
        // Refused before any work, since it would be refused after it.
        self.reserve_for_update(0, update)?;
        let missing = |status, kind, what| {
            self.with_shard(Error::new(status, kind, format!("[{}]: {what}", operation.id)))
        };
        let (source, live) = match current.zip(latest) {
            None => (
                update.upsert.clone().ok_or_else(|| {
                    missing(404, "document_missing_exception", "document missing")
                })?,
                None,
            ),
            Some(_) if !self.context.schema.source().enabled => {
                return Err(missing(
                    400,
                    "document_source_missing_exception",
                    "document source missing",
                ));
            }
            Some((current, LatestWrite { versioning, .. })) => {
                next_version(operation, latest).map_err(|error| self.with_shard(error))?;
                (current, Some(versioning))
            }
        };
        let source = match self.edit(operation, update, &source, live)? {
            None => source,
            Some(UpdateOperation::Index(edited)) => edited.into(),
            Some(UpdateOperation::Delete) => return self.change(operation, latest, None),
            Some(UpdateOperation::Noop) => {
                let source = (update.return_source && live.is_some()).then_some(source);
                self.reserve_for_update(source.as_ref().map_or(0, Bytes::len), update)?;
                let versioning = live.unwrap_or(NO_DOCUMENT);
                return Ok(WriteResult { effect: WriteEffect::Noop, versioning, source });
            }
        };
        self.reserve_for_update(source.len(), update)?;
        let doc = self.parser.parse(operation, &source)?;
        let written = self.change(operation, latest, Some((source.clone(), doc)))?;
        // Outcomes are stored for retries, so leave the source out if `_source` is disabled.
        let is_shown = self.context.schema.source().enabled;
        let source = if is_shown { source } else { Bytes::from_static(b"{}") };
        Ok(WriteResult { source: update.return_source.then_some(source), ..written })
    }

    /// `source` is the live document, or else the upsert. `None` indexes it as it is.
    fn edit(
        &mut self,
        operation: &ShardOperation,
        update: &Update,
        source: &[u8],
        live: Option<Versioning>,
    ) -> Result<Option<UpdateOperation>> {
        let (script, kind) = match (&update.edit, live) {
            (Edit::Partial(partial), Some(_)) => {
                let merged = partial_update::merge(source, partial)?.map(UpdateOperation::Index);
                return Ok(merged.or(update.detect_noop.then_some(UpdateOperation::Noop)));
            }
            (Edit::Script(script, UpdateKind::Upsert), Some(_)) => (script, UpdateKind::Update),
            (Edit::Script(script, kind @ UpdateKind::Upsert), None)
            | (Edit::Script(script, kind), Some(_)) => (script, *kind),
            (_, None) => return Ok(None),
        };
        let document = (source, live.map(|it| it.version));
        self.scripts.run(self.context, operation, (script, kind), document).map(Some)
    }

    fn reserve_for_update(&mut self, bytes: usize, update: &Update) -> Result<()> {
        if bytes > MAX_SOURCE_BYTES {
            let reason = format!("the updated document would exceed {MAX_SOURCE_BYTES} bytes");
            return Err(Error::illegal_argument(reason));
        }
        if self.updated_bytes > MAX_UPDATED_BYTES {
            return Err(Error::rejected(format!(
                "rejected execution of an update: those before it in the request rewrite more \
                 than {MAX_UPDATED_BYTES} bytes on its shard"
            )));
        }
        // The source is copied into the log entry, and a returned one also into the stored outcome.
        self.parser.hold(bytes * if update.return_source { 4 } else { 2 })?;
        self.updated_bytes += bytes;
        Ok(())
    }

    fn change(
        &mut self,
        operation: &'a ShardOperation,
        latest: Option<LatestWrite>,
        document: Option<(Bytes, IndexedDoc)>,
    ) -> Result<WriteResult> {
        let versioning = Versioning {
            version: next_version(operation, latest).map_err(|error| self.with_shard(error))?,
            seq_no: self.guard.next_seq_no() + self.changes.len() as i64,
            primary_term: self.guard.term() as i64,
        };
        let replaced = latest.filter(|latest| !latest.deleted).map(|latest| latest.versioning);
        let effect = match (&document, replaced.is_some()) {
            (Some(_), true) => WriteEffect::Updated,
            (Some(_), false) => WriteEffect::Created,
            (None, true) => WriteEffect::Deleted,
            (None, false) => WriteEffect::NotFound,
        };
        if !operation.id_is_new {
            self.changed.insert(&operation.id, self.changes.len());
        }
        self.changes.push(Change { operation, versioning, replaced, document });
        Ok(WriteResult { effect, versioning, source: None })
    }

    fn with_shard(&self, error: Error) -> Error {
        with_shard(&self.context.index, self.shard, error)
    }
}

/// The version that the operation would give its document, if its condition holds.
fn next_version(operation: &ShardOperation, latest: Option<LatestWrite>) -> Result<i64> {
    let conflict = |why: std::fmt::Arguments| Err(version_conflict(&operation.id, why));
    let current = latest.map(|latest| latest.versioning.version);
    let live = latest.filter(|latest| !latest.deleted).map(|latest| latest.versioning);
    match (operation.condition, live) {
        (_, Some(Versioning { version, .. })) if matches!(operation.action, Action::Create(_)) => {
            conflict(format_args!("document already exists (current version [{version}])"))
        }
        (Condition::Unchanged { seq_no, primary_term }, None) => conflict(format_args!(
            "required seqNo [{seq_no}], primary term [{primary_term}]. but no document was found"
        )),
        (Condition::Unchanged { seq_no, primary_term }, Some(live))
            if (seq_no, primary_term) != (live.seq_no, live.primary_term) =>
        {
            conflict(format_args!(
                "required seqNo [{seq_no}], primary term [{primary_term}]. current document has \
                 seqNo [{}] and primary term [{}]",
                live.seq_no, live.primary_term
            ))
        }
        (Condition::External { version, or_equal }, _) => match current {
            Some(current) if current > version || (current == version && !or_equal) => {
                let relation = if or_equal { "higher than" } else { "higher or equal to" };
                conflict(format_args!(
                    "current version [{current}] is {relation} the one provided [{version}]"
                ))
            }
            _ => Ok(version),
        },
        _ => match current.unwrap_or(0).checked_add(1) {
            Some(version) => Ok(version),
            None => conflict(format_args!("the current version is the highest possible")),
        },
    }
}
