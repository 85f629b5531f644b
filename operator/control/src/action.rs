//! The writes that a decision asks for.

use sakuin_crds::{
    Note, SearchCluster, SearchClusterStatus, SearchIndex, SearchIndexStatus, ShardMap,
    ShardMapSpec, ShardMapStatus,
};

use crate::world::name;

/// A write, and the events to record once it has succeeded.
#[derive(Debug)]
pub struct Action {
    pub step: Step,
    pub notes: Vec<(Subject, Note)>,
}

/// Each names an object, and is conditional on the version that the decision saw.
#[derive(Debug)]
pub enum Step {
    SetCluster(String, SearchClusterStatus),
    SetIndex(String, SearchIndexStatus),
    DeleteIndex(String),
    CreateMap(String, ShardMapSpec),
    SetMap(String, ShardMapStatus),
    /// Makes a map a tombstone, once the Store itself confirms that the owner named in its purge
    /// order is gone.
    Purge(String),
    DeleteMap(String),
}

/// The object that an event is about.
#[derive(Clone, Debug)]
pub enum Subject {
    Cluster(String),
    Index(String),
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

impl From<Step> for Action {
    fn from(step: Step) -> Self {
        Self { step, notes: Vec::new() }
    }
}

impl Action {
    pub(crate) fn set_map(map: &ShardMap, change: impl FnOnce(&mut ShardMapStatus)) -> Self {
        let mut status = map.status.clone().unwrap_or_default();
        change(&mut status);
        Step::SetMap(name(&map.metadata).into(), status).into()
    }

    pub(crate) fn noting(mut self, about: impl Into<Subject>, note: Note) -> Self {
        self.notes.push((about.into(), note));
        self
    }
}
