//! Sort keys, and the values by which hits compare across shards and indices.

use std::cmp::Ordering;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::geo::Point;
use crate::{NumberFormat, Plan, ScriptValues};

pub const MAX_SORT_KEYS: usize = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SortKey {
    pub source: SortSource,
    pub descending: bool,
    /// Used for a document with no value. Numbers need a number of their own kind, such as
    /// `i64::MAX` or infinity. Byte strings may also take `Lowest` or `Highest`.
    pub missing: SortValue,
    pub mode: SortMode,
    pub nested: Option<Box<NestedSort>>,
    /// Gives the values, in place of the column of the source's field.
    pub script: Option<Arc<ScriptValues>>,
}

impl SortKey {
    pub fn new(source: SortSource, descending: bool) -> Self {
        let mode = if descending { SortMode::Max } else { SortMode::Min };
        Self { source, descending, missing: SortValue::Highest, mode, nested: None, script: None }
    }

    pub fn uses_score(&self) -> bool {
        self.source == SortSource::Score
            || self.script.as_deref().is_some_and(ScriptValues::uses_score)
    }

    /// Orders two hits' values as a sort by `keys` would.
    pub fn compare(keys: &[Self], left: &[SortValue], right: &[SortValue]) -> Ordering {
        let pairs = keys.iter().zip(left.iter().zip(right));
        pairs
            .map(
                |(key, (left, right))| {
                    if key.descending { right.cmp(left) } else { left.cmp(right) }
                },
            )
            .find(|order| order.is_ne())
            .unwrap_or(Ordering::Equal)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SortSource {
    /// Gives a `Float`.
    Score,
    /// Gives an `Integer`: `base` plus the document's number in the view.
    Doc {
        base: i64,
    },
    Number {
        field: String,
        format: NumberFormat,
        cast: Cast,
    },
    Bytes {
        field: String,
    },
    /// Gives a `Float`: the distance from the origins, in units of `unit_meters`.
    Distance {
        field: String,
        origins: Vec<Point>,
        unit_meters: f64,
    },
    /// Every document gives `missing`.
    Constant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cast {
    /// An `Integer` from signed and unsigned columns, a `Float` from the others.
    None,
    /// An `Integer`: the value times `multiply`, divided by `divide`, saturating at 64 bits.
    Integer {
        multiply: i64,
        divide: i64,
    },
    Float,
}

/// Picks one of a document's values. Byte strings have only `Min` and `Max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SortMode {
    Min,
    Max,
    Sum,
    Average,
    Median,
}

/// Takes a document's values from its nested objects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NestedSort {
    /// Outermost first. An object counts if it and its ancestors pass their filters.
    pub levels: Vec<(String, Option<Plan>)>,
    pub max_children: Option<u32>,
}

pub type SortValues = SmallVec<[SortValue; 2]>;

/// Integers and floats compare exactly with each other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum SortValue {
    Lowest,
    Integer(i128),
    Float(f64),
    Bytes(Vec<u8>),
    Highest,
}

impl SortValue {
    fn rank(&self) -> u8 {
        match self {
            Self::Lowest => 0,
            Self::Integer(_) | Self::Float(_) => 1,
            Self::Bytes(_) => 2,
            Self::Highest => 3,
        }
    }
}

impl Ord for SortValue {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Integer(left), Self::Integer(right)) => left.cmp(right),
            (Self::Float(left), Self::Float(right)) => left.total_cmp(right),
            (Self::Integer(left), Self::Float(right)) => compare_mixed(*left, *right),
            (Self::Float(left), Self::Integer(right)) => compare_mixed(*right, *left).reverse(),
            (Self::Bytes(left), Self::Bytes(right)) => left.cmp(right),
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

/// The rounded comparison is right unless it finds them equal, and then the float is whole.
fn compare_mixed(integer: i128, float: f64) -> Ordering {
    (integer as f64).total_cmp(&float).then_with(|| integer.cmp(&(float as i128)))
}

impl PartialOrd for SortValue {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for SortValue {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for SortValue {}

/// One field of an index's sort, which segments store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IndexSortKey {
    pub field: String,
    pub descending: bool,
    /// Whether a document sorts by its greatest value, and not by its least.
    pub by_max: bool,
    pub missing_first: bool,
}

#[cfg(test)]
mod tests {
    use super::SortValue::*;

    #[test]
    fn integers_and_floats_compare_exactly() {
        let big = 1i128 << 53;
        let ascending = [
            Lowest,
            Float(f64::NEG_INFINITY),
            Integer(5),
            Float(5.5),
            Float(big as f64),
            Integer(big + 1),
            Float(f64::INFINITY),
            Highest,
        ];
        assert!(ascending.is_sorted_by(|left, right| left < right));
        assert_eq!(Integer(big), Float(big as f64));
    }
}
