//! Runs a script's arithmetic over a batch of documents, one operation at a time.
//!
//! The script is first specialised for its parameters and its fields' types, which leaves a list of
//! operations on columns of numbers. Both branches of a condition are computed, and one is selected.
//! A document for which the script would fail, or for which the list cannot give the exact result,
//! is marked, and the caller gives it to the interpreter.

mod compile;
mod dates;
mod kernels;
mod statements;

use sakuin_datetime::TimeZone;

use crate::library::date_methods::LocalField;
use crate::library::scoring::{Decay, Origin};
use crate::{Result, Runner};
use kernels::Kernel;

/// What a field's values are, or what the script is to give. Each is held as 64 bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// 0 or 1.
    Bool,
    /// The bits of an `i64`.
    Long,
    /// The bits of an `f64`.
    Double,
    /// Milliseconds since 1970, as a `Long`.
    Date,
}

/// A field of numbers.
#[derive(Debug, Clone, Copy)]
pub struct Column {
    pub kind: Kind,
    /// Whether every document has exactly one value.
    pub is_dense: bool,
    /// The most values that any document has.
    pub max_values: usize,
}

/// The documents of a batch. A field is its position in [`Batch::fields`].
pub trait Documents {
    /// Sets each document's `nth` value, from 0. It may be anything for a document that has fewer.
    fn values(&mut self, field: usize, nth: usize, values: &mut [u64]) -> Result<()>;
    fn counts(&mut self, field: usize, counts: &mut [u64]) -> Result<()>;
    /// As the bits of an `f64`.
    fn scores(&mut self, scores: &mut [u64]);
}

/// The position of the operation whose result it is.
type Register = usize;

enum Operation {
    Constant(u64),
    Score,
    Value(usize, usize),
    Count(usize),
    Kernel(Kernel, Register, Register),
    Math(fn(f64) -> f64, Register),
    Math2(fn(f64, f64) -> f64, Register, Register),
    Decay(Decay, Register),
    DateField(TimeZone, LocalField, Register),
    Select { condition: Register, then: Register, otherwise: Register },
}

pub struct Batch {
    operations: Vec<Operation>,
    registers: Vec<Vec<u64>>,
    fields: Vec<String>,
    result: Register,
    /// Marks the documents that need the interpreter, if any can.
    fails: Option<Register>,
}

impl Batch {
    /// `None` if the script does more than arithmetic, conditions, calls and loops of a fixed length.
    /// `column_of` gives `None` for a field that is not a column of numbers.
    pub fn compile(
        runner: &mut Runner,
        column_of: &dyn Fn(&str) -> Option<Column>,
        result: Kind,
    ) -> Option<Self> {
        [true, false]
            .into_iter()
            .find_map(|keeps_types| compile::compile(runner, column_of, result, keeps_types))
    }

    pub fn fields(&self) -> &[String] {
        &self.fields
    }

    /// Each document's result, and whether the interpreter must compute it instead (1 or 0). The
    /// second is `None` if the script cannot fail.
    pub fn run(
        &mut self,
        count: usize,
        documents: &mut dyn Documents,
    ) -> Result<(&[u64], Option<&[u64]>)> {
        for (at, operation) in self.operations.iter().enumerate() {
            let (earlier, rest) = self.registers.split_at_mut(at);
            if rest[0].len() < count {
                rest[0].resize(
                    count,
                    if let Operation::Constant(bits) = operation { *bits } else { 0 },
                );
            }
            let (out, of) =
                (&mut rest[0][..count], |register: &Register| &earlier[*register][..count]);
            match operation {
                Operation::Constant(_) => {}
                Operation::Score => documents.scores(out),
                Operation::Value(field, nth) => documents.values(*field, *nth, out)?,
                Operation::Count(field) => documents.counts(*field, out)?,
                Operation::Kernel(kernel, left, right) => kernel(of(left), of(right), out),
                Operation::Math(function, x) => {
                    kernels::each(of(x), of(x), out, |x, _| function(f64::from_bits(x)).to_bits());
                }
                Operation::Math2(function, x, y) => kernels::each(of(x), of(y), out, |x, y| {
                    function(f64::from_bits(x), f64::from_bits(y)).to_bits()
                }),
                Operation::Decay(decay, x) => kernels::each(of(x), of(x), out, |x, _| {
                    let distance = match decay.origin {
                        Origin::Millis(origin) => (x as i64).abs_diff(origin) as f64,
                        Origin::Number(origin) => (f64::from_bits(x) - origin).abs(),
                        Origin::Point(..) => f64::NAN,
                    };
                    decay.at(distance).to_bits()
                }),
                Operation::DateField(zone, field, x) => {
                    kernels::each(of(x), of(x), out, |x, _| dates::read_field(x, zone, *field));
                }
                Operation::Select { condition, then, otherwise } => {
                    let choices = of(then).iter().zip(of(otherwise));
                    for (out, (condition, (then, otherwise))) in
                        out.iter_mut().zip(of(condition).iter().zip(choices))
                    {
                        *out = if *condition != 0 { *then } else { *otherwise };
                    }
                }
            }
        }
        let of = |register: Register| &self.registers[register][..count];
        Ok((of(self.result), self.fails.map(of)))
    }
}
