//! Compound queries, which wrap other queries.

mod boolean;
mod boosting;
mod constant_score;
mod decay;
mod dis_max;
mod function_score;
mod nested;

pub use boolean::Boolean;
pub use boosting::Boosting;
pub use constant_score::ConstantScore;
pub use dis_max::DisMax;
pub use function_score::FunctionScore;
pub use nested::Nested;
use sakuin_plan::Plan;

use super::{Context, Query};
use crate::Result;

fn lower_all(queries: &[Query], cx: &mut Context) -> Result<Vec<Plan>> {
    queries.iter().map(|query| query.lower(cx)).collect()
}
