//! The replicated log's types: indexes, positions, entries, and a summary of a log's terms that is
//! enough to find where two logs diverge.

use bytes::Bytes;
use sakuin_cluster::Term;
use serde::{Deserialize, Serialize};

/// The number of an entry in the log, starting from one.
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

/// Identifies an entry. Two logs that contain the same position are identical up to it, as in
/// Raft's log matching property.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub index: LogIndex,
    pub term: Term,
}

impl Position {
    /// Raft's "more up to date" comparison of two logs' last positions. The winner has every entry
    /// that the other has committed.
    pub(crate) fn is_more_up_to_date_than(self, other: Self) -> bool {
        (self.term, self.index) > (other.term, other.index)
    }
}

/// A batch of writes. Each term starts with an empty entry, like Raft's no-op.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub position: Position,
    pub payload: Bytes,
}

/// The term of each entry of a log, run-length encoded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogSummary {
    /// The last entry that has been trimmed away.
    base: Position,
    /// The last entry of each term after it.
    ends: Vec<Position>,
}

impl LogSummary {
    /// An empty log that continues after `base`.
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

    /// The position at `index`, if that lies between the base and the last entry.
    pub fn at(&self, index: LogIndex) -> Option<Position> {
        if index <= self.base.index {
            return (index == self.base.index).then_some(self.base);
        }
        let end = self.ends.iter().find(|end| end.index >= index)?;
        Some(Position { index, term: end.term })
    }

    pub fn contains(&self, position: Position) -> bool {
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

    /// The last position that both logs contain.
    pub(crate) fn last_common(&self, other: &Self) -> Option<Position> {
        // Agreement can only end where one of the logs changes term or stops.
        let boundaries =
            [self, other].into_iter().flat_map(|log| log.ends.iter().chain([&log.base]));
        boundaries.copied().filter(|&end| self.contains(end) && other.contains(end)).max()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn position(index: u64, term: u64) -> Position {
        Position { index: LogIndex(index), term: Term(term) }
    }

    fn summary(terms: &[u64]) -> LogSummary {
        let mut log = LogSummary::default();
        (1..).zip(terms).for_each(|(index, &term)| log.extend_to(position(index, term)));
        log
    }

    #[test]
    fn logs_agree_up_to_the_last_entry_whose_term_matches() {
        let log = summary(&[1, 1, 1, 3, 3]);
        assert_eq!(log.last_common(&summary(&[1, 1, 2, 2, 2, 2])), Some(position(2, 1)));
        assert_eq!(log.last_common(&summary(&[1, 1, 1, 3])), Some(position(4, 3)));
        assert_eq!(log.last_common(&summary(&[2])), Some(position(0, 0)));
    }

    #[test]
    fn a_log_that_ends_before_the_base_of_another_has_nothing_in_common_with_it() {
        let mut log = summary(&[1, 1, 1, 3, 3]);
        log.trim_through(LogIndex(3));
        assert_eq!(log.last_common(&summary(&[1, 1])), None);
        assert_eq!(log.last_common(&summary(&[1, 1, 1, 1])), Some(position(3, 1)));
    }

    #[test]
    fn truncating_keeps_the_terms_of_what_is_left() {
        let mut log = summary(&[1, 1, 2, 2, 3]);
        log.truncate_after(LogIndex(3));
        assert_eq!(log, summary(&[1, 1, 2]));
        log.truncate_after(LogIndex(0));
        assert_eq!(log, summary(&[]));
    }
}
