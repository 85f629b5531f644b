//! Runs the script of an update, an update by query or a reindex on one document: gives it `ctx`,
//! and reads back what it changed.

use sakuin_script::{Heap, Map, NoInputs, Runner, Script, Value};
use serde::{Deserialize, Serialize};

use super::source::Spellings;
use super::{MAX_STEPS, runtime_error};
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum UpdateKind {
    Update,
    /// `scripted_upsert`, on a document that does not exist.
    Upsert,
    ByQuery,
    /// The only kind that may change the document's index, id, routing and version.
    Reindex,
}

/// A document before or after its script.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ScriptedDocument<Source> {
    pub index: String,
    pub id: Option<String>,
    pub routing: Option<String>,
    pub version: Option<i64>,
    pub source: Source,
}

/// `ctx.op`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum UpdateOperation {
    Index(Vec<u8>),
    Delete,
    Noop,
}

pub struct ScriptedWrite<'a> {
    pub script: &'a Script,
    pub kind: UpdateKind,
    pub now_ms: i64,
    /// The steps that the script may take. Those that it took are subtracted, even if it fails.
    pub steps: &'a mut u64,
}

impl ScriptedWrite<'_> {
    pub fn run(
        &mut self,
        before: &ScriptedDocument<&[u8]>,
    ) -> Result<ScriptedDocument<UpdateOperation>> {
        let fail = |error| runtime_error(&self.script.source, &error);
        let mut runner = Runner::new(self.script, Default::default()).map_err(fail)?;
        let mut spellings = Spellings::default();
        let ctx = self.context(before, &mut spellings, runner.heap()).map_err(fail)?;
        runner.set("ctx", Value::Map(ctx.clone()));
        runner.limit_steps(*self.steps);
        let outcome = runner.run(&mut NoInputs(self.now_ms)).map_err(fail);
        runner.heap().allow_steps(MAX_STEPS.min(*self.steps));
        let after = outcome.and_then(|_| self.read_back(before, &ctx, &spellings, runner.heap()));
        *self.steps = self.steps.saturating_sub(runner.heap().steps());
        after
    }

    fn context(
        &self,
        document: &ScriptedDocument<&[u8]>,
        spellings: &mut Spellings,
        heap: &Heap,
    ) -> sakuin_script::Result<std::rc::Rc<Map>> {
        let ctx = heap.map()?;
        let text = |text: Option<&str>| text.map_or(Ok(Value::Null), |it| heap.text(it));
        let op = if self.kind == UpdateKind::Upsert { "create" } else { "index" };
        let entries = [
            ("op", heap.text(op)?),
            ("_index", heap.text(&document.index)?),
            ("_id", text(document.id.as_deref())?),
            ("_routing", text(document.routing.as_deref())?),
            ("_version", document.version.map_or(Value::Null, Value::Long)),
            ("_now", Value::Long(self.now_ms)),
            ("_source", spellings.parse(document.source, heap)?),
        ];
        ctx.reserve(entries.len());
        for (key, value) in entries {
            ctx.set(key, value, heap)?;
        }
        Ok(ctx)
    }

    fn read_back(
        &self,
        before: &ScriptedDocument<&[u8]>,
        ctx: &Map,
        spellings: &Spellings,
        heap: &Heap,
    ) -> Result<ScriptedDocument<UpdateOperation>> {
        let fail = |error| runtime_error(&self.script.source, &error);
        let get = |key| ctx.field(key).filter(|value| !value.is_null());
        let text = |key| get(key).map(|value| value.to_text(heap).map_err(fail)).transpose();
        let known = ["op", "_index", "_id", "_routing", "_version", "_now", "_source", "_type"];
        for (key, _) in ctx.pairs() {
            if !matches!(&key, Value::Text(key) if known.contains(&&**key)) {
                let key = key.to_text(heap).map_err(fail)?;
                return Err(Error::illegal_argument(format!(
                    "Invalid fields added to context [{key}]"
                )));
            }
        }
        let operation = match (text("op")?.as_deref(), self.kind) {
            (Some("create"), UpdateKind::Upsert)
            | (Some("index"), UpdateKind::Update | UpdateKind::ByQuery | UpdateKind::Reindex) => {
                match get("_source") {
                    Some(source @ Value::Map(_)) if !source.is_collection() => {
                        let json =
                            spellings.to_json(&source, before.source.len().min(4096) + 16, heap);
                        UpdateOperation::Index(json.map_err(fail)?)
                    }
                    _ => return Err(Error::illegal_argument("[ctx._source] must be a map")),
                }
            }
            (Some("delete"), kind) if kind != UpdateKind::Upsert => UpdateOperation::Delete,
            (Some("noop"), _) | (_, UpdateKind::Update | UpdateKind::Upsert) => {
                UpdateOperation::Noop
            }
            (op, _) => {
                return Err(Error::illegal_argument(format!(
                    "Operation type [{}] not allowed, only [noop, index, delete] are allowed",
                    op.unwrap_or("null")
                )));
            }
        };
        let version =
            get("_version").map(|it| it.as_long().ok_or_else(|| fail(it.cannot_be("long"))));
        let after = ScriptedDocument {
            index: text("_index")?.unwrap_or_default(),
            id: text("_id")?,
            routing: text("_routing")?,
            version: version.transpose()?,
            source: operation,
        };
        let changes = [
            ("_index", after.index != before.index),
            ("_id", after.id != before.id),
            ("_routing", after.routing != before.routing),
            ("_version", after.version != before.version),
        ];
        match changes.iter().find(|(_, is_changed)| *is_changed && self.kind != UpdateKind::Reindex)
        {
            Some((key, _)) => {
                Err(Error::illegal_argument(format!("Modifying [{key}] not allowed")))
            }
            None => Ok(after),
        }
    }
}
