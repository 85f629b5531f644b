//! Query plans: the primitive queries (term, phrase, range, boolean and so on) that the query DSL
//! is compiled to.

use std::ops::{Bound, RangeBounds};

use serde::{Deserialize, Serialize};

use crate::geo::{Area, Point};
use crate::{
    Automaton, CombinedFields, Covering, Distance, FunctionScore, Intervals, MoreLikeThis,
    RankFeature,
};

/// A field that a segment lacks matches nothing there. At the top level only whole documents
/// match, never nested objects. The engine flattens plans itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Plan {
    MatchNone,
    /// Scores 1.
    MatchAll,

    /// Scores by BM25.
    Term {
        field: String,
        term: Vec<u8>,
    },
    /// Scores as one term would: frequencies add up, and the commonest term gives the idf.
    Synonyms {
        field: String,
        terms: Vec<Vec<u8>>,
    },
    /// Lucene's `BlendedTermQuery`: the best score of several terms, with their document
    /// frequencies equalized.
    Blended {
        terms: Vec<BlendedTerm>,
        tie_breaker: f32,
    },
    Phrase(Phrase),
    /// Variants of one phrase in one field, as multi-word synonyms produce. They score as one
    /// phrase.
    AnyPhrase(Vec<Phrase>),
    Fuzzy(Fuzzy),
    /// The first `limit` indexed terms that match, whose scores add up.
    Expansion {
        field: String,
        matcher: TermMatcher,
        limit: u32,
        scoring: TermScoring,
    },

    /// Any indexed term matches. Scores 1.
    Terms {
        field: String,
        matcher: TermMatcher,
    },
    /// Any value in a column of byte strings matches. Scores 1.
    ByteValues {
        field: String,
        matcher: TermMatcher,
    },
    /// Any value in a column of numbers lies in `min..=max`. Scores 1.
    NumberRange {
        field: String,
        min: u64,
        max: u64,
    },
    /// Any value in a column of numbers is one of these. Scores 1.
    NumberSet {
        field: String,
        values: Vec<u64>,
    },
    /// A column of either kind has a value. Scores 1.
    FieldExists {
        field: String,
    },
    /// Scores 1.
    Interval(Interval),
    /// Any point in a column lies in the area. Scores 1.
    GeoWithin {
        field: String,
        area: Area,
    },
    /// One of `count` parts, by a hash of `_id`, so the same in every view. Scores 1.
    Slice {
        id: u32,
        count: u32,
    },

    Bool(Bool),
    DisMax {
        plans: Vec<Plan>,
        tie_breaker: f32,
    },
    /// Scores 1.
    ConstantScore(Box<Plan>),
    Boost {
        plan: Box<Plan>,
        boost: f32,
    },
    /// Matches `positive`; the score is multiplied by `factor` where `negative` matches too.
    Boosting {
        positive: Box<Plan>,
        negative: Box<Plan>,
        factor: f32,
    },
    FunctionScore(Box<FunctionScore>),
    /// Matches documents with a value, and scores `pivot / (pivot + least distance)`.
    DistanceFeature {
        distance: Distance,
        pivot: f64,
    },
    Nested(Box<Nested>),

    CombinedFields(CombinedFields),
    Covering(Box<Covering>),
    Intervals(Box<Intervals>),
    MoreLikeThis(Box<MoreLikeThis>),
    RankFeature(RankFeature),
    /// Any point in a column lies in the polygon, whose edges are straight in latitude and
    /// longitude. Scores 1.
    GeoPolygon {
        field: String,
        corners: Vec<Point>,
    },
    /// Scores 1.
    Script(Box<crate::ScriptFilter>),
}

impl Plan {
    pub fn boosted(self, boost: f32) -> Self {
        if boost == 1.0 { self } else { Self::Boost { plan: Box::new(self), boost } }
    }

    /// The same scores, for the documents that `filter` matches too.
    pub fn filtered(self, filter: Self) -> Self {
        Self::Bool(Bool { must: vec![self], filter: vec![filter], ..Bool::default() })
    }

    /// Matches if any does, and adds up their scores.
    pub fn any(should: Vec<Self>) -> Self {
        Self::Bool(Bool { should, minimum_should_match: 1, ..Bool::default() })
    }

