//! Final results, in a form that pipelines can read and add to, and their JSON.

use std::borrow::Cow;

use sakuin_plan::SortValues;
use serde_json::Value;

use super::Named;
use super::format::{Format, key_text};
use crate::fetch::raw;
use crate::json::Map;

pub type Fields = Vec<(Cow<'static, str>, Value)>;

pub struct Output<'a> {
    /// What `typed_keys` calls it.
    pub kind: &'static str,
    pub fields: Fields,
    pub body: Body<'a>,
}

pub enum Body<'a> {
    None,
    /// A member that is already JSON, with its name.
    Json(Vec<u8>),
    Bucket(Box<Row<'a>>),
    Buckets {
        rows: Vec<Row<'a>>,
        layout: Layout,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    List,
    /// An object, whose members are named by their keys.
    Keyed,
    /// Likewise, and the members do not repeat their keys.
    Named,
}

/// One bucket.
pub struct Row<'a> {
    pub key: SortValues,
    /// The members that come before `doc_count`.
    pub fields: Fields,
    pub doc_count: u64,
    pub children: Vec<Member<'a>>,
}

pub struct Member<'a> {
    pub name: &'a str,
    meta: Option<&'a Map>,
    pub output: Output<'a>,
}

impl<T> Named<T> {
    pub(super) fn member<'a>(&'a self, output: Output<'a>) -> Member<'a> {
        Member { name: &self.name, meta: self.meta.as_ref(), output }
    }
}

impl<'a> Output<'a> {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, fields: Fields::new(), body: Body::None }
    }

    pub fn buckets(kind: &'static str, rows: Vec<Row<'a>>, layout: Layout) -> Self {
        Self { body: Body::Buckets { rows, layout }, ..Self::new(kind) }
    }

    pub fn with(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        self.fields.push((name.into(), value.into()));
        self
    }

    /// Adds a number, or `null` if it is not finite, and its formatted text if it has one.
    pub fn with_number(mut self, name: &'static str, number: f64, format: &Format) -> Self {
        self.fields.push((name.into(), number.into()));
        if number.is_finite()
            && let Some(text) = format.as_string(number)
        {
            self.fields.push((format!("{name}_as_string").into(), text.into()));
        }
        self
    }
}

pub fn field<'f>(fields: &'f Fields, name: &str) -> Option<&'f Value> {
    fields.iter().find(|(known, _)| known == name).map(|(_, value)| value)
}

impl Row<'_> {
    pub fn with(mut self, name: &'static str, value: Option<impl Into<Value>>) -> Self {
        self.fields.extend(value.map(|value| (name.into(), value.into())));
        self
    }

    /// A bucket that shows no key, as those of a list of filters do not, goes by its number.
    pub fn name(&self) -> Option<String> {
        let shown = field(&self.fields, "key_as_string").or_else(|| field(&self.fields, "key"));
        shown.map(key_text).or_else(|| Some(key_text(&Format::default().key(self.key.first()?))))
    }
}

pub fn write_object(members: &[Member], typed_keys: bool, out: &mut Vec<u8>) {
    let mut writer = Writer { out, typed_keys };
    writer.out.push(b'{');
    writer.members(members);
    writer.out.push(b'}');
}

struct Writer<'o> {
    out: &'o mut Vec<u8>,
    typed_keys: bool,
}

impl Writer<'_> {
    fn separate(&mut self) {
        if !matches!(self.out.last(), Some(b'{' | b'[')) {
            self.out.push(b',');
        }
    }

    fn key(&mut self, name: &str) {
        self.separate();
        raw::write_key(self.out, name);
    }

    fn fields<'f>(&mut self, fields: impl IntoIterator<Item = &'f (Cow<'static, str>, Value)>) {
        for (name, value) in fields {
            self.key(name);
            raw::write(self.out, value);
        }
    }

    fn members(&mut self, members: &[Member]) {
        for Member { name, meta, output } in members {
            match self.typed_keys {
                true => self.key(&format!("{}#{name}", output.kind)),
                false => self.key(name),
            }
            self.out.push(b'{');
            if let Some(meta) = meta {
                self.key("meta");
                raw::write(self.out, meta);
            }
            self.fields(&output.fields);
            match &output.body {
                Body::None => {}
                Body::Json(member) => {
                    self.separate();
                    self.out.extend_from_slice(member);
                }
                Body::Bucket(row) => self.row(row, Layout::List),
                Body::Buckets { rows, layout } => self.rows(rows, *layout),
            }
            self.out.push(b'}');
        }
    }

    fn rows(&mut self, rows: &[Row], layout: Layout) {
        self.key("buckets");
        self.out.push(if layout == Layout::List { b'[' } else { b'{' });
        for row in rows {
            match layout {
                Layout::List => self.separate(),
                Layout::Keyed | Layout::Named => self.key(&row.name().unwrap_or_default()),
            }
            self.out.push(b'{');
            self.row(row, layout);
            self.out.push(b'}');
        }
        self.out.push(if layout == Layout::List { b']' } else { b'}' });
    }

    fn row(&mut self, row: &Row, layout: Layout) {
        self.fields(row.fields.iter().filter(|(name, _)| layout != Layout::Named || name != "key"));
        self.key("doc_count");
        raw::write(self.out, &row.doc_count);
        self.members(&row.children);
    }
}
