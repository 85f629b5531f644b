//! Places in a shard's log, and the outline of a log that is enough to compare it with another.

use bytes::Bytes;
use sakuin_cluster::Term;
use serde::{Deserialize, Serialize};

/// Counts a log's entries from one.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct LogIndex(pub u64);

impl LogIndex {
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    #[must_use]
    pub fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }
}

/// Names one entry: two logs that hold the same position are the same up to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub index: LogIndex,
    pub term: Term,
}

impl Position {
    /// Compares the ends of two logs, as Raft does: the later has whatever the other has committed.
    pub(crate) fn is_later_than(self, other: Self) -> bool {
        (self.term, self.index) > (other.term, other.index)
    }
}

/// A batch of writes. An empty one opens each term.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub position: Position,
    pub payload: Bytes,
}

/// The term of each entry of a log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogShape {
    /// The last entry that has been trimmed away.
    base: Position,
    /// The last entry of each term after it.
    ends: Vec<Position>,
}

impl LogShape {
    /// An empty log that goes on from `base`.
    pub fn after(base: Position) -> Self {
        Self { base, ends: Vec::new() }
    }

    pub fn base(&self) -> Position {
        self.base
    }

    pub fn last(&self) -> Position {
        self.ends.last().copied().unwrap_or(self.base)
    }

    /// Adds entries of one term, up to `end`.
    pub fn extend_to(&mut self, end: Position) {
        match self.ends.last_mut() {
            Some(last) if last.term == end.term => *last = end,
            _ => self.ends.push(end),
        }
    }

    /// The position at `index`, from the base to the last entry.
    pub fn at(&self, index: LogIndex) -> Option<Position> {
        if index <= self.base.index {
            return (index == self.base.index).then_some(self.base);
        }
        let end = self.ends.iter().find(|end| end.index >= index)?;
        Some(Position { index, term: end.term })
    }

    pub fn holds(&self, position: Position) -> bool {
        self.at(position.index) == Some(position)
    }

    pub(crate) fn truncate_after(&mut self, index: LogIndex) {
        let Some(last) = self.at(index) else { return };
        self.ends.retain(|end| end.index < index);
        if last != self.base {
            self.ends.push(last);
        }
    }

    pub(crate) fn trim_through(&mut self, index: LogIndex) {
        let Some(base) = self.at(index) else { return };
        self.base = base;
        self.ends.retain(|end| end.index > index);
    }

    /// The last position that both logs hold.
    pub(crate) fn common(&self, other: &Self) -> Option<Position> {
        // Agreement can only end where one of the logs changes term or stops.
        let corners = [self, other].into_iter().flat_map(|log| log.ends.iter().chain([&log.base]));
        corners.copied().filter(|&corner| self.holds(corner) && other.holds(corner)).max()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn position(index: u64, term: u64) -> Position {
        Position { index: LogIndex(index), term: Term(term) }
    }

    fn shape(terms: &[u64]) -> LogShape {
        let mut log = LogShape::default();
        (1..).zip(terms).for_each(|(index, &term)| log.extend_to(position(index, term)));
        log
    }

    #[test]
    fn logs_agree_up_to_the_last_entry_whose_term_matches() {
        let log = shape(&[1, 1, 1, 3, 3]);
        assert_eq!(log.common(&shape(&[1, 1, 2, 2, 2, 2])), Some(position(2, 1)));
        assert_eq!(log.common(&shape(&[1, 1, 1, 3])), Some(position(4, 3)));
        assert_eq!(log.common(&shape(&[2])), Some(position(0, 0)));
    }

    #[test]
    fn a_log_that_ends_before_the_base_of_another_has_nothing_in_common_with_it() {
        let mut log = shape(&[1, 1, 1, 3, 3]);
        log.trim_through(LogIndex(3));
        assert_eq!(log.common(&shape(&[1, 1])), None);
        assert_eq!(log.common(&shape(&[1, 1, 1, 1])), Some(position(3, 1)));
    }

    #[test]
    fn truncating_keeps_the_terms_of_what_is_left() {
        let mut log = shape(&[1, 1, 2, 2, 3]);
        log.truncate_after(LogIndex(3));
        assert_eq!(log, shape(&[1, 1, 2]));
        log.truncate_after(LogIndex(0));
        assert_eq!(log, shape(&[]));
    }
}
