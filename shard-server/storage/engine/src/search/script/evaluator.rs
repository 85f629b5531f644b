//! Runs one script on one segment, and encodes its results as a column would hold them.

use std::sync::Arc;

use sakuin_plan::number::{encode_f64, encode_i64};
use sakuin_plan::{DocId, ScriptValues, ValueType};
use sakuin_script::batch::{Batch, Column, Kind};
use sakuin_script::{Constant, Context, Heap, MAX_STEPS, Object, Program, Runner, Value};

use super::ScriptFailure;
use super::document::{Document, Rows, SegmentContext, kind_of};
use super::encoding::{bytes_value, encode_bytes, encode_number, number_value};
use super::memo::Memo;
use crate::search::Searcher;
use crate::segment::NumericColumn;

type Result<T> = std::result::Result<T, ScriptFailure>;
type Columns<'a> = Vec<(Option<&'a NumericColumn>, ValueType)>;

/// Fewer rows than this go to the interpreter, which has less to set up.
const MIN_BATCH_ROWS: usize = 4;
/// The most values that a script may give for one document.
const MAX_VALUES: usize = 10_000;
/// With a memo, the parameters are checked for changes after each run.
const MAX_MEMO_PARAMS_BYTES: usize = 8 << 10;

pub struct Evaluator<'a> {
    values: Arc<ScriptValues>,
    document: Document<'a>,
    /// The results for the latest document.
    results: Vec<Value>,
    /// `Some(None)` if the script cannot run on batches.
    batch: Option<Option<(Batch, Columns<'a>)>>,
    /// `None` if the results depend on more than the columns, or if the inputs seldom repeat.
    memo: Option<Memo>,
    buffer: Vec<u64>,
    runner: Runner,
}

impl<'a> Evaluator<'a> {
    pub fn new(searcher: &Searcher<'a>, values: &Arc<ScriptValues>, ord: usize) -> Result<Self> {
        let (segment, cancellation) =
            (searcher.view().segment(ord), searcher.breaker().cancellation().clone());
        Self::within(
            SegmentContext { segment, cancellation, parse_source: searcher.source_parser() },
            values,
        )
    }

    pub(super) fn within(context: SegmentContext<'a>, values: &Arc<ScriptValues>) -> Result<Self> {
        let runner = Runner::new(&values.script, context.cancellation.clone());
        let runner = runner.map_err(|error| ScriptFailure::of(values, error))?;
        let Program { uses_score, uses_source, varies, .. } = *runner.program();
        let has_few_params =
            Constant::entries_bytes(&values.script.params) <= MAX_MEMO_PARAMS_BYTES;
        Ok(Self {
            runner,
            memo: (has_few_params && !(uses_score || uses_source || varies)).then(Memo::default),
            values: values.clone(),
            document: Document::new(context, values),
            results: Vec::new(),
            batch: None,
            buffer: Vec::new(),
        })
    }

    fn fail(&self, error: sakuin_script::Error) -> ScriptFailure {
        ScriptFailure::of(&self.values, error)
    }

    fn unless_ignored<T: Default>(&self, error: sakuin_script::Error) -> Result<T> {
        if self.values.ignores_errors && !error.is_fatal() {
            Ok(T::default())
        } else {
            Err(self.fail(error))
        }
    }

    pub(super) fn with_result<T>(
        &mut self,
        doc: DocId,
        read: impl FnOnce(&Value, &Heap) -> sakuin_script::Result<T>,
    ) -> Result<T> {
        (self.document.doc, self.memo) = (doc, None);
        self.runner.set("_score", Value::Double(0.0));
        let result = self.runner.run(&mut self.document).map_err(|error| self.fail(error))?;
        self.runner.heap().allow_steps(MAX_STEPS);
        read(&result, self.runner.heap()).map_err(|error| self.fail(error))
    }

