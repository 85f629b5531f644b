//! What the aggregations of significant terms share: the rows of the background, and the choice of a
//! shard's most significant terms.

use sakuin_plan::aggs::{Frequency, Significance};

use crate::search::{Result, SearchError, Searcher};
use crate::segment::Bits;

/// The rows of one segment that are in the background.
pub fn background_rows(searcher: &Searcher, plan: &Significance, ord: usize) -> Result<Bits> {
    let (view, segment) = (searcher.view(), searcher.view().segment(ord));
    let matching = |filter: &Option<_>| filter.as_ref().map(|it| searcher.matches(it, ord));
    let filter = matching(&plan.filter).transpose()?;
    let alias_filter = matching(&plan.alias_filter).transpose()?;
    let mut rows = view.visible(ord).cloned().unwrap_or_else(|| Bits::full(segment.max_doc()));
    alias_filter.iter().for_each(|filter| rows.intersect(filter));
    if let Some(path) = &plan.path {
        let mut objects = Bits::new(segment.max_doc());
        rows.iter().flat_map(|doc| segment.objects(doc, path)).for_each(|row| objects.insert(row));
        rows = objects;
    }
    filter.iter().for_each(|filter| rows.intersect(filter));
    searcher.check().map(|()| rows)
}

/// Keeps the highest-scoring `terms`, in their order. Of two that tie, the earlier is kept.
/// `frequencies` gives a term's frequency in the foreground and in the background.
pub fn keep_best<T>(
    plan: &Significance,
    terms: &mut Vec<T>,
    frequencies: impl Fn(&T) -> [Frequency; 2],
) -> Result<()> {
    let score = |(at, term): (usize, &T)| {
        let [foreground, background] = frequencies(term);
        let score = plan.heuristic.score(foreground, background);
        score.map(|score| (score, at)).map_err(|error| SearchError::Invalid(error.to_string()))
    };
    let mut scored = terms.iter().enumerate().map(score).collect::<Result<Vec<_>>>()?;
    if scored.len() > plan.size {
        scored.select_nth_unstable_by(plan.size, |l, r| r.0.total_cmp(&l.0).then(l.1.cmp(&r.1)));
        let mut is_kept = vec![false; terms.len()];
        scored[..plan.size].iter().for_each(|&(_, at)| is_kept[at] = true);
        let mut is_kept = is_kept.into_iter();
        terms.retain(|_| is_kept.next().unwrap_or(false));
        terms.shrink_to_fit();
    }
    Ok(())
}
