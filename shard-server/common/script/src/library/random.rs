//! `Random`, which gives Java's numbers for a seed.

use std::cell::Cell;

use super::Found;
use crate::{Error, Object, Result, Value};

const MULTIPLIER: u64 = 0x5_DEEC_E66D;
const MASK: u64 = (1 << 48) - 1;

pub fn new(seed: Option<&Value>) -> Result<Value> {
    let seed = seed.map_or_else(|| Ok(rand::random()), Value::long)?;
    Ok(Object::Random(Cell::new((seed as u64 ^ MULTIPLIER) & MASK)).into())
}

pub fn method(state: &Cell<u64>, name: &str, args: &[Value]) -> Found {
    let next = |bits: u32| {
        state.update(|it| it.wrapping_mul(MULTIPLIER).wrapping_add(11) & MASK);
        (state.get() >> (48 - bits)) as i32
    };
    let wide = |bits| i64::from(next(bits));
    Ok(Some(match (name, args) {
        ("nextInt", []) => Value::Int(next(32)),
        ("nextInt", [bound]) => Value::Int(match bound.int()? {
            ..=0 => return Err(Error::illegal_argument("bound must be positive")),
            bound if bound.count_ones() == 1 => ((i64::from(bound) * wide(31)) >> 31) as i32,
            // Draws again where the last, partial multiple of the bound would favour low numbers.
            bound => loop {
                let drawn = next(31);
                if (drawn - drawn % bound).checked_add(bound - 1).is_some() {
                    break drawn % bound;
                }
            },
        }),
        ("nextLong", []) => Value::Long((wide(32) << 32).wrapping_add(wide(32))),
        ("nextBoolean", []) => Value::Bool(next(1) != 0),
        ("nextFloat", []) => Value::Float(next(24) as f32 / (1 << 24) as f32),
        ("nextDouble", []) => {
            Value::Double(((wide(26) << 27) + wide(27)) as f64 / (1u64 << 53) as f64)
        }
        _ => return Ok(None),
    }))
}