    /// Whether what it matches in a segment depends on nothing else: not on the other segments' terms,
    /// and not on a script.
    pub fn depends_only_on_segment(&self) -> bool {
        let all = |plans: &[Self]| plans.iter().all(Self::depends_only_on_segment);
        match self {
            Self::MatchNone | Self::MatchAll | Self::FieldExists { .. } => true,
            Self::Term { .. }
            | Self::Terms { .. }
            | Self::Synonyms { .. }
            | Self::Blended { .. } => true,
            Self::ByteValues { .. } | Self::NumberRange { .. } | Self::NumberSet { .. } => true,
            Self::Interval(_) | Self::GeoWithin { .. } | Self::GeoPolygon { .. } => true,
            Self::Phrase(phrase) => phrase.max_expansions.is_none(),
            Self::Bool(it) => {
                all(&it.must) && all(&it.filter) && all(&it.should) && all(&it.must_not)
            }
            Self::DisMax { plans, .. } => all(plans),
            Self::ConstantScore(plan) | Self::Boost { plan, .. } => plan.depends_only_on_segment(),
            Self::Nested(nested) => nested.plan.depends_only_on_segment(),
            _ => false,
        }
    }

    /// Matches if all do, and adds up their scores.
    pub fn all(must: Vec<Self>) -> Self {
        Self::Bool(Bool { must, ..Bool::default() })
    }
}

/// With no `must` or `filter`, at least one `should` has to match. With only `must_not`, every
/// other document matches and scores 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bool {
    pub must: Vec<Plan>,
    pub filter: Vec<Plan>,
    pub should: Vec<Plan>,
    pub must_not: Vec<Plan>,
    pub minimum_should_match: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TermMatcher {
    AnyOf(Vec<Vec<u8>>),
    Prefix(Vec<u8>),
    Range { lower: Bound<Vec<u8>>, upper: Bound<Vec<u8>> },
    Automaton(Automaton),
}

impl TermMatcher {
    pub fn matches(&self, term: &[u8]) -> bool {
        match self {
            Self::AnyOf(terms) => terms.iter().any(|wanted| wanted == term),
            Self::Prefix(prefix) => term.starts_with(prefix),
            Self::Range { lower, upper } => {
                let bounds = (lower.as_ref().map(Vec::as_slice), upper.as_ref().map(Vec::as_slice));
                RangeBounds::<[u8]>::contains(&bounds, term)
            }
            Self::Automaton(automaton) => automaton.matches(term),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BlendedTerm {
    pub field: String,
    pub term: Vec<u8>,
    pub boost: f32,
}

/// It matches nothing in a field without positions, unless it has one slot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Phrase {
    pub field: String,
    pub slots: Vec<PhraseSlot>,
    pub slop: u32,
    /// If set, the last slot holds prefixes, which expand to at most this many terms.
    pub max_expansions: Option<u32>,
    /// Like `index_prefixes`: the prefixes expand to all their terms, with no limit, and those are
    /// scored as one term.
    pub indexed_prefix: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PhraseSlot {
    pub position: u32,
    /// Any of them matches at this position.
    pub terms: Vec<Vec<u8>>,
}

/// The closest `max_expansions` terms, each weighted by its similarity to `term`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fuzzy {
    pub field: String,
    pub term: String,
    /// At most 2.
    pub max_edits: u8,
    /// Leading characters that must be equal.
    pub prefix_length: u32,
    pub transpositions: bool,
    pub max_expansions: u32,
    pub scoring: TermScoring,
}

/// How each term that a multi-term query expands to is scored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TermScoring {
    Constant,
    /// By BM25, with its own document frequency.
    Own,
    /// By BM25, with the frequency of the commonest, so that a rare misspelling does not win.
    Blended,
}

/// Compares closed intervals. Each value in the field's column of byte strings is a lower bound
/// and then an upper bound, big-endian and as wide as `lower` and `upper`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub field: String,
    pub lower: Vec<u8>,
    pub upper: Vec<u8>,
    pub relation: Relation,
}

/// The required relation of a document's interval to the query's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Relation {
    Intersects,
    Contains,
    Within,
}

/// Matches the parents of the objects at `path` that `plan` matches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Nested {
    pub path: String,
    /// The path of the enclosing nested query, if there is one.
    pub parent: Option<String>,
    pub plan: Plan,
    pub score: NestedScore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NestedScore {
    Zero,
    Average,
    Sum,
    Min,
    Max,
}
