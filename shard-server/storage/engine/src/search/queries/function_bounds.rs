//! Upper bounds on what `function_score` makes of a score, from the zone maps of the functions' fields.
//! They let a search skip the documents that cannot reach the page.

use std::ops::Range;

use sakuin_plan::{Combine, DocId, Function, FunctionScore, ScoreFunction};

use super::function::Ceiling;
use crate::segment::NumericColumn;

/// `columns` has that of each function, if it reads one. `None` if a function may fail for one of
/// these documents, since a search that skipped it would hide the failure.
pub(super) fn ceiling(
    plan: &FunctionScore,
    columns: &[Option<&NumericColumn>],
    docs: Range<DocId>,
) -> Option<Ceiling> {
    let (mut product, mut sum, mut greatest) = (1.0, 0.0, 0f64);
    let mut may_be_one = plan.functions.is_empty();
    for (function, column) in plan.functions.iter().zip(columns) {
        let value = max_value(function, *column, docs.clone())?;
        let weighted =
            Some(value * f64::from(function.weight)).filter(|it| *it >= 0.0 && it.is_finite())?;
        product *= if function.filter.is_some() { weighted.max(1.0) } else { weighted };
        (sum, greatest) = (sum + weighted, greatest.max(weighted));
        if plan.score_mode == Combine::Average {
            greatest = greatest.max(value);
        }
        may_be_one |= function.filter.is_some() || function.weight == 0.0;
    }
    let least = if may_be_one { 1.0 } else { 0.0 };
    let factor = match plan.score_mode {
        Combine::Multiply => product,
        Combine::Sum => sum.max(least),
        _ => greatest.max(least),
    };
    let factor =
        Some(factor.min(plan.max_boost.into())).filter(|it| *it >= 0.0 && it.is_finite())?;
    let (times, plus) = match plan.boost_mode {
        Combine::Multiply => (factor, 0.0),
        Combine::Sum | Combine::Max => (1.0, factor),
        Combine::Average => (0.5, factor / 2.0),
        Combine::Min | Combine::Last => (0.0, factor),
        Combine::First => (1.0, 0.0),
    };
    Some(Ceiling { times, plus })
}

fn max_value(
    function: &ScoreFunction,
    column: Option<&NumericColumn>,
    docs: Range<DocId>,
) -> Option<f64> {
    let is_dense = column.is_some_and(NumericColumn::is_dense);
    let bounds = column.and_then(|column| column.bounds_in(docs));
    match &function.function {
        _ if function.script.is_some() => None,
        Function::Script => None,
        Function::WeightOnly | Function::Random { .. } => Some(1.0),
        Function::Decay(decay) => {
            let least = bounds.filter(|_| is_dense).map_or(0.0, |it| decay.distance.least_to(it));
            Some(decay.at((least - decay.offset).max(0.0)))
        }
        // Every modifier is monotonic from zero up, so the greatest result is at one of the ends.
        Function::FieldValue { format, factor, modifier, missing, .. } => {
            let missing = if is_dense { None } else { Some((*missing)?) };
            let ends = bounds.into_iter().flat_map(|(min, max)| [min, max]);
            let mut values = ends.map(|end| format.to_f64(end)).chain(missing);
            values.try_fold(0f64, |most, value| {
                let scaled = value * f64::from(*factor);
                let result = modifier.apply(scaled);
                (scaled >= 0.0 && result >= 0.0).then(|| most.max(result))
            })
        }
    }
}
