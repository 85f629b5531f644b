//! Gives a script one segment's documents: `doc[field]` from its columns, and `params._source` from
//! its stored documents.

use std::cell::OnceCell;
use std::io;
use std::sync::Arc;

use foldhash::HashMap;
use sakuin_limits::Cancellation;
use sakuin_plan::number::{decode_f64, decode_i64};
use sakuin_plan::{DocField, DocId, NumberFormat, ScriptValues, ValueType};
use sakuin_script::batch::{Documents, Kind};
use sakuin_script::{Error, Heap, Inputs, Result, Text, Value};

use super::encoding::{bytes_value, number_value};
use super::{Evaluator, SourceParser, memo};
use crate::search::SearchError;
use crate::segment::{NumericColumn, Segment, StoredReader, StringColumn};

/// A field's decoded terms are kept until they take this much.
const TERM_CACHE_BYTES: usize = 256 << 10;

/// What is needed to run a script on one segment.
#[derive(Clone)]
pub(super) struct SegmentContext<'a> {
    pub segment: &'a Segment,
    pub cancellation: Cancellation,
    pub parse_source: Option<SourceParser>,
}

pub(super) struct Document<'a> {
    context: SegmentContext<'a>,
    values: Arc<ScriptValues>,
    pub doc: DocId,
    /// By position in `values.fields`, and then the input. Each is opened when it is first read.
    fields: Vec<Option<Box<OpenField<'a>>>>,
    /// The columns that the script reads. `None` if it reads anything else of a document.
    columns: OnceCell<Option<Vec<&'a NumericColumn>>>,
    stored: StoredReader<'a>,
    /// The `_source` of a document, once the script has asked for it.
    source: Option<(DocId, Value)>,
}

