//! Plans for `function_score`: field value factors, random scores and decay functions, and how
//! their results combine.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::geo::Point;
use crate::number::decode_i64;
use crate::{NumberFormat, Plan, ScriptValues, SortMode};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FunctionScore {
    pub plan: Plan,
    pub functions: Vec<ScoreFunction>,
    /// Combines the functions that apply. If none does, they count as 1.
    pub score_mode: Combine,
    /// Combines the query's score with the functions' result.
    pub boost_mode: Combine,
    pub max_boost: f32,
    pub min_score: Option<f32>,
    /// Whether a boost applies to the result, as in `script_score`, and not to the query's score.
    pub boosts_result: bool,
    /// The path of the nested objects that it scores, if it does not score documents.
    pub nested: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScoreFunction {
    pub filter: Option<Plan>,
    pub function: Function,
    pub weight: f32,
    /// Gives the values, in place of the column of the function's field.
    pub script: Option<Arc<ScriptValues>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Function {
    /// Only the weight counts.
    WeightOnly,
    /// `modifier(factor * least value)`. A document with no value fails the search, unless
    /// `missing` is set.
    FieldValue {
        field: String,
        format: NumberFormat,
        factor: f32,
        modifier: Modifier,
        missing: Option<f64>,
    },
    /// In `0..1`, from the seed and the field's least value, or else the document's number.
    Random {
        seed: u64,
        field: Option<String>,
    },
    Decay(Decay),
    /// The value of the script, which must not be negative.
    Script,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Combine {
    Multiply,
    Sum,
    Average,
    Min,
    Max,
    First,
    Last,
}

impl Combine {
    pub fn of(self, first: f64, second: f64) -> f64 {
        match self {
            Self::Multiply => first * second,
            Self::Sum => first + second,
            Self::Average => (first + second) / 2.0,
            Self::Min => first.min(second),
            Self::Max => first.max(second),
            Self::First => first,
            Self::Last => second,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Modifier {
    None,
    Log,
    Log1p,
    Log2p,
    Ln,
    Ln1p,
    Ln2p,
    Square,
    Sqrt,
    Reciprocal,
}

impl Modifier {
    pub fn apply(self, value: f64) -> f64 {
        match self {
            Self::None => value,
            Self::Log => value.log10(),
            Self::Log1p => (value + 1.0).log10(),
            Self::Log2p => (value + 2.0).log10(),
            Self::Ln => value.ln(),
            Self::Ln1p => value.ln_1p(),
            Self::Ln2p => (value + 1.0).ln_1p(),
            Self::Square => value * value,
            Self::Sqrt => value.sqrt(),
            Self::Reciprocal => value.recip(),
        }
    }
}

/// 1 within `offset` of the origin, and `decay` at `scale` beyond that. No value scores 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decay {
    pub distance: Distance,
    pub curve: Curve,
    pub scale: f64,
    pub offset: f64,
    pub decay: f64,
    /// Picks among a document's distances.
    pub mode: SortMode,
}

impl Decay {
    /// The score at `beyond` past the offset.
    pub fn at(&self, beyond: f64) -> f64 {
        let scales = beyond / self.scale;
        match self.curve {
            Curve::Gauss => self.decay.powf(scales * scales),
            Curve::Exponential => self.decay.powf(scales),
            Curve::Linear => (1.0 - scales * (1.0 - self.decay)).max(0.0),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Curve {
    Gauss,
    Exponential,
    Linear,
}

/// How far a column's values lie from an origin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Distance {
    Number {
        field: String,
        format: NumberFormat,
        origin: f64,
    },
    /// Exact, as nanosecond dates need.
    Integer {
        field: String,
        origin: i64,
    },
    Meters {
        field: String,
        origin: Point,
    },
}

impl Distance {
    pub fn field(&self) -> &str {
        let (Self::Number { field, .. } | Self::Integer { field, .. } | Self::Meters { field, .. }) =
            self;
        field
    }

    /// A lower bound on the distance to any value between two.
    pub fn least_to(&self, (min, max): (u64, u64)) -> f64 {
        let is_outside = match *self {
            Self::Number { format, origin, .. } => {
                origin < format.to_f64(min) || origin > format.to_f64(max)
            }
            Self::Integer { origin, .. } => origin < decode_i64(min) || origin > decode_i64(max),
            Self::Meters { .. } => false,
        };
        if is_outside { self.to(min).min(self.to(max)) } else { 0.0 }
    }

    pub fn to(&self, encoded: u64) -> f64 {
        match *self {
            Self::Number { format, origin, .. } => (format.to_f64(encoded) - origin).abs(),
            Self::Integer { origin, .. } => decode_i64(encoded).abs_diff(origin) as f64,
            Self::Meters { origin, .. } => origin.meters_to(Point::decode(encoded)),
        }
    }
}
