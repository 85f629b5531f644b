//! A mapped leaf field: its type and parameters, and how a value is indexed into terms and columns.

use std::sync::{Arc, LazyLock};

use sakuin_analysis::Tokens;
use sakuin_limits::BufferBudget;
use sakuin_plan::{
    ID_FIELD, IndexedDoc, MAX_TERM_BYTES, PRIMARY_TERM_FIELD, SEQ_NO_FIELD, VERSION_FIELD,
};
use serde_json::Value;

use super::params::Definition;
use super::types::token_count::TokenCounter;
use super::types::{binary, boolean, constant, ip};
use super::{Date, Feature, Flattened, Keyword, Number, Range, Scalar, Text};
use super::{FIELD_NAMES, IGNORED_FIELD, ROUTING_FIELD};
use crate::settings::NamedSimilarity;
use crate::{Error, Result};

#[derive(Debug, Clone)]
pub struct Field {
    /// The full dotted name, which the engine uses too.
    pub name: String,
    pub type_name: &'static str,
    pub kind: FieldKind,
    pub indexed: bool,
    pub doc_values: bool,
    pub stored: bool,
    pub null_value: Option<Value>,
    /// The path of the innermost nested object that contains it.
    pub nested_path: Option<String>,
    /// The paths in `_source` that supply its values: its own (or a multi-field's parent's), then
    /// those of the fields that `copy_to` it.
    pub source_paths: Vec<String>,
    /// A factor in the scores of its term queries.
    pub(crate) boost: f32,
    pub(crate) similarity: NamedSimilarity,
    /// Set for a `token_count` field.
    pub(super) token_counter: Option<TokenCounter>,
    /// Set for a runtime field, which has no column: see [`Self::column`].
    pub runtime: Option<Arc<super::runtime::RuntimeScript>>,
    pub(crate) ignore_malformed: bool,
    pub(crate) nested_depth: usize,
    pub(crate) copy_to: Vec<String>,
    /// With those that its multi-fields have in turn.
    pub(crate) multi_fields: Vec<Arc<Field>>,
}

#[derive(Debug, Clone)]
pub enum FieldKind {
    Text(Text),
    Keyword(Keyword),
    /// `constant_keyword`. `None` until the mapping or the first document sets the value.
    Constant(Option<String>),
    Flattened(Flattened),
    Number(Number),
    Date(Date),
    Boolean,
    Ip,
    Binary,
    GeoPoint,
    Range(Range),
    /// `rank_feature` or `rank_features`.
    Feature(Feature),
    /// `_id`.
    Id,
    /// `_index`. Only the caller knows its value.
    Index,
}

/// The document being built, with the token buffer and the memory accounting used to build it.
pub(crate) struct Sink<'a> {
    pub doc: &'a mut IndexedDoc,
    pub tokens: &'a mut Tokens,
    pub growth: &'a mut BufferBudget,
}

impl Sink<'_> {
    /// Checks the document's size in memory. `copy_to`, multi-fields and long names can make it
    /// many times the size of its source.
    #[inline]
    pub fn check_size(&mut self) -> Result<()> {
        const MAX_BYTES: usize = 256 << 20;
        let bytes = self.doc.memory_used();
        if bytes > MAX_BYTES {
            return Err(Error::mapper_parsing(format!(
                "the document is too large: its values take over {MAX_BYTES} bytes to index"
            )));
        }
        Ok(self.growth.allow(bytes)?)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum IndexOutcome {
    Accepted,
    /// The value is longer than `ignore_above`.
    Ignored,
}

pub(super) fn metadata(name: &str) -> Option<&'static Arc<Field>> {
    static FIELDS: LazyLock<[Arc<Field>; 7]> = LazyLock::new(|| {
        let keyword = || FieldKind::Keyword(Keyword::default());
        let long = || FieldKind::Number(Number::LONG);
        [
            (ID_FIELD, FieldKind::Id),
            ("_index", FieldKind::Index),
            (IGNORED_FIELD, keyword()),
            (ROUTING_FIELD, keyword()),
            (SEQ_NO_FIELD, long()),
            (VERSION_FIELD, long()),
            (PRIMARY_TERM_FIELD, long()),
        ]
        .map(|(name, kind)| Arc::new(Field::plain(name, name, kind)))
    });
    FIELDS.iter().find(|field| field.name == name)
}

impl Field {
    pub(super) fn plain(name: &str, type_name: &'static str, kind: FieldKind) -> Self {
        Self {
            name: name.to_owned(),
            type_name,
            indexed: true,
            doc_values: !matches!(kind, FieldKind::Id | FieldKind::Index),
            kind,
            stored: false,
            null_value: None,
            nested_path: None,
            source_paths: Vec::new(),
            boost: 1.0,
            similarity: NamedSimilarity::default(),
            token_counter: None,
            runtime: None,
            ignore_malformed: false,
            nested_depth: 0,
            copy_to: Vec::new(),
            multi_fields: Vec::new(),
        }
    }

    pub(super) fn new(definition: &Definition, kind: FieldKind) -> Result<Self> {
        let lenient =
            definition.limits.ignore_malformed && definition.has_param("ignore_malformed");
        let field = Self {
            indexed: definition.flag("index", !matches!(kind, FieldKind::Binary)),
            doc_values: match kind {
                FieldKind::Text(_) => definition.flag("fielddata", false),
                FieldKind::Feature(_) => false,
                _ => definition.flag("doc_values", true),
            },
            stored: definition.flag("store", false),
            null_value: definition.json.get("null_value").cloned(),
            ignore_malformed: definition.flag("ignore_malformed", lenient),
            boost: definition.get("boost").as_f64().map_or(1.0, |boost| boost as f32),
            token_counter: TokenCounter::of(definition)?,
            ..Self::plain(definition.name, definition.type_name, kind)
        };
        if let Some(value) = &field.null_value {
            let (doc, tokens) = &mut Default::default();
            let sink = &mut Sink { doc, tokens, growth: &mut BufferBudget::unlimited() };
            let checked = match field.kind {
                FieldKind::Flattened(_) => Scalar::new(value).map(|_| IndexOutcome::Accepted),
                _ => field.index_json(value, sink),
            };
            checked.map_err(|cause| {
                let (name, why) = (&field.name, cause.reason());
                Error::mapper_parsing(format!(
                    "Error parsing [null_value] on field [{name}]: {why}"
                ))
            })?;
        }
        Ok(field)
    }

