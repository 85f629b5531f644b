//! Generates the queries that compute their own scores.

use fastrand::Rng;
use sakuin_plan::{
    Combine, Curve, Decay, Distance, Function, FunctionScore, Modifier, NumberFormat, Plan,
    ScoreFunction, SortMode,
};

use super::random_plan;

pub(super) fn random_distance(random: &mut Rng) -> Distance {
    match random.bool() {
        true => Distance::Integer { field: "time".into(), origin: random.i64(-100..6000) },
        false => Distance::Number {
            field: "size".into(),
            format: NumberFormat::Signed,
            origin: random.f64() * 6000.0,
        },
    }
}

fn random_function(random: &mut Rng) -> ScoreFunction {
    use Modifier::*;
    let function = match random.u8(..5) {
        0 => Function::WeightOnly,
        1 => Function::Random { seed: 7, field: Option::None },
        2 => Function::Decay(Decay {
            distance: random_distance(random),
            curve: [Curve::Gauss, Curve::Exponential, Curve::Linear][random.usize(..3)],
            scale: 900.0,
            offset: random.f64() * 200.0,
            decay: 0.5,
            mode: SortMode::Min,
        }),
        _ => Function::FieldValue {
            field: "size".into(),
            format: NumberFormat::Signed,
            factor: 0.01,
            modifier: [None, Log1p, Ln2p, Square, Sqrt, Reciprocal][random.usize(..6)],
            missing: Some(1.0),
        },
    };
    let filter = (random.u8(..3) == 0).then(|| random_plan(random, 0));
    ScoreFunction {
        filter,
        function,
        weight: [0.0, 0.2, 1.0, 1.0, 3.0][random.usize(..5)],
        script: Option::None,
    }
}

pub(super) fn random_function_score(random: &mut Rng, depth: u32) -> Plan {
    use Combine::*;
    Plan::FunctionScore(Box::new(FunctionScore {
        plan: random_plan(random, depth),
        functions: (0..random.usize(..=3)).map(|_| random_function(random)).collect(),
        score_mode: [Multiply, Sum, Average, Min, Max, First][random.usize(..6)],
        boost_mode: [Multiply, Multiply, Sum, Average, Min, Max, Last][random.usize(..7)],
        max_boost: [2.0, f32::MAX][random.usize(..2)],
        min_score: None,
        boosts_result: random.bool(),
        nested: None,
    }))
}
