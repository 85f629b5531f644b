//! What the copies of a shard say to each other. Any of it may be lost, repeated or reordered.

use bytes::Bytes;
use sakuin_cluster::{CopyId, CopyRef, ShardState, Term, encoded};
use serde::{Deserialize, Serialize};

use crate::{Entry, LogIndex, LogShape, Position, Time};

/// Orders a shard's segment lists: a later one never covers fewer writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ListMark {
    /// The last entry whose writes are in the segments.
    pub covers: Position,
    /// The term of the primary that published it.
    pub term: Term,
    /// Counts that primary's lists.
    pub number: u64,
}

/// A segment list, which only the engine can read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct List {
    pub mark: ListMark,
    pub manifest: Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    #[serde(with = "encoded")]
    pub(crate) from: CopyRef,
    /// The copy that it is meant for, if it matters which one the pod has by now.
    pub(crate) to: Option<CopyId>,
    pub(crate) term: Term,
    pub(crate) body: Body,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Body {
    /// Passes on a state that the Store has confirmed, ahead of the watch.
    Decided(#[serde(with = "encoded")] Box<ShardState>),

    /// From the primary: the entries that follow `after`. With none, it asks for an answer.
    Append {
        after: Position,
        entries: Vec<Entry>,
        committed: LogIndex,
        lease: Option<Time>,
    },
    /// From the primary: search this list, once the log has reached it.
    Publish(List),
    /// From the primary, to a copy that its log no longer reaches back to: start from this list.
    /// `inherited` is how long its log was when it became primary.
    Restore {
        list: List,
        inherited: LogIndex,
    },
    /// From the primary, to a copy that has failed: the shard does not need what you hold.
    Dismiss,
    /// From the primary's pod: promote yourself.
    TakeOver,

    /// To the primary: this is the log to go on from.
    Hello(LogShape),
    /// To the primary: its log is on disk here up to `matched`, and `list` is being searched.
    Ack {
        matched: LogIndex,
        list: Option<ListMark>,
        lease: Option<Time>,
    },
    /// To the primary: this copy has failed.
    Leave,

    /// Between replicas: have you lost the primary too?
    Canvass,
    Opinion {
        primary_is_lost: bool,
    },

    /// From a copy that has just opened: where does your log end?
    AskLogEnd {
        nonce: u64,
    },
    LogEnd {
        nonce: u64,
        last: Position,
        owner: LogOwner,
    },
}

/// The role of a copy that says where its log ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum LogOwner {
    Primary,
    Replica,
    Failed,
}

impl Message {
    /// Roughly how many bytes it takes to send.
    pub fn weight(&self) -> usize {
        const OVERHEAD: usize = 128;
        OVERHEAD
            + match &self.body {
                Body::Append { entries, .. } => entries.iter().map(|e| e.payload.len()).sum(),
                Body::Publish(list) | Body::Restore { list, .. } => list.manifest.len(),
                _ => 0,
            }
    }
}
