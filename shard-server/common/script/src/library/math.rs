//! `Math`. Painless has no overloads, so its functions take and give doubles: `Math.max(1, 2)` is
//! 2.0.

use super::Found;
use crate::{Error, Value};

pub fn of_one(name: &str) -> Option<fn(f64) -> f64> {
    Some(match name {
        "log" => f64::ln,
        "log10" => f64::log10,
        "log1p" => f64::ln_1p,
        "sqrt" => f64::sqrt,
        "abs" => f64::abs,
        "exp" => f64::exp,
        "expm1" => f64::exp_m1,
        "floor" => f64::floor,
        "ceil" => f64::ceil,
        "rint" => f64::round_ties_even,
        "cbrt" => f64::cbrt,
        "sin" => f64::sin,
        "cos" => f64::cos,
        "tan" => f64::tan,
        "asin" => f64::asin,
        "acos" => f64::acos,
        "atan" => f64::atan,
        "sinh" => f64::sinh,
        "cosh" => f64::cosh,
        "tanh" => f64::tanh,
        "toRadians" => f64::to_radians,
        "toDegrees" => f64::to_degrees,
        "nextUp" => f64::next_up,
        "nextDown" => f64::next_down,
        "signum" => |number| if number == 0.0 { number } else { number.signum() },
        _ => return None,
    })
}

pub fn of_two(name: &str) -> Option<fn(f64, f64) -> f64> {
    Some(match name {
        "max" => max,
        "min" => min,
        "pow" => pow,
        "atan2" => f64::atan2,
        "hypot" => f64::hypot,
        "copySign" => f64::copysign,
        _ => return None,
    })
}

/// Unlike Rust's, it gives NaN if either is NaN, and takes -0 to be less than 0.
#[inline]
pub fn max(left: f64, right: f64) -> f64 {
    match left == right {
        true => f64::from_bits(left.to_bits() & right.to_bits()),
        false if left > right || left.is_nan() => left,
        false => right,
    }
}

#[inline]
pub fn min(left: f64, right: f64) -> f64 {
    -max(-left, -right)
}

#[inline]
pub fn pow(base: f64, exponent: f64) -> f64 {
    match exponent {
        2.0 => base * base,
        _ if base.abs() == 1.0 && !exponent.is_finite() => f64::NAN,
        _ => base.powf(exponent),
    }
}

/// Ties go towards positive infinity.
#[inline]
pub fn round(number: f64) -> i64 {
    let floor = number.floor();
    (if number - floor >= 0.5 { floor + 1.0 } else { floor }) as i64
}

pub fn function(name: &str, args: &[Value]) -> Found {
    Ok(Some(match (name, args) {
        (_, [x]) if let Some(function) = of_one(name) => Value::Double(function(x.double()?)),
        (_, [x, y]) if let Some(function) = of_two(name) => {
            Value::Double(function(x.double()?, y.double()?))
        }
        ("round", [x]) => Value::Long(round(x.double()?)),
        ("random", []) => Value::Double(rand::random()),
        ("floorDiv" | "floorMod", [x, y]) => {
            let (x, y) = (x.long()?, y.long()?);
            if y == 0 {
                return Err(Error::arithmetic("/ by zero"));
            }
            let quotient =
                x.wrapping_div(y) - i64::from(x.wrapping_rem(y) != 0 && (x < 0) != (y < 0));
            Value::Long(if name == "floorDiv" {
                quotient
            } else {
                x.wrapping_sub(quotient.wrapping_mul(y))
            })
        }
        _ => return Ok(None),
    }))
}
