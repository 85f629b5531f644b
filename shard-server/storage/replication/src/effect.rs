//! What the machine asks of whoever drives it.

use sakuin_cluster::{CopyRef, PodName, ShardState, Term};

use crate::{Entry, List, LogIndex, Message, Position, Proposal};

#[derive(Debug)]
pub enum Effect {
    Send(PodName, Message),
    /// These must reach the disk in the order in which they were asked for.
    Log(LogOp),
    /// Put the state on disk beside the copy, then call [`crate::Machine::saved`].
    Save(Box<ShardState>),
    /// Apply this to the Store, then call [`crate::Machine::answered`].
    Propose(Box<Proposal>),
    /// Get the list's files, then call [`crate::Machine::fetched`] or `fetch_failed`. With
    /// `durably`, first make it the list that the copy restarts from.
    Fetch {
        list: List,
        from: PodName,
        durably: bool,
    },
    /// This copy is now primary: replay the log from its list on, then publish and take writes.
    Lead(Term),
    /// It no longer is: discard whatever it has not published.
    StepDown,
    /// It has stopped serving, for a reason that the machine found itself.
    Failed(Failure),
    /// Start again as a new copy. A primary holds every write.
    Rebuild,
    /// Delete the copy. The Store has confirmed that it is neither wanted nor in sync.
    Retire,
}

#[derive(Debug)]
pub enum LogOp {
    Append(Entry),
    TruncateAfter(LogIndex),
    /// The entries up to here may be dropped.
    TrimThrough(LogIndex),
    /// Drop every entry, and go on from here.
    Reset(Position),
    /// Fsync, then call [`crate::Machine::synced`]. Of several in a row, the last is enough.
    Sync(Barrier),
    /// Read some entries for a peer, then call [`crate::Machine::was_read`].
    Read(Read),
}

/// Says what an fsync has made durable.
#[derive(Clone, Copy, Debug)]
pub struct Barrier {
    /// Counts truncations, which void the barriers before them.
    pub(crate) epoch: u64,
    pub(crate) through: LogIndex,
}

#[derive(Clone, Debug)]
pub struct Read {
    pub(crate) peer: CopyRef,
    pub(crate) term: Term,
    /// The entries wanted follow this one.
    pub after: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// An fsync passed its deadline.
    DiskStalled,
    /// The primary lacks writes that this copy knows to be committed, and nobody allowed that.
    Diverged,
}