    /// Fills `self.results`, leaving out nulls.
    fn run(&mut self, doc: DocId, score: f64) -> sakuin_script::Result<()> {
        self.results.clear();
        self.document.doc = doc;
        self.memo.take_if(|memo| !memo.is_useful());
        let Some(memo) = &mut self.memo else { return self.interpret(score) };
        let key = self.document.memo_key();
        if let Some(known) = memo.get(key.as_ref()) {
            self.results.extend_from_slice(known);
            self.runner.heap().allow_steps(MAX_STEPS);
            return self.runner.heap().step(1 + known.len());
        }
        let outcome = self.interpret(score);
        // A script can keep state from one document to the next in its parameters.
        self.memo
            .take_if(|_| !Constant::is_unchanged(&self.values.script.params, self.runner.params()));
        if let (Ok(()), Some(memo), Some(key)) = (&outcome, &mut self.memo, key) {
            memo.insert(key, &self.results);
        }
        outcome
    }

    fn interpret(&mut self, score: f64) -> sakuin_script::Result<()> {
        if self.runner.program().uses_score {
            self.runner.set("_score", Value::Double(score));
        }
        if self.values.input.is_none() {
            return self.run_once();
        }
        let mut inputs = Vec::new();
        self.document.input(&mut inputs)?;
        inputs.into_iter().try_for_each(|input| {
            let input = match (&input, input.as_object()) {
                (_, Some(Object::Date(date))) => Value::Long(date.millis()),
                (Value::Bool(flag), _) => Value::Long((*flag).into()),
                (Value::Long(whole), _)
                    if matches!(self.values.output, ValueType::DOUBLE | ValueType::Counted) =>
                {
                    Value::Double(*whole as f64)
                }
                _ => input,
            };
            self.runner.set("_value", input);
            self.run_once()
        })
    }

    fn run_once(&mut self) -> sakuin_script::Result<()> {
        let result = self.runner.run(&mut self.document)?;
        match self.values.script.context {
            Context::RuntimeField => self.results.extend_from_slice(self.runner.emitted()),
            Context::Aggregation if result.is_collection() => {
                self.results.extend(result.items(self.runner.heap())?)
            }
            // A score or a number to sort by is 0 if the script ends without `return`.
            Context::Score if result.is_null() && self.values.output == ValueType::DOUBLE => {
                self.results.push(Value::Double(0.0))
            }
            _ => self.results.push(result),
        }
        self.results.retain(|result| !result.is_null());
        if self.results.len() > MAX_VALUES {
            let reason = format!("a script gave more than [{MAX_VALUES}] values for one document");
            return Err(sakuin_script::Error::illegal_argument(reason));
        }
        Ok(())
    }

    /// Appends a row's numbers, in ascending order.
    pub fn numbers(&mut self, doc: DocId, score: f64, numbers: &mut Vec<u64>) -> Result<()> {
        let (start, is_lenient) =
            (numbers.len(), self.values.script.context == Context::Aggregation);
        let encoded = self.run(doc, score).and_then(|()| {
            self.results.iter().try_for_each(|result| {
                encode_number(self.values.output, result, is_lenient)
                    .map(|number| numbers.push(number))
            })
        });
        numbers[start..].sort_unstable();
        encoded.or_else(|error| {
            numbers.truncate(start);
            self.unless_ignored(error)
        })
    }

    /// A row's byte strings, sorted and distinct.
    pub fn strings(&mut self, doc: DocId, score: f64) -> Result<Vec<Vec<u8>>> {
        let encoded = self.run(doc, score).and_then(|()| {
            let encode = |result| encode_bytes(self.values.output, result, self.runner.heap());
            self.results.iter().map(encode).collect()
        });
        let mut strings: Vec<_> = encoded.or_else(|error| self.unless_ignored(error))?;
        strings.sort_unstable();
        strings.dedup();
        Ok(strings)
    }

