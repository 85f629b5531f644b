//! The types of a write to one document: the operation, its validation and its result.

use std::sync::Arc;

use bytes::Bytes;
use sakuin_dsl::script::{ScriptSpec, UpdateKind};
use sakuin_dsl::{Error, Result};
use sakuin_engine::segment::Versioning;
use sakuin_plan::MAX_TERM_BYTES;
use sakuin_transport::shared_bytes;
use serde::{Deserialize, Serialize};

const MAX_ID_BYTES: usize = 512;

/// A write as a client asks for it.
#[derive(Debug, Clone)]
pub struct Operation {
    /// An index or an alias.
    pub index: Arc<str>,
    /// `None` asks for a generated id.
    pub id: Option<Arc<str>>,
    pub routing: Option<Arc<str>>,
    pub require_alias: bool,
    pub require_data_stream: bool,
    pub condition: Condition,
    pub action: Action,
}

/// Sources are JSON as the client sent it; only the primary parses them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Action {
    Index(#[serde(with = "shared_bytes")] Bytes),
    Create(#[serde(with = "shared_bytes")] Bytes),
    Update(Box<Update>),
    Delete,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Update {
    pub edit: Edit,
    /// Indexed instead if there is no document.
    pub upsert: Option<Bytes>,
    pub detect_noop: bool,
    pub return_source: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Edit {
    /// Merged into the document.
    Partial(Bytes),
    /// With [`UpdateKind::Upsert`], it also runs on the `upsert`.
    Script(Arc<ScriptSpec>, UpdateKind),
}

/// What must be true of a document for a write to go ahead.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Condition {
    None,
    /// `if_seq_no` and `if_primary_term`: it was last written with this sequence number and term.
    Unchanged {
        seq_no: i64,
        primary_term: i64,
    },
    /// External versioning: the client's version is higher than the document's, and replaces it.
    External {
        version: i64,
        or_equal: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WriteEffect {
    Created,
    Updated,
    Deleted,
    NotFound,
    Noop,
}

/// What the primary did.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WriteResult {
    pub effect: WriteEffect,
    pub versioning: Versioning,
    /// The updated source, if the update asked for it.
    pub source: Option<Bytes>,
}

/// How many copies of a shard there should be, and how many hold a write.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CopyCounts {
    pub total: u32,
    pub successful: u32,
}

/// The answer to one [`Operation`].
#[derive(Debug)]
pub struct WriteOutcome {
    /// The index itself, even if an alias was named.
    pub index: Arc<str>,
    pub id: Option<Arc<str>>,
    pub copies: CopyCounts,
    pub result: Result<WriteResult>,
}

impl Operation {
    /// Fails if the operation could never succeed, whatever the index holds.
    pub fn validate(&self) -> Result<()> {
        self.problem().map_or(Ok(()), |problem| Err(Error::validation(problem)))
    }

    fn problem(&self) -> Option<String> {
        if let Some(id) = self.id.as_ref().filter(|id| id.len() > MAX_ID_BYTES) {
            let (start, bytes) = (&id[..id.floor_char_boundary(2 * MAX_ID_BYTES)], id.len());
            return Some(format!(
                "id [{start}] is too long, must be no longer than {MAX_ID_BYTES} bytes but was: \
                 {bytes}"
            ));
        }
        // A routing value is indexed as a term.
        if self.routing.as_ref().is_some_and(|routing| routing.len() > MAX_TERM_BYTES) {
            return Some(format!("routing must be no longer than {MAX_TERM_BYTES} bytes"));
        }
        let problem = match (&self.action, self.condition) {
            _ if self.index.is_empty() => "index is missing",
            (Action::Update(_) | Action::Delete, _) if self.id.is_none() => "id is missing",
            (_, Condition::None) => return None,
            (Action::Create(_), Condition::External { .. }) => {
                "create operations only support internal versioning. use index instead"
            }
            (Action::Create(_), Condition::Unchanged { .. }) => {
                "create operations do not support compare and set. use index instead"
            }
            _ if self.id.is_none() => "an id must be provided if version type or value are set",
            (Action::Update(_), Condition::External { .. }) => {
                "update requests do not support versioning. Please use `if_seq_no` and \
                 `if_primary_term` instead"
            }
            (Action::Update(update), _) if update.upsert.is_some() => {
                "compare and write operations can not be used with upsert"
            }
            _ => return None,
        };
        Some(problem.to_owned())
    }

    /// As in Elasticsearch, a delete creates a missing index only if it has an external version.
    pub(crate) fn may_create_index(&self) -> bool {
        let records = matches!(self.condition, Condition::External { .. });
        !self.require_alias && (records || !matches!(self.action, Action::Delete))
    }
}

impl Action {
    pub fn source_bytes(&self) -> usize {
        match self {
            Self::Index(source) | Self::Create(source) => source.len(),
            Self::Update(update) => {
                let edit = match &update.edit {
                    Edit::Partial(partial) => partial.len(),
                    Edit::Script(script, _) => script.size_bytes(),
                };
                edit + update.upsert.as_ref().map_or(0, Bytes::len)
            }
            Self::Delete => 0,
        }
    }
}
