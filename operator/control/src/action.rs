//! The writes that a decision asks for.

use std::collections::HashSet;

use jiff::Timestamp;
use sakuin_cluster::AliasMember;
use sakuin_crds::{
    Conditions, Note, SearchAlias, SearchAliasStatus, SearchCluster, SearchClusterStatus,
    SearchIndex, SearchIndexStatus, SearchIndexTemplate, SearchIndexTemplateStatus, ShardMap,
    ShardMapSpec, ShardMapStatus,
};

use crate::world::name;

#[derive(Debug)]
pub struct Plan {
    pub actions: Vec<Action>,
    /// When time alone will next make a survey, a rollover or some ageing due.
    pub due_at: Option<Timestamp>,
}

/// A write, and the events to record once it has succeeded.
#[derive(Debug)]
pub struct Action {
    pub step: Step,
    pub notes: Vec<(Subject, Note)>,
    /// It only tells of the health of an index that has started, and no decision waits for it.
    pub can_wait: bool,
}

/// Each names an object, and is conditional on the version that the decision saw.
#[derive(Debug)]
pub enum Step {
    SetCluster(String, Box<SearchClusterStatus>),
    SetIndex(String, SearchIndexStatus),
    /// Creates an index for the `SearchAlias` named `alias`, once the Store itself confirms that
    /// that has not been deleted.
    CreateIndex {
        index: Box<SearchIndex>,
        alias: String,
    },
    SetReplicas(String, u32),
    DeleteIndex(String),
    CreateAlias(Box<SearchAlias>),
    SetAlias(String, SearchAliasStatus),
    SetMembers(String, Vec<AliasMember>),
    DeleteAlias(String),
    SetTemplate(String, SearchIndexTemplateStatus),
    SetConditions(BackupKind, String, Conditions),
    /// Creates a map, once the Store itself confirms what was seen of any alias of the index's name.
    CreateMap(String, ShardMapSpec),
    SetMap(String, Box<ShardMapStatus>),
    /// Makes a map a tombstone, once the Store itself confirms that the owner named in its purge
    /// order is gone.
    Purge(String),
    DeleteMap(String),
}

#[derive(Clone, Copy, Debug)]
pub enum BackupKind {
    Repository,
    Snapshot,
    Schedule,
}

/// The object that an event is about.
#[derive(Clone, Debug)]
pub enum Subject {
    Cluster(String),
    Index(String),
    Alias(String),
    Template(String),
}

impl From<&SearchCluster> for Subject {
    fn from(cluster: &SearchCluster) -> Self {
        Self::Cluster(name(&cluster.metadata).into())
    }
}

impl From<&SearchIndex> for Subject {
    fn from(index: &SearchIndex) -> Self {
        Self::Index(name(&index.metadata).into())
    }
}

impl From<&SearchAlias> for Subject {
    fn from(alias: &SearchAlias) -> Self {
        Self::Alias(name(&alias.metadata).into())
    }
}

impl From<&SearchIndexTemplate> for Subject {
    fn from(template: &SearchIndexTemplate) -> Self {
        Self::Template(name(&template.metadata).into())
    }
}

impl Plan {
    pub(crate) fn wake_at(&mut self, time: Option<Timestamp>) {
        self.due_at = self.due_at.into_iter().chain(time).min();
    }

    /// A second write to an object would conflict with the first. The next plan has it again.
    pub(crate) fn one_write_each(mut self) -> Self {
        let mut written = HashSet::new();
        self.actions.retain(|action| written.insert(action.step.object()));
        self
    }
}

impl Step {
    /// The kind and name of what it writes.
    fn object(&self) -> (&'static str, String) {
        let (kind, object) = match self {
            Self::SetCluster(it, _) => ("cluster", it.as_str()),
            Self::CreateIndex { index, .. } => ("index", name(&index.metadata)),
            Self::SetIndex(it, _) | Self::SetReplicas(it, _) | Self::DeleteIndex(it) => {
                ("index", it.as_str())
            }
            Self::CreateAlias(alias) => ("alias", name(&alias.metadata)),
            Self::SetAlias(it, _) | Self::SetMembers(it, _) | Self::DeleteAlias(it) => {
                ("alias", it.as_str())
            }
            Self::SetTemplate(it, _) => ("template", it.as_str()),
            Self::SetConditions(BackupKind::Repository, it, _) => ("repository", it.as_str()),
            Self::SetConditions(BackupKind::Snapshot, it, _) => ("snapshot", it.as_str()),
            Self::SetConditions(BackupKind::Schedule, it, _) => ("schedule", it.as_str()),
            Self::CreateMap(it, _)
            | Self::SetMap(it, _)
            | Self::Purge(it)
            | Self::DeleteMap(it) => ("map", it.as_str()),
        };
        (kind, object.into())
    }
}

impl From<Step> for Action {
    fn from(step: Step) -> Self {
        Self { step, notes: Vec::new(), can_wait: false }
    }
}

impl Action {
    pub(crate) fn set_map(map: &ShardMap, change: impl FnOnce(&mut ShardMapStatus)) -> Self {
        let mut status = map.status.clone().unwrap_or_default();
        change(&mut status);
        Step::SetMap(name(&map.metadata).into(), status.into()).into()
    }

    pub(crate) fn noting(mut self, about: impl Into<Subject>, note: Note) -> Self {
        self.notes.push((about.into(), note));
        self
    }
}
