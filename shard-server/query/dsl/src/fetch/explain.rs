//! The `explain` option of a search: explains each hit's score, including any rescoring.

use sakuin_plan::{Combine, Explanation, Hit, Plan, Rescore};
use serde::{Deserialize, Serialize};

use super::Shard;
use crate::Result;

/// The query and the rescorers whose scores are to be explained.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ExplainSpec {
    pub plan: Plan,
    pub rescore: Vec<Rescore>,
}

impl ExplainSpec {
    pub fn of(&self, hit: &Hit, shard: &dyn Shard) -> Result<Explanation> {
        let no_match = || Explanation::new(0.0, "no matching clause", Vec::new());
        let first = shard.explain(&self.plan, hit.doc)?.unwrap_or_else(no_match);
        let seconds = self.rescore.iter().map(|it| shard.explain(&it.plan, hit.doc));
        let seconds = seconds.collect::<Result<Vec<_>>>()?;
        // A hit does not record how many rescore windows it was in. Try each number, and keep the
        // explanation closest to its score.
        let within = |windows: usize| {
            let steps = self.rescore.iter().zip(&seconds).enumerate();
            steps.fold(first.clone(), |so_far, (at, (rescore, second))| {
                rescored(rescore, so_far, second.clone().filter(|_| at < windows))
            })
        };
        let error = |it: &Explanation| (it.value - hit.score.unwrap_or(it.value)).abs();
        let candidates = (0..=self.rescore.len()).rev().map(within);
        Ok(candidates.min_by(|left, right| error(left).total_cmp(&error(right))).unwrap_or(first))
    }
}

fn rescored(rescore: &Rescore, first: Explanation, second: Option<Explanation>) -> Explanation {
    let weighted = |score: Explanation, weight: f32, name: &str| {
        let factor = Explanation::new(weight, name, Vec::new());
        Explanation::new(score.value * weight, "product of:", vec![score, factor])
    };
    let first = weighted(first, rescore.query_weight, "primaryWeight");
    let Some(second) = second else { return first };
    let second = weighted(second, rescore.rescore_weight, "secondaryWeight");
    let description = match rescore.mode {
        Combine::Multiply => "product of:",
        Combine::Average => "avg of:",
        Combine::Min => "min of:",
        Combine::Max => "max of:",
        Combine::Sum | Combine::First | Combine::Last => "sum of:",
    };
    let value = rescore.mode.of(first.value.into(), second.value.into()) as f32;
    Explanation::new(value, description, vec![first, second])
}
