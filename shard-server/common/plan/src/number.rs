//! Order-preserving encodings of integers and floats as the `u64`s that columns store.

use serde::{Deserialize, Serialize};

const SIGN: u64 = 1 << 63;

#[inline]
pub fn encode_i64(value: i64) -> u64 {
    value as u64 ^ SIGN
}

#[inline]
pub fn decode_i64(encoded: u64) -> i64 {
    (encoded ^ SIGN) as i64
}

/// Narrower floats are widened first; the column drops the zero bits that this adds.
#[inline]
pub fn encode_f64(value: f64) -> u64 {
    let bits = value.to_bits();
    if bits & SIGN == 0 { bits ^ SIGN } else { !bits }
}

#[inline]
pub fn decode_f64(encoded: u64) -> f64 {
    f64::from_bits(if encoded & SIGN == 0 { !encoded } else { encoded ^ SIGN })
}

/// How a column's values were encoded.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum NumberFormat {
    /// [`encode_i64`]: integers, dates and booleans.
    Signed,
    /// The value itself.
    Unsigned,
    /// [`encode_f64`].
    Float,
    /// [`encode_i64`] of the value times this factor.
    Scaled(f64),
}

impl NumberFormat {
    #[inline]
    pub fn to_f64(self, encoded: u64) -> f64 {
        match self {
            Self::Signed => decode_i64(encoded) as f64,
            Self::Unsigned => encoded as f64,
            Self::Float => decode_f64(encoded),
            Self::Scaled(factor) => decode_i64(encoded) as f64 / factor,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encodings_keep_order_and_round_trip() {
        let integers = [i64::MIN, -1, 0, 1, i64::MAX];
        assert!(integers.map(encode_i64).is_sorted());
        assert_eq!(integers.map(encode_i64).map(decode_i64), integers);
        let floats = [f64::NEG_INFINITY, -1.5, -0.0, 0.0, f64::MIN_POSITIVE, 2.0, f64::INFINITY];
        assert!(floats.map(encode_f64).is_sorted());
        assert_eq!(floats.map(encode_f64).map(decode_f64), floats);
    }
}
