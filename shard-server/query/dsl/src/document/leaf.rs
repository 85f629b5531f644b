//! Indexes one value of a document into its field, the field's multi-fields and its `copy_to`
//! targets.

use serde_json::{Value, json};

use super::completion;
use super::reader::Next;
use super::walk::DocumentWalker;
use crate::json::{exact_from_source, from_source};
use crate::mapping::{
    Child, Field, FieldKind, FirstValue, IndexOutcome, Scalar, ScalarKind, Sink, Text,
};
use crate::{Error, Result};

/// The limit on an object or array that is a single field value. It is parsed into a tree, which
/// takes many times the memory of its text.
const MAX_STRUCTURED_BYTES: usize = 4 << 20;

pub(super) enum Leaf<'a> {
    Null,
    Scalar(Scalar<'a>),
    /// A geo point, a range, a flattened object or a completion.
    Json(Value),
}

impl<'a> DocumentWalker<'a> {
    /// Reads the value, or array of values, of a mapped field.
    #[inline]
    pub fn field(&mut self, field: &'a Field) -> Result<()> {
        let is_point = matches!(field.kind, FieldKind::GeoPoint);
        let leaf = match self.reader.peek() {
            Next::Scalar => Leaf::Scalar(self.reader.scalar()?),
            Next::Null => self.reader.skip().map(|_| Leaf::Null)?,
            Next::Array if !is_point || self.reader.leading_number().is_none() => {
                return self.each_item(|walker| walker.field(field));
            }
            Next::Array | Next::Object => Leaf::Json(self.json(field)?),
        };
        if is_point && !field.multi_fields.is_empty() {
            return self.index_point(field, &leaf);
        }
        self.index_everywhere(field, &leaf)
    }

    /// A point's multi-fields get its geohash, unless they are points too.
    fn index_point(&mut self, field: &'a Field, leaf: &Leaf) -> Result<()> {
        self.index(field, leaf, &field.name, None)?;
        let text = match leaf {
            Leaf::Json(value) => field.geohash(value),
            Leaf::Scalar(value) => field.geohash(&Value::from(&*value.text)),
            Leaf::Null => field.null_value.as_ref().and_then(|value| field.geohash(value)),
        };
        let geohash =
            text.map(|it| Leaf::Scalar(Scalar { kind: ScalarKind::String, text: it.into() }));
        for multi in &field.multi_fields {
            let value = if matches!(multi.kind, FieldKind::GeoPoint) {
                Some(leaf)
            } else {
                geohash.as_ref()
            };
            value.map_or(Ok(()), |value| self.index(multi, value, &field.name, None))?;
        }
        field.copy_to.iter().try_for_each(|target| self.copy(target, leaf, &field.name))
    }

    /// Reads the value of a key such as `labels.team`, where `labels` is flattened.
    pub fn flattened_key(&mut self, field: &'a Field, key: &str) -> Result<()> {
        let value = self.json(field)?;
        self.index_everywhere(field, &Leaf::Json(json!({key: value})))
    }

    fn json(&mut self, field: &Field) -> Result<Value> {
        let parse = match field.kind {
            FieldKind::Flattened(_) => exact_from_source,
            _ => from_source::<Value>,
        };
        match self.reader.skip()? {
            text if text.len() <= MAX_STRUCTURED_BYTES => Ok(parse(text)?),
            _ => Err(self
                .reader
                .error(&format!("a field's object value is over {MAX_STRUCTURED_BYTES} bytes"))),
        }
    }

    #[inline]
    fn index_everywhere(&mut self, field: &'a Field, leaf: &Leaf) -> Result<()> {
        self.index(field, leaf, &field.name, None)?;
        for multi in &field.multi_fields {
            let Some(texts) = completion::converted_for(field, multi, leaf) else {
                self.index(multi, leaf, &field.name, None)?;
                continue;
            };
            for text in texts {
                let scalar = Scalar { kind: ScalarKind::String, text: text.into() };
                self.index(multi, &Leaf::Scalar(scalar), &field.name, None)?;
            }
        }
        field.copy_to.iter().try_for_each(|target| self.copy(target, leaf, &field.name))
    }

