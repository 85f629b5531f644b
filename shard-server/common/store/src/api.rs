//! The operations of a Store, which are the few of Kubernetes' that sakuin needs.

use futures::{future::BoxFuture, stream::BoxStream};
use sakuin_crds::{
    Note, ObjectMeta, Pod, SearchAlias, SearchCluster, SearchIndex, SearchIndexTemplate, ShardMap,
};
use sakuin_crds::{SearchRepository, SearchSnapshot, SearchSnapshotSchedule};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::Result;

/// The objects of one namespace.
pub trait Store: Send + Sync {
    /// Answers with the object as it now is, or with null if there is none to give.
    fn call(&self, request: Request) -> BoxFuture<'_, Result<Value>>;

    /// Starts with [`Event::Listed`], and outlasts outages by listing again.
    fn watch(&self, kind: Kind) -> BoxStream<'static, Event>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    SearchCluster,
    SearchIndex,
    ShardMap,
    Pod,
    SearchAlias,
    SearchIndexTemplate,
    SearchRepository,
    SearchSnapshot,
    SearchSnapshotSchedule,
}

/// Kubernetes writes an object's status apart from the rest of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Part {
    Main,
    Status,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Reads the latest version, past any cache.
    Get {
        kind: Kind,
        name: String,
    },
    /// Answers with the latest `resourceVersion` of every object of a kind, by name.
    Versions {
        kind: Kind,
    },
    /// Drops the object's status.
    Create {
        kind: Kind,
        object: Value,
    },
    /// Succeeds only if the object's `resourceVersion` is still the latest.
    Replace {
        kind: Kind,
        part: Part,
        object: Value,
    },
    Delete {
        kind: Kind,
        name: String,
        version: String,
    },
    /// Leaves an event for `kubectl describe`.
    Record {
        kind: Kind,
        name: String,
        uid: String,
        note: Note,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    /// All the objects that there are.
    Listed(Vec<Value>),
    Applied(Value),
    Deleted(Value),
}

/// A type of object in the Store.
pub trait Object: Clone + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static {
    const KIND: Kind;

    fn metadata(&self) -> &ObjectMeta;

    /// Makes a copy in a cache what its readers are to go by.
    fn prepare(&mut self) {}

    fn object_name(&self) -> &str {
        self.metadata().name.as_deref().unwrap_or_default()
    }
}

macro_rules! objects {
    ($($kind:ident),*) => {$(
        impl Object for $kind {
            const KIND: Kind = Kind::$kind;

            fn metadata(&self) -> &ObjectMeta {
                &self.metadata
            }
        }
    )*};
}

impl Object for SearchCluster {
    const KIND: Kind = Kind::SearchCluster;

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn prepare(&mut self) {
        self.revert_to_accepted();
    }
}

objects!(SearchIndex, ShardMap, Pod, SearchAlias, SearchIndexTemplate);
objects!(SearchRepository, SearchSnapshot, SearchSnapshotSchedule);

pub(crate) fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// Versions of one kind rise with every write, so they order what a watch and a write report.
pub(crate) fn version_of(object: &Value) -> u64 {
    let version = object["metadata"]["resourceVersion"].as_str();
    version.and_then(|version| version.parse().ok()).unwrap_or_default()
}
