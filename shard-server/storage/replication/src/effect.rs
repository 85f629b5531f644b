//! Effects: the I/O that the replication state machine asks its caller to perform.

use sakuin_cluster::{CopyRef, PodName, ShardState, Term};

use crate::{Entry, LogIndex, Message, Position, Proposal, PublishedList};

#[derive(Debug)]
pub enum Effect {
    Send(PodName, Message),
    /// These must reach the disk in the order in which they were asked for.
    Log(LogOp),
    /// Persist the shard state in the copy's directory, then call
    /// [`crate::StateMachine::state_persisted`].
    PersistState(Box<ShardState>),
    /// Apply this to the state store, then call [`crate::StateMachine::proposal_finished`].
    Propose(Box<Proposal>),
    /// Download the list's files, then call [`crate::StateMachine::segments_fetched`] or
    /// `fetch_failed`. With `durably`, flush the list first, so that the copy restarts from it.
    FetchSegments {
        list: PublishedList,
        from: PodName,
        durably: bool,
    },
    /// This copy is now primary: replay the log after its segment list, then publish and take
    /// writes.
    BecomePrimary(Term),
    /// This copy is no longer primary: discard whatever it has not published.
    StepDown,
    /// This copy has stopped serving, for a reason that the state machine detected itself.
    Failed(Failure),
    /// Start again as a new copy, and recover from the primary, which holds every write.
    Rebuild,
    /// Delete the copy. The state store has confirmed that it is neither assigned nor in sync.
    Delete,
}

#[derive(Debug)]
pub enum LogOp {
    Append(Entry),
    TruncateAfter(LogIndex),
    /// The entries up to here may be dropped.
    TrimThrough(LogIndex),
    /// Drop every entry, and continue after this position.
    Reset(Position),
    /// Fsync, then call [`crate::StateMachine::synced`]. Of several in a row, the last is enough.
    Sync(SyncBarrier),
    /// Read some entries for a peer, then call [`crate::StateMachine::entries_read`].
    Read(ReadRequest),
}

/// Identifies the entries that an fsync makes durable.
#[derive(Clone, Copy, Debug)]
pub struct SyncBarrier {
    /// Counts truncations. A truncation invalidates the barriers issued before it.
    pub(crate) epoch: u64,
    pub(crate) through: LogIndex,
}

/// A request to read log entries for a replica that is catching up.
#[derive(Clone, Debug)]
pub struct ReadRequest {
    pub(crate) peer: CopyRef,
    pub(crate) term: Term,
    /// Read the entries that follow this one.
    pub after: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// An fsync passed its deadline.
    DiskStalled,
    /// The primary lacks writes that this copy knows to be committed, and no stale promotion
    /// explains that.
    Diverged,
}
