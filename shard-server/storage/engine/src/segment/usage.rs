//! Where a segment's bytes go, by field and structure.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::sections::Kind;

/// The bytes of one field's structures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldUsage {
    /// Terms, postings and positions. A column that shares the terms is not charged for them.
    pub inverted_index: u64,
    /// The index of a column's values.
    pub points: u64,
    pub stored: u64,
    pub column: u64,
    pub norms: u64,
}

impl FieldUsage {
    pub(super) fn of_section(kind: Kind, bytes: u64) -> Self {
        use Kind::*;
        let mut usage = Self::default();
        *match kind {
            Terms | Postings | Positions => &mut usage.inverted_index,
            ValueIndex => &mut usage.points,
            Norms => &mut usage.norms,
            ColumnDocs | ColumnStarts | ColumnNumbers | ColumnOrdinals | ColumnTerms => {
                &mut usage.column
            }
            _ => &mut usage.stored,
        } = bytes;
        usage
    }

    pub fn total(&self) -> u64 {
        self.inverted_index + self.points + self.stored + self.column + self.norms
    }
}

impl AddAssign for FieldUsage {
    fn add_assign(&mut self, other: Self) {
        self.inverted_index += other.inverted_index;
        self.points += other.points;
        self.stored += other.stored;
        self.column += other.column;
        self.norms += other.norms;
    }
}
