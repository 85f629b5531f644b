//! Java's operators as loops over columns. An `int` is held as the `long` of the same value, a
//! `float` as the `double`, and a `boolean` as 0 or 1.

use crate::library::math;
use crate::tree::Binary;
use crate::types::Type;

/// Takes two columns and fills a third. One with a single operand ignores the second.
pub type Kernel = fn(&[u64], &[u64], &mut [u64]);

#[inline(always)]
pub fn each(left: &[u64], right: &[u64], out: &mut [u64], apply: impl Fn(u64, u64) -> u64) {
    for (out, (left, right)) in out.iter_mut().zip(left.iter().zip(right)) {
        *out = apply(*left, *right);
    }
}

/// A number as a column holds it.
trait Bits {
    fn from(bits: u64) -> Self;
    fn bits(self) -> u64;
}

macro_rules! bits {
    ($($ty:ty: $from:expr, $to:expr;)*) => {$(
        impl Bits for $ty {
            #[inline(always)]
            fn from(bits: u64) -> Self {
                $from(bits)
            }

            #[inline(always)]
            fn bits(self) -> u64 {
                $to(self)
            }
        }
    )*};
}

bits! {
    bool: |it| it != 0, <u64 as From<bool>>::from;
    i32: |it| it as i32, |it| it as i64 as u64;
    i64: |it| it as i64, |it| it as u64;
    f32: |it| f64::from_bits(it) as f32, |it| (it as f64).to_bits();
    f64: f64::from_bits, f64::to_bits;
}

macro_rules! kernel {
    ($ty:ty, $apply:expr) => {
        |left, right, out| {
            let apply: fn($ty, $ty) -> _ = $apply;
            each(left, right, out, |a, b| Bits::bits(apply(Bits::from(a), Bits::from(b))))
        }
    };
}

macro_rules! comparisons {
    ($ty:ty, $operator:expr) => {
        match $operator {
            Binary::Less => kernel!($ty, |a, b| a < b),
            Binary::LessOrEqual => kernel!($ty, |a, b| a <= b),
            Binary::Greater => kernel!($ty, |a, b| a > b),
            Binary::GreaterOrEqual => kernel!($ty, |a, b| a >= b),
            Binary::Equal => kernel!($ty, |a, b| a == b),
            Binary::NotEqual => kernel!($ty, |a, b| a != b),
            _ => return None,
        }
    };
}

/// Division by zero gives 0 here. The caller marks those documents.
macro_rules! integers {
    ($ty:ty, $unsigned:ty, $operator:expr) => {
        match $operator {
            Binary::Add => kernel!($ty, |a, b| a.wrapping_add(b)),
            Binary::Subtract => kernel!($ty, |a, b| a.wrapping_sub(b)),
            Binary::Multiply => kernel!($ty, |a, b| a.wrapping_mul(b)),
            Binary::Divide => kernel!($ty, |a, b| if b == 0 { 0 } else { a.wrapping_div(b) }),
            Binary::Remainder => kernel!($ty, |a, b| a.checked_rem(b).unwrap_or(0)),
            Binary::And => AND,
            Binary::Or => OR,
            Binary::Xor => XOR,
            Binary::ShiftLeft => kernel!($ty, |a, b| a.wrapping_shl(b as u32)),
            Binary::ShiftRight => kernel!($ty, |a, b| a.wrapping_shr(b as u32)),
            Binary::ShiftRightUnsigned => {
                kernel!($ty, |a, b| (a as $unsigned).wrapping_shr(b as u32) as $ty)
            }
            other => comparisons!($ty, other),
        }
    };
}

macro_rules! reals {
    ($ty:ty, $operator:expr) => {
        match $operator {
            Binary::Add => kernel!($ty, |a, b| a + b),
            Binary::Subtract => kernel!($ty, |a, b| a - b),
            Binary::Multiply => kernel!($ty, |a, b| a * b),
            Binary::Divide => kernel!($ty, |a, b| a / b),
            Binary::Remainder => kernel!($ty, |a, b| a % b),
            other => comparisons!($ty, other),
        }
    };
}

pub const AND: Kernel = kernel!(i64, |a, b| a & b);
pub const OR: Kernel = kernel!(i64, |a, b| a | b);
pub const XOR: Kernel = kernel!(i64, |a, b| a ^ b);
pub const IS_ZERO: Kernel = kernel!(i64, |a, _| a == 0);
pub const ROUND: Kernel = kernel!(f64, |a, _| math::round(a));

/// Both operands are of the type `ty`.
pub fn binary(operator: Binary, ty: Type) -> Option<Kernel> {
    Some(match (ty, operator) {
        (Type::Bool, Binary::And | Binary::Or | Binary::Xor | Binary::Equal | Binary::NotEqual)
        | (Type::Long, _) => integers!(i64, u64, operator),
        (Type::Int, _) => integers!(i32, u32, operator),
        (Type::Float, _) => reals!(f32, operator),
        (Type::Double, _) => reals!(f64, operator),
        _ => return None,
    })
}

pub fn conversion(from: Type, to: Type) -> Option<Kernel> {
    Some(match (from <= Type::Long, to) {
        (true, Type::Int) => kernel!(i64, |a, _| a as i32),
        (true, Type::Float) => kernel!(i64, |a, _| a as f32),
        (true, Type::Double) => kernel!(i64, |a, _| a as f64),
        (false, Type::Int) => kernel!(f64, |a, _| a as i32),
        (false, Type::Long) => kernel!(f64, |a, _| a as i64),
        (false, Type::Float) => kernel!(f64, |a, _| a as f32),
        _ => return None,
    })
}

/// The functions that are a few instructions, which a call for each value would slow down.
pub fn math(name: &str, arity: usize) -> Option<Kernel> {
    Some(match (name, arity) {
        ("sqrt", 1) => kernel!(f64, |a, _| a.sqrt()),
        ("abs", 1) => kernel!(f64, |a, _| a.abs()),
        ("max", 2) => kernel!(f64, math::max),
        ("min", 2) => kernel!(f64, math::min),
        ("pow", 2) => kernel!(f64, math::pow),
        ("saturation", 2) => kernel!(f64, crate::library::scoring::saturation),
        _ => return None,
    })
}