    fn copy(&mut self, target: &str, leaf: &Leaf, origin: &str) -> Result<()> {
        let mut parent = &*self.schema.root;
        let mut rest = Some(target);
        while let Some(path) = rest {
            let name;
            (name, rest) = match path.split_once('.').filter(|_| !parent.is_flat) {
                Some((first, after)) => (first, Some(after)),
                None => (path, None),
            };
            let first_value = match (parent.children.get(name), leaf) {
                (Some(Child::Object(object)), _) => {
                    parent = object;
                    continue;
                }
                (Some(Child::Field(field)), _) => {
                    let mut fields = [field].into_iter().chain(&field.multi_fields);
                    return fields
                        .try_for_each(|it| self.index(it, leaf, origin, Some(it.nested_depth)));
                }
                (Some(Child::Alias), _) | (None, Leaf::Null) => break,
                (None, Leaf::Scalar(value)) if rest.is_none() => FirstValue::Scalar(value),
                (None, _) => FirstValue::Object,
            };
            return self.map_dynamically(parent, name, Some(first_value));
        }
        Ok(())
    }

    /// `origin` is the value's path in the source. With `depth`, the value goes into that enclosing
    /// nested document, or the root, instead of the current one.
    #[inline]
    fn index(
        &mut self,
        field: &Field,
        leaf: &Leaf,
        origin: &str,
        depth: Option<usize>,
    ) -> Result<()> {
        if let (FieldKind::Constant(None), Leaf::Scalar(value)) = (&field.kind, leaf) {
            let mapping = || Ok(json!({"type": "constant_keyword", "value": value.text}));
            return self.dynamic_mappings.add(self.schema, &field.name, mapping);
        }
        let Sink { doc, tokens, growth } = &mut self.sink;
        if let FieldKind::Text(Text { match_only: Some(match_only), .. }) = &field.kind
            && field.indexed
            && field.nested_path.is_none()
        {
            doc.at_depth(0, |doc| doc.origin(&field.name, match_only.origin_kind(), origin));
        }
        let outcome = match depth {
            _ if let Some(completion) = field.completion() => {
                self.index_completion(field, completion, leaf, depth)
            }
            None => leaf.index(field, &mut Sink { doc, tokens, growth }),
            Some(depth) => {
                doc.at_depth(depth, |doc| leaf.index(field, &mut Sink { doc, tokens, growth }))
            }
        };
        let is_tolerated =
            || field.ignore_malformed && (field.is_structured() || !matches!(leaf, Leaf::Json(_)));
        match outcome {
            Ok(IndexOutcome::Accepted) => {}
            Err(cause) if cause.is_shortage() => return Err(cause),
            Err(cause) if !is_tolerated() => return Err(self.malformed(field, leaf, cause)),
            Ok(IndexOutcome::Ignored) | Err(_) => drop(self.ignored.insert(field.name.clone())),
        }
        self.sink.check_size()
    }

    #[cold]
    fn malformed(&self, field: &Field, leaf: &Leaf, cause: Error) -> Error {
        let text = match leaf {
            Leaf::Null => "null".into(),
            Leaf::Scalar(value) => value.text.clone(),
            Leaf::Json(value) => value.to_string().into(),
        };
        let reason = format!(
            "failed to parse field [{}] of type [{}] in document with id '{}'. Preview of field's value: '{}'",
            field.name,
            field.type_name,
            self.id,
            Scalar { kind: ScalarKind::String, text }.preview()
        );
        Error::mapper_parsing(reason).caused_by(cause)
    }
}

impl Leaf<'_> {
    #[inline]
    fn index(&self, field: &Field, sink: &mut Sink) -> Result<IndexOutcome> {
        match self {
            Self::Scalar(value) => field.index(value, sink),
            Self::Null => field.index_null(sink),
            Self::Json(value) => field.index_json(value, sink),
        }
    }
}
