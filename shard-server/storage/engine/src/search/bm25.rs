//! BM25 scoring, with block-max upper bounds and explanations. It follows Elasticsearch's order of
//! operations, so that scores round alike.

use std::rc::Rc;

use sakuin_plan::{DocId, Explanation, Similarity};
use tantivy::fieldnorm::FieldNormReader;

use crate::segment::{BlockMax, Norms};
use crate::simd::vectorized;

/// What a block's best document is chosen by, whatever the field's similarity.
const BLOCK_CURVE: Curve = Curve { k1: Similarity::DEFAULT_K1, b: Similarity::DEFAULT_B };
/// The encoded length of a field that keeps no norms.
const NO_NORM: u8 = 1;
/// Covers the rounding in a bound's arithmetic.
const BOUND_MARGIN: f32 = 1.0005;

/// How a score grows with a term's frequency, and falls with the field's length.
#[derive(Clone, Copy)]
struct Curve {
    k1: f32,
    b: f32,
}

impl Curve {
    /// What one occurrence weighs in a field of this length. It is finite even if `k1` is 0.
    #[inline]
    fn occurrence(self, norm: u8, average_length: f32) -> f32 {
        let length = FieldNormReader::id_to_fieldnorm(norm) as f32;
        (1.0 / (self.k1 * (1.0 - self.b + self.b * length / average_length))).min(f32::MAX)
    }
}

/// The statistics of one field, and its similarity.
pub(super) struct FieldStats {
    pub docs: u64,
    pub tokens: u64,
    average_length: f32,
    curve: Curve,
    is_boolean: bool,
    /// For each norm, what one occurrence weighs in a field of that length.
    per_occurrence: [f32; 256],
}

impl FieldStats {
    pub fn with_similarity(docs: u64, tokens: u64, similarity: Similarity) -> Self {
        let average_length = (tokens.max(1) as f64 / docs.max(1) as f64) as f32;
        let curve = match similarity {
            Similarity::Bm25 { k1, b } => Curve { k1, b },
            // One occurrence earns the whole weight.
            Similarity::Boolean => Curve { k1: 0.0, b: 0.0 },
        };
        let per_occurrence =
            std::array::from_fn(|norm| curve.occurrence(norm as u8, average_length));
        let is_boolean = similarity == Similarity::Boolean;
        Self { docs, tokens, average_length, curve, is_boolean, per_occurrence }
    }

    pub fn idf(&self, doc_count: u64) -> f32 {
        let without = self.docs.saturating_sub(doc_count) as f64;
        (1.0 + (without + 0.5) / (doc_count as f64 + 0.5)).ln() as f32
    }
}

#[derive(Clone)]
pub(super) struct Bm25 {
    field: Rc<FieldStats>,
    boost: f32,
    idf: f32,
    weight: f32,
}

impl Bm25 {
    pub fn new(field: Rc<FieldStats>, idf: f32, boost: f32) -> Self {
        let boost = boost * (field.curve.k1 + 1.0);
        let weight = if field.is_boolean { boost } else { boost * idf };
        Self { field, boost, idf, weight }
    }

    #[inline]
    pub fn score(&self, frequency: f32, norm: u8) -> f32 {
        self.saturate(frequency * self.field.per_occurrence[usize::from(norm)])
    }

    /// Appends the score of each document.
    #[inline]
    pub fn score_all(
        &self,
        docs: &[DocId],
        frequencies: &[u32],
        norms: Option<Norms>,
        scores: &mut Vec<f64>,
    ) {
        let start = scores.len();
        let per_occurrence =
            |doc: &DocId| self.field.per_occurrence[usize::from(norm_of(norms, *doc))];
        scores.extend(docs.iter().map(|doc| f64::from(per_occurrence(doc))));
        saturate_all(self, frequencies, &mut scores[start..]);
    }

    #[inline(always)]
    fn saturate(&self, occurrences: f32) -> f32 {
        self.weight - self.weight / (1.0 + occurrences)
    }

    pub fn max_score(&self) -> f32 {
        self.weight
    }

    /// An upper bound on the score of any document in these blocks.
    ///
    /// A block records its best document under [`BLOCK_CURVE`] and the segment's average field
    /// length. Here an occurrence weighs more or less, by a ratio that is monotonic in the field's
    /// length. So the greater of the ratios at the least and the greatest length bounds them all.
    pub fn max_score_in(
        &self,
        blocks: impl Iterator<Item = Option<BlockMax>>,
        block_average: f32,
    ) -> f32 {
        let mut most = 0f32;
        for block in blocks {
            let Some(block) = block.filter(|block| block.frequency < u8::MAX) else {
                return self.weight;
            };
            most = most.max(
                f32::from(block.frequency) * BLOCK_CURVE.occurrence(block.norm, block_average),
            );
        }
        let ratio = |norm: u8| {
            self.field.per_occurrence[usize::from(norm)]
                / BLOCK_CURVE.occurrence(norm, block_average)
        };
        self.saturate(most * ratio(1).max(ratio(u8::MAX)).min(f32::MAX) * BOUND_MARGIN)
    }

    pub fn explain(&self, frequency: f32, norm: u8, doc_counts: &[u64]) -> Explanation {
        let leaf = |value, description| Explanation::new(value, description, Vec::new());
        if self.field.is_boolean {
            return Explanation::new(self.weight, "score = boost", vec![leaf(self.boost, "boost")]);
        }
        let idf_of = |&count: &u64| {
            let details = vec![
                leaf(count as f32, "n, documents with the term"),
                leaf(self.field.docs as f32, "N, documents with the field"),
            ];
            Explanation::new(
                self.field.idf(count),
                "idf = ln(1 + (N - n + 0.5) / (n + 0.5))",
                details,
            )
        };
        let idf = match doc_counts {
            [count] => idf_of(count),
            _ => {
                Explanation::new(self.idf, "idf, sum of:", doc_counts.iter().map(idf_of).collect())
            }
        };
        let occurrences = frequency * self.field.per_occurrence[usize::from(norm)];
        let tf = Explanation::new(
            1.0 - 1.0 / (1.0 + occurrences),
            "tf = freq / (freq + k1 * (1 - b + b * dl / avgdl))",
            vec![
                leaf(frequency, "freq, occurrences in the field"),
                leaf(self.field.curve.k1, "k1"),
                leaf(self.field.curve.b, "b"),
                leaf(FieldNormReader::id_to_fieldnorm(norm) as f32, "dl, length of the field"),
                leaf(self.field.average_length, "avgdl, average length of the field"),
            ],
        );
        let details = vec![leaf(self.boost, "boost"), idf, tf];
        Explanation::new(self.score(frequency, norm), "score = boost * idf * tf", details)
    }
}

vectorized! {
    /// Turns what one occurrence weighs in each document into its score.
    fn saturate_all(bm25: &Bm25, frequencies: &[u32], weights: &mut [f64]) {
        for (weight, frequency) in weights.iter_mut().zip(frequencies) {
            *weight = bm25.saturate(*frequency as f32 * *weight as f32).into();
        }
    }
}

#[inline]
pub(super) fn norm_of(norms: Option<Norms>, doc: DocId) -> u8 {
    norms.map_or(NO_NORM, |norms| norms.get(doc))
}