enum OpenField<'a> {
    Numbers(&'a NumericColumn, ValueType),
    Strings { column: StringColumn<'a>, ty: ValueType, terms: HashMap<u64, Value>, bytes: usize },
    Constant(Option<Value>),
    Script(Box<Evaluator<'a>>),
}

/// A fault of the engine ends the script, which cannot catch it.
fn fault(error: impl Into<SearchError>) -> Error {
    match error.into() {
        SearchError::Memory(shortage) => shortage.into(),
        SearchError::Script(failure) => failure.error.without_position(),
        other => Error::new("InternalError", other.to_string()),
    }
}

impl<'a> Document<'a> {
    pub fn new(context: SegmentContext<'a>, values: &Arc<ScriptValues>) -> Self {
        Self {
            stored: StoredReader::new(context.segment),
            context,
            values: values.clone(),
            doc: 0,
            fields: std::iter::repeat_with(|| None).take(values.fields.len() + 1).collect(),
            columns: OnceCell::new(),
            source: None,
        }
    }

    #[inline]
    fn position(&self, name: &str) -> Option<usize> {
        self.values.fields.binary_search_by(|(known, _)| known.as_str().cmp(name)).ok()
    }

    #[inline]
    fn named(&mut self, name: &str) -> Result<&mut OpenField<'a>> {
        let unmapped =
            || Error::illegal_argument(format_args!("No field found for [{name}] in mapping"));
        self.field(self.position(name).ok_or_else(unmapped)?)
    }

    #[inline]
    fn field(&mut self, position: usize) -> Result<&mut OpenField<'a>> {
        Ok(match &mut self.fields[position] {
            Some(open) => open,
            closed => {
                let field = self.values.fields.get(position).map(|(_, field)| field);
                closed.insert(Box::new(self.context.open(field.or(self.values.input.as_ref()))?))
            }
        })
    }

    /// Appends the values of the field that an aggregation's script transforms.
    pub fn input(&mut self, values: &mut Vec<Value>) -> Result<()> {
        let doc = self.doc;
        self.field(self.values.fields.len())?.read(doc, values)
    }

    /// All that the script can read of the document, if that is a few values of stored columns.
    pub fn memo_key(&self) -> Option<memo::Key> {
        let (mut inputs, segment) = (memo::Key::new(), self.context.segment);
        let fields = self.values.fields.iter().map(|(_, field)| field).chain(&self.values.input);
        let column = |field: &DocField| match field {
            DocField::Column(name, _) => segment.any_column(name).ok()?.map(Some).or_else(|| {
                // A field with only postings is read as field data.
                segment.inverted(name).ok()?.is_none().then_some(None)
            }),
            DocField::Constant(_) | DocField::Unavailable(_) => Some(None),
            DocField::Script(_) => None,
        };
        let columns = self.columns.get_or_init(|| {
            Some(fields.map(column).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
        });
        for column in columns.as_ref()? {
            let values = column.values(self.doc);
            if inputs.len() + values.len() >= inputs.inline_size() {
                return None;
            }
            inputs.push(values.len() as u64);
            inputs.extend(values);
        }
        Some(inputs)
    }

    /// The field's column and type, if it can be read a batch at a time.
    pub fn number_column(&self, name: &str) -> Option<(Option<&'a NumericColumn>, ValueType)> {
        match &self.values.fields[self.position(name)?].1 {
            DocField::Column(field, ty) => Some((self.context.segment.numbers(field).ok()?, *ty)),
            _ => None,
        }
    }
}

impl<'a> SegmentContext<'a> {
    fn open(&self, field: Option<&DocField>) -> Result<OpenField<'a>> {
        let absent = OpenField::Constant(None);
        Ok(match field {
            Some(&DocField::Column(ref name, ty)) if ty.is_bytes() => {
                let column = self.segment.strings(name, &self.cancellation).map_err(fault)?;
                column.map_or(absent, |column| OpenField::Strings {
                    column,
                    ty,
                    terms: HashMap::default(),
                    bytes: 0,
                })
            }
            Some(DocField::Column(name, ty)) => self
                .segment
                .numbers(name)
                .map_err(fault)?
                .map_or(absent, |it| OpenField::Numbers(it, *ty)),
            Some(DocField::Constant(text)) => {
                OpenField::Constant(text.as_deref().map(Text::new).map(Value::Text))
            }
            Some(DocField::Script(values)) => {
                OpenField::Script(Box::new(Evaluator::within(self.clone(), values).map_err(fault)?))
            }
            Some(DocField::Unavailable(reason)) => return Err(Error::illegal_argument(reason)),
            None => absent,
        })
    }
}

impl OpenField<'_> {
    #[inline]
    fn read(&mut self, doc: DocId, values: &mut Vec<Value>) -> Result<()> {
        match self {
            Self::Numbers(column, ty) => {
                values.extend(column.values(doc).map(|it| number_value(*ty, it)))
            }
            Self::Constant(value) => values.extend(value.clone()),
            Self::Script(evaluator) => evaluator.doc_values(doc, values).map_err(fault)?,
            Self::Strings { column, ty, terms, bytes } => {
                if *bytes > TERM_CACHE_BYTES {
                    (*terms, *bytes) = Default::default();
                }
                let unknown: Vec<_> =
                    column.ordinals().values(doc).filter(|it| !terms.contains_key(it)).collect();
                if !unknown.is_empty() {
                    let mut ordinals = unknown.iter();
                    let decode = |term: &[u8]| {
                        *bytes += 64 + term.len();
                        terms.extend(
                            ordinals.next().map(|ordinal| (*ordinal, bytes_value(*ty, term))),
                        );
                    };
                    column.terms(&unknown, decode).map_err(fault)?;
                }
                values
                    .extend(column.ordinals().values(doc).filter_map(|it| terms.get(&it).cloned()));
            }
        }
        Ok(())
    }
}