    pub fn is_version(&self) -> bool {
        matches!(&self.kind, FieldKind::Keyword(keyword) if keyword.is_version)
    }

    /// Whether a single value can be a JSON object, or for a geo point an array.
    pub(crate) fn is_structured(&self) -> bool {
        matches!(
            self.kind,
            FieldKind::GeoPoint
                | FieldKind::Range(_)
                | FieldKind::Flattened(_)
                | FieldKind::Feature(_)
        )
    }

    #[inline]
    pub(crate) fn index(&self, value: &Scalar, sink: &mut Sink) -> Result<IndexOutcome> {
        let encoded = match &self.kind {
            FieldKind::Keyword(keyword) => return keyword.index(self, &value.text, sink),
            FieldKind::Text(text) => {
                return text.index(self, &value.text, sink).map(|()| IndexOutcome::Accepted);
            }
            FieldKind::Number(_) if let Some(counter) = &self.token_counter => {
                counter.encode(&value.text, sink.tokens, sink.growth.another())?
            }
            FieldKind::Number(_) if value.text.is_empty() => return self.index_null(sink),
            FieldKind::Number(number) => number.encode(value)?,
            FieldKind::Date(date) => date.encode(value)?,
            FieldKind::Boolean => {
                let encoded = boolean::encode(value)?;
                if self.indexed {
                    sink.doc.term(&self.name, boolean::term(encoded));
                }
                encoded
            }
            FieldKind::Ip => return Ok(self.add_bytes(&ip::ip_bytes(&value.text)?, sink.doc)),
            FieldKind::Binary => return Ok(self.add_bytes(&binary::decode(&value.text)?, sink.doc)),
            FieldKind::Constant(constant) => return constant::check(self, constant, &value.text),
            FieldKind::GeoPoint
            | FieldKind::Range(_)
            | FieldKind::Flattened(_)
            | FieldKind::Feature(_) => {
                return self.index_json(&Value::from(&*value.text), sink);
            }
            FieldKind::Id | FieldKind::Index => return Ok(IndexOutcome::Accepted),
        };
        Ok(self.add_number(encoded, sink.doc))
    }

    pub(crate) fn index_json(&self, value: &Value, sink: &mut Sink) -> Result<IndexOutcome> {
        match &self.kind {
            FieldKind::GeoPoint => Ok(self.add_number(self.point(value)?.encode(), sink.doc)),
            FieldKind::Range(range) => Ok(self.add_bytes(&range.encode(value)?, sink.doc)),
            FieldKind::Flattened(flattened) => flattened.index(self, value, sink),
            FieldKind::Feature(feature) => feature.index(self, value, sink),
            _ => self.index(&Scalar::new(value)?, sink),
        }
    }

    pub(crate) fn index_null(&self, sink: &mut Sink) -> Result<IndexOutcome> {
        match &self.null_value {
            // An empty string means null for a number, so indexing this `null_value` would recurse
            // forever.
            Some(value) if value == "" && matches!(self.kind, FieldKind::Number(_)) => {
                Ok(IndexOutcome::Accepted)
            }
            Some(count) if self.token_counter.is_some() => {
                Ok(self.add_number(Number::LONG.encode(&Scalar::new(count)?)?, sink.doc))
            }
            Some(value) if !matches!(self.kind, FieldKind::Flattened(_)) => {
                self.index_json(value, sink)
            }
            _ => Ok(IndexOutcome::Accepted),
        }
    }

    /// Types without postings are searched through their column, so they have one if either `index`
    /// or `doc_values` is set.
    pub(super) fn has_column(&self) -> bool {
        let has_postings =
            matches!(self.kind, FieldKind::Text(_) | FieldKind::Keyword(_) | FieldKind::Id);
        self.doc_values || (self.indexed && !has_postings)
    }

    /// Records in `_field_names` that the document has a value, for `exists` queries that have no
    /// column to check.
    pub(super) fn mark_present(&self, doc: &mut IndexedDoc) {
        if self.indexed || self.stored {
            doc.term(FIELD_NAMES, self.name.as_bytes());
        }
    }

    #[inline]
    fn add_number(&self, encoded: u64, doc: &mut IndexedDoc) -> IndexOutcome {
        if self.has_column() {
            doc.number(&self.name, encoded)
        } else {
            self.mark_present(doc)
        }
        IndexOutcome::Accepted
    }

    fn add_bytes(&self, bytes: &[u8], doc: &mut IndexedDoc) -> IndexOutcome {
        if self.has_column() {
            doc.bytes(&self.name, bytes)
        } else {
            self.mark_present(doc)
        }
        IndexOutcome::Accepted
    }

    #[inline]
    pub(super) fn check_term(&self, term: &str) -> Result<()> {
        if term.len() <= MAX_TERM_BYTES {
            return Ok(());
        }
        Err(Error::illegal_argument(format!(
            "Document contains at least one immense term in field=\"{}\" (whose UTF8 encoding is \
             longer than the max length {MAX_TERM_BYTES})",
            self.name
        )))
    }
}
