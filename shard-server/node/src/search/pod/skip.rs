//! Tells from a shard's column bounds that a query cannot match there.

use sakuin_engine::segment::View;
use sakuin_plan::Plan;

/// False only if no document of `view` matches `plan`.
pub(super) fn can_match(plan: &Plan, view: &View) -> bool {
    let can = |plan| can_match(plan, view);
    match plan {
        Plan::Nothing => false,
        Plan::NumberRange { field, min, max } => match view.number_range(field) {
            Ok(bounds) => bounds.is_some_and(|(least, most)| *min <= most && least <= *max),
            // The search itself will report it.
            Err(_) => true,
        },
        Plan::Bool(bool) => {
            let only_should =
                bool.must.is_empty() && bool.filter.is_empty() && !bool.should.is_empty();
            let needs_should = only_should || bool.minimum_should_match > 0;
            bool.must.iter().chain(&bool.filter).all(can)
                && (!needs_should || bool.should.iter().any(can))
        }
        Plan::DisMax { plans, .. } => plans.iter().any(can),
        Plan::Constant(plan) | Plan::Boost { plan, .. } | Plan::Demote { positive: plan, .. } => {
            can(plan)
        }
        _ => true,
    }
}