impl Inputs for Document<'_> {
    fn now_ms(&self) -> i64 {
        self.values.now_ms
    }

    fn has_field(&self, field: &str) -> bool {
        self.position(field).is_some()
    }

    fn doc_values(&mut self, field: &str, values: &mut Vec<Value>) -> Result<()> {
        let doc = self.doc;
        self.named(field)?.read(doc, values)
    }

    fn doc_count(&mut self, field: &str) -> Result<usize> {
        let (doc, mut values) = (self.doc, Vec::new());
        match self.named(field)? {
            OpenField::Numbers(column, _) => Ok(column.values(doc).len()),
            OpenField::Strings { column, .. } => Ok(column.ordinals().values(doc).len()),
            other => other.read(doc, &mut values).map(|()| values.len()),
        }
    }

    fn source(&mut self, heap: &Heap) -> Result<Value> {
        let Some((parse, visible)) = self.context.parse_source.zip(self.values.source.as_ref())
        else {
            return Err(Error::illegal_state("[_source] is not available to this script"));
        };
        let roots = self.context.segment.rows_at(None);
        let root = roots.and_then(|roots| roots.next(self.doc)).unwrap_or(self.doc);
        if let Some((_, source)) = self.source.as_ref().filter(|(known, _)| *known == root) {
            return Ok(source.clone());
        }
        self.source = None;
        let mut read = || -> io::Result<_> {
            let record = self.stored.get(root)?;
            Ok(parse(record.doc()?.source, visible, heap))
        };
        let source = read().map_err(fault)??;
        Ok(self.source.insert((root, source)).1.clone())
    }
}

pub(super) fn kind_of(ty: ValueType) -> Option<Kind> {
    Some(match ty {
        ValueType::Number(NumberFormat::Signed) => Kind::Long,
        ValueType::Number(NumberFormat::Float | NumberFormat::Scaled(_)) => Kind::Double,
        ValueType::Boolean => Kind::Bool,
        ValueType::Date => Kind::Date,
        _ => return None,
    })
}

/// A batch of rows, which strictly ascend, and the columns that a script reads.
pub(super) struct Rows<'r> {
    pub docs: &'r [DocId],
    /// May be empty.
    pub scores: &'r [f64],
    pub columns: &'r [(Option<&'r NumericColumn>, ValueType)],
    pub buffer: &'r mut Vec<u64>,
}

impl Documents for Rows<'_> {
    fn values(&mut self, field: usize, nth: usize, values: &mut [u64]) -> Result<()> {
        let (Some(column), ty) = self.columns[field] else { return Ok(()) };
        if column.is_dense() {
            column.read_dense(self.docs, self.buffer);
        } else {
            self.buffer.clear();
            self.buffer.resize(self.docs.len(), 0);
            let buffer = &mut self.buffer[..];
            let set = |at: usize, value| buffer[at] = value;
            if nth == 0 {
                column.each_end(self.docs, false, set)
            } else {
                column.each_nth(self.docs, nth, set)
            }
        }
        let pairs = values.iter_mut().zip(&*self.buffer);
        match ty {
            ValueType::Number(NumberFormat::Float) => {
                pairs.for_each(|(to, from)| *to = decode_f64(*from).to_bits())
            }
            ValueType::Number(format @ NumberFormat::Scaled(_)) => {
                pairs.for_each(|(to, from)| *to = format.to_f64(*from).to_bits());
            }
            // A document without a value must still be 0 or 1.
            ValueType::Boolean => pairs.for_each(|(to, from)| *to = from & 1),
            _ => pairs.for_each(|(to, from)| *to = decode_i64(*from) as u64),
        }
        Ok(())
    }

    fn counts(&mut self, field: usize, counts: &mut [u64]) -> Result<()> {
        counts.fill(0);
        if let Some(column) = self.columns[field].0 {
            let (indexes, rows) = column.rows_of(self.docs);
            indexes
                .iter()
                .zip(rows)
                .for_each(|(at, rows)| counts[*at as usize] = rows.len() as u64);
        }
        Ok(())
    }

    fn scores(&mut self, scores: &mut [u64]) {
        scores[self.scores.len().min(self.docs.len())..].fill(0);
        scores.iter_mut().zip(self.scores).for_each(|(to, from)| *to = from.to_bits());
    }
}
