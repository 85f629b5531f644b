//! Weights for `bool` and `dis_max` queries. Nested boolean queries are flattened where possible,
//! so that pruning sees all their clauses.

use sakuin_plan::{Bool, Plan};

use super::{BoxWeight, Scoring, Setup, Weight, constant};
use crate::search::scorers::{BoxScorer, Conjunction, Excluded, Optional, Union};
use crate::search::{Result, Searcher};

pub(super) fn prepare<'a>(
    searcher: &'a Searcher<'_>,
    clauses: &'a Bool,
    scoring: Scoring,
) -> Result<BoxWeight<'a>> {
    let mut all = BooleanWeight::default();
    all.add(searcher, clauses, scoring)?;
    if all.required.is_empty() {
        let match_all = constant::match_all(searcher.view());
        all.required.push(constant::scored(match_all, scoring.map(|_| 0.0)));
    }
    if all.required.len() == 1 && all.optional.is_empty() && all.excluded.is_empty() {
        return Ok(all.required.swap_remove(0));
    }
    all.order = (0..all.required.len()).collect();
    all.order.sort_by_cached_key(|at| all.required[*at].setup());
    Ok(Box::new(all))
}

#[derive(Default)]
struct BooleanWeight<'a> {
    required: Vec<BoxWeight<'a>>,
    /// The order in which to make the scorers of `required`.
    order: Vec<usize>,
    optional: Vec<BoxWeight<'a>>,
    excluded: Vec<BoxWeight<'a>>,
}

impl<'a> BooleanWeight<'a> {
    fn add(
        &mut self,
        searcher: &'a Searcher<'_>,
        clauses: &'a Bool,
        scoring: Scoring,
    ) -> Result<()> {
        for plan in &clauses.must {
            match plan {
                Plan::Bool(inner) => self.add(searcher, inner, scoring)?,
                _ => self.required.push(searcher.weight(plan, scoring)?),
            }
        }
        for plan in &clauses.filter {
            self.required
                .push(constant::scored(searcher.weight(plan, None)?, scoring.map(|_| 0.0)));
        }
        for plan in &clauses.must_not {
            self.excluded.push(searcher.weight(plan, None)?);
        }
        let stands_alone = clauses.must.is_empty() && clauses.filter.is_empty();
        let least = u32::from(stands_alone && !clauses.should.is_empty());
        let minimum = clauses.minimum_should_match.max(least) as usize;
        if minimum == 0 && (scoring.is_none() || clauses.should.is_empty()) {
            return Ok(());
        }
        let mut should = Vec::new();
        add_alternatives(searcher, &clauses.should, minimum <= 1, scoring, &mut should)?;
        let kind = if minimum == 0 { &mut self.optional } else { &mut self.required };
        kind.push(any(should, minimum, 1.0));
        Ok(())
    }
}

fn add_alternatives<'a>(
    searcher: &'a Searcher<'_>,
    plans: &'a [Plan],
    flattens: bool,
    scoring: Scoring,
    weights: &mut Vec<BoxWeight<'a>>,
) -> Result<()> {
    for plan in plans {
        match plan {
            Plan::Bool(inner) if flattens && is_plain_union(inner) => {
                add_alternatives(searcher, &inner.should, true, scoring, weights)?;
            }
            _ => weights.push(searcher.weight(plan, scoring)?),
        }
    }
    Ok(())
}

fn is_plain_union(clauses: &Bool) -> bool {
    let has_others =
        [&clauses.must, &clauses.filter, &clauses.must_not].iter().any(|c| !c.is_empty());
    !has_others && !clauses.should.is_empty() && clauses.minimum_should_match <= 1
}

impl Weight for BooleanWeight<'_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        self.scorer_for(ord, u64::MAX)
    }

    fn scorer_for(&self, ord: usize, mut candidates: u64) -> Result<Option<BoxScorer<'_>>> {
        let mut scorers = Vec::new();
        for &at in &self.order {
            let Some(scorer) = self.required[at].scorer_for(ord, candidates)? else {
                return Ok(None);
            };
            candidates = candidates.min(scorer.cost());
            scorers.push(scorer);
        }
        for weight in &self.excluded {
            scorers.extend(weight.scorer_for(ord, candidates)?.map(Excluded::boxed));
        }
        for weight in &self.optional {
            let scorer = weight.scorer_for(ord, candidates)?;
            scorers.extend(scorer.map(|it| Box::new(Optional(it)) as BoxScorer<'_>));
        }
        Ok(Conjunction::boxed(scorers))
    }

    fn setup(&self) -> Setup {
        most_setup(self.required.iter().chain(&self.optional).chain(&self.excluded))
    }

    fn min_matches(&self, ord: usize) -> u32 {
        match (&self.required[..], &self.excluded[..]) {
            ([only], []) => only.min_matches(ord),
            _ => 0,
        }
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        let parts = self.required.iter().chain(&self.optional);
        ("sum of:".into(), parts.map(|part| &**part as &dyn Weight).collect())
    }
}

fn most_setup<'a, 'w: 'a>(weights: impl Iterator<Item = &'a BoxWeight<'w>>) -> Setup {
    weights.map(|weight| weight.setup()).max().unwrap_or(Setup::None)
}

/// Matches where `minimum` clauses do. A `tie_breaker` of 1 adds up their scores.
pub(super) fn any(
    mut clauses: Vec<BoxWeight<'_>>,
    minimum: usize,
    tie_breaker: f32,
) -> BoxWeight<'_> {
    if clauses.len() == 1 && minimum <= 1 {
        return clauses.swap_remove(0);
    }
    Box::new(DisjunctionWeight { clauses, minimum, tie_breaker })
}

struct DisjunctionWeight<'a> {
    clauses: Vec<BoxWeight<'a>>,
    minimum: usize,
    tie_breaker: f32,
}

impl Weight for DisjunctionWeight<'_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        self.scorer_for(ord, u64::MAX)
    }

    fn scorer_for(&self, ord: usize, candidates: u64) -> Result<Option<BoxScorer<'_>>> {
        let scorers =
            self.clauses.iter().filter_map(|it| it.scorer_for(ord, candidates).transpose());
        Ok(Union::boxed(scorers.collect::<Result<_>>()?, self.minimum, self.tie_breaker))
    }

    fn setup(&self) -> Setup {
        most_setup(self.clauses.iter())
    }

    fn min_matches(&self, ord: usize) -> u32 {
        let each = self.clauses.iter().map(|clause| clause.min_matches(ord));
        each.max().filter(|_| self.minimum <= 1).unwrap_or(0)
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        let description = match self.tie_breaker {
            1.0 => "sum of:".into(),
            0.0 => "max of:".into(),
            share => format!("max plus {share} times others of:"),
        };
        (description, self.clauses.iter().map(|part| &**part as &dyn Weight).collect())
    }
}
