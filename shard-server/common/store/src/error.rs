//! The errors of the state store, which say whether a failed write may have been applied.

use serde::{Deserialize, Serialize};

use crate::Kind;

pub type Result<T> = std::result::Result<T, StoreError>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum StoreError {
    #[error("no such object")]
    NotFound,
    #[error("the object already exists")]
    AlreadyExists,
    /// Nothing was written, because another writer came first.
    #[error("the object was changed by another writer")]
    Conflict,
    /// The object is not acceptable, and never will be.
    #[error("{0}")]
    Invalid(String),
    /// REST may not change what a manifest declares.
    #[error("{what} is declared by {kind:?} [{object}]; change that object instead")]
    Declared { kind: Kind, object: String, what: String },
    /// There was no reply. A write may have been applied, or may yet be.
    #[error("the cluster's state store is unavailable: {0}")]
    Unavailable(String),
    /// Nothing was written, because the API server has too many requests.
    #[error("the cluster's state store is overloaded")]
    Throttled,
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Invalid(error.to_string())
    }
}
