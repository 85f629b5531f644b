//! The replication protocol's messages between the copies of a shard. Any of them may be lost,
//! duplicated or reordered.

use bytes::Bytes;
use sakuin_cluster::{CopyId, CopyRef, ShardState, Term, encoded};
use serde::{Deserialize, Serialize};

use crate::{Entry, LogIndex, LogSummary, Position, Time};

/// Orders a shard's segment lists: a later one never covers fewer writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ListVersion {
    /// The last entry whose writes are in the segments.
    pub covers: Position,
    /// The term of the primary that published it.
    pub term: Term,
    /// A sequence number among that primary's lists.
    pub number: u64,
}

/// A segment list that a primary has published. Only the engine can decode its contents.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublishedList {
    pub version: ListVersion,
    pub contents: Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    #[serde(with = "encoded")]
    pub(crate) from: CopyRef,
    /// The addressee, or `None` for whichever copy of the shard the receiving pod has.
    pub(crate) to: Option<CopyId>,
    pub(crate) term: Term,
    pub(crate) body: Body,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Body {
    /// Forwards a shard state that the state store has confirmed, ahead of the receiver's watch.
    StateUpdate(#[serde(with = "encoded")] Box<ShardState>),

    /// From the primary: the entries that follow `after`, like Raft's AppendEntries. With no
    /// entries it is a probe, which asks for a reply.
    Append {
        after: Position,
        entries: Vec<Entry>,
        committed: LogIndex,
        lease: Option<Time>,
    },
    /// From the primary: serve searches from this list, once your log has reached it.
    Publish(PublishedList),
    /// From the primary, to a copy that needs entries that were trimmed: start a file-based
    /// recovery from this list, like Raft's InstallSnapshot. `end_at_promotion` is where the
    /// primary's log ended when it was promoted.
    RecoverFromFiles {
        list: PublishedList,
        end_at_promotion: LogIndex,
    },
    /// From the primary, to a failed copy: the shard does not need your data, so discard it.
    AllowRebuild,
    /// From the primary's pod: promote yourself now, like Raft's TimeoutNow.
    TakeOver,

    /// To the primary: this is my log, so replicate from where it matches yours.
    Handshake(LogSummary),
    /// To the primary: your log is durable here up to `matched`, and searches use `list`.
    Ack {
        matched: LogIndex,
        list: Option<ListVersion>,
        lease: Option<Time>,
    },
    /// To the primary: this copy has failed.
    CopyFailed,

    /// Between replicas, before a promotion: have you lost the primary too?
    PreVote,
    PreVoteReply {
        primary_is_lost: bool,
    },

    /// From a copy that has just opened: where does your log end?
    LogEndRequest {
        nonce: u64,
    },
    LogEndReply {
        nonce: u64,
        last: Position,
        role: SenderRole,
    },
}

/// The role of the copy that sends a `LogEndReply`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum SenderRole {
    Primary,
    Replica,
    Failed,
}

impl Message {
    /// Roughly how many bytes it takes to send.
    pub fn approximate_bytes(&self) -> usize {
        const OVERHEAD: usize = 128;
        OVERHEAD
            + match &self.body {
                Body::Append { entries, .. } => entries.iter().map(|e| e.payload.len()).sum(),
                Body::Publish(list) | Body::RecoverFromFiles { list, .. } => list.contents.len(),
                _ => 0,
            }
    }
}