    /// A runtime field's values, as another script reads them.
    pub(super) fn doc_values(&mut self, doc: DocId, values: &mut Vec<Value>) -> Result<()> {
        let (ty, mut numbers) = (self.values.output, Vec::new());
        if ty.is_bytes() {
            values.extend(self.strings(doc, 0.0)?.iter().map(|bytes| bytes_value(ty, bytes)));
        } else {
            self.numbers(doc, 0.0, &mut numbers)?;
            values.extend(numbers.into_iter().map(|number| number_value(ty, number)));
        }
        Ok(())
    }

    /// Replaces `numbers` with those of all `docs`. If each has exactly one, it returns true.
    /// Otherwise `owners` has the index in `docs` of each number. `scores` may be empty.
    ///
    /// A row for which the script fails has no number, unless `on_failure` ends the read.
    pub(crate) fn read(
        &mut self,
        (docs, scores): (&[DocId], &[f64]),
        (owners, numbers): (&mut Vec<u32>, &mut Vec<u64>),
        on_failure: &mut dyn FnMut(DocId, ScriptFailure) -> crate::search::Result<()>,
    ) -> crate::search::Result<bool> {
        owners.clear();
        let pending = self.read_batch(docs, scores, numbers)?;
        if pending.as_ref().is_some_and(Vec::is_empty) {
            return Ok(true);
        }
        let computed = std::mem::take(numbers);
        let mut pending = pending.map(|rows| rows.into_iter().peekable());
        for (index, &doc) in docs.iter().enumerate() {
            if pending.as_mut().is_some_and(|rows| rows.next_if_eq(&index).is_none()) {
                numbers.push(computed[index]);
            } else if let Err(failure) =
                self.numbers(doc, scores.get(index).copied().unwrap_or(0.0), numbers)
            {
                on_failure(doc, failure)?;
            }
            owners.resize(numbers.len(), index as u32);
        }
        Ok(owners.iter().copied().eq(0..docs.len() as u32))
    }

    /// Sets one number for each row. Returns the rows that need the interpreter, or `None` if all do.
    fn read_batch(
        &mut self,
        docs: &[DocId],
        scores: &[f64],
        numbers: &mut Vec<u64>,
    ) -> Result<Option<Vec<usize>>> {
        numbers.clear();
        let is_worthwhile = docs.len() >= MIN_BATCH_ROWS && self.values.input.is_none();
        // Without an early exit, the comparisons are vectorised.
        let ascends = || docs.iter().zip(&docs[1..]).fold(true, |all, (a, b)| all & (a < b));
        let kind = kind_of(self.values.output).filter(|_| is_worthwhile && ascends());
        let Some(kind) = kind else { return Ok(None) };
        let compile = || {
            let column_of = |name: &str| {
                let (column, ty) = self.document.number_column(name)?;
                Some(Column {
                    kind: kind_of(ty)?,
                    is_dense: column.is_some_and(|it| it.is_dense()),
                    max_values: column.map_or(0, NumericColumn::max_values),
                })
            };
            let batch = Batch::compile(&mut self.runner, &column_of, kind)?;
            let columns = batch.fields().iter().map(|name| self.document.number_column(name));
            let columns = columns.collect::<Option<_>>()?;
            Some((batch, columns))
        };
        let Some((batch, columns)) = self.batch.get_or_insert_with(compile) else {
            return Ok(None);
        };
        let rows = &mut Rows { docs, scores, columns, buffer: &mut self.buffer };
        let (results, fails) =
            batch.run(docs.len(), rows).map_err(|error| ScriptFailure::of(&self.values, error))?;
        match kind {
            Kind::Double => {
                numbers.extend(results.iter().map(|bits| encode_f64(f64::from_bits(*bits))))
            }
            _ => numbers.extend(results.iter().map(|bits| encode_i64(*bits as i64))),
        }
        let Some(fails) = fails.filter(|it| it.iter().fold(0, |any, fails| any | fails) != 0)
        else {
            return Ok(Some(Vec::new()));
        };
        Ok(Some((0..docs.len()).filter(|index| fails[*index] != 0).collect()))
    }
}
