//! The search options that choose what each hit contains (`_source`, `fields`, `highlight` and so
//! on): [`FetchOptions`] as parsed, and [`FetchSpec`] once bound to an index.

use sakuin_plan::{Plan, Rescore};
use serde::{Deserialize, Serialize};

use super::explain::ExplainSpec;
use super::fields::{self, FieldAndFormat};
use super::highlight::{Highlight, HighlightSpec};
use super::scripted::{ComputedField, ScriptField};
use super::{NestedHits, SourceFilter, StoredFields};
use crate::json::Object;
use crate::query::{Context, FetchExtras, Parser};
use crate::search::SortFormat;
use crate::{Error, Result};

#[derive(Debug, Clone, Default)]
pub struct FetchOptions {
    pub source: SourceFilter,
    pub version: bool,
    pub seq_no_primary_term: bool,
    pub explain: bool,
    /// Whether inner hits show their total as a bare number: `rest_total_hits_as_int`.
    pub total_hits_as_int: bool,
    named_scores: bool,
    stored: Option<StoredFields>,
    docvalue_fields: Vec<FieldAndFormat>,
    fields: Vec<FieldAndFormat>,
    script_fields: Vec<ScriptField>,
    highlight: Option<Highlight>,
}

/// Everything that a node needs, besides the index's schema, to write hits.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FetchSpec {
    pub(super) index: String,
    pub(super) source: SourceFilter,
    pub(super) version: bool,
    pub(super) seq_no_primary_term: bool,
    pub(super) stored: Option<StoredFields>,
    pub(super) docvalue_fields: Vec<FieldAndFormat>,
    pub(super) fields: Vec<FieldAndFormat>,
    pub(super) computed: Vec<ComputedField>,
    pub(super) highlight: HighlightSpec,
    pub(super) sort: Vec<SortFormat>,
    pub(super) named: Vec<(String, Plan)>,
    pub(super) named_scores: bool,
    pub(super) inner_hits: Vec<NestedHits>,
    pub(super) explain: Option<Box<ExplainSpec>>,
}

impl FetchOptions {
    /// `source` comes from the URL, and overrides the body's.
    pub(crate) fn read(
        args: &mut Object,
        source: Option<SourceFilter>,
        parser: &mut Parser,
    ) -> Result<Self> {
        let source = source.or(args.get("_source").map(SourceFilter::from_json).transpose()?);
        let stored = args.strings("stored_fields")?.map(StoredFields::new).transpose()?;
        let fields = FieldAndFormat::read(args, "fields")?;
        if stored.as_ref().is_some_and(StoredFields::is_none) {
            let wants_source = source.as_ref().is_some_and(|source| !source.is_hidden());
            if wants_source || !fields.is_empty() {
                let option = if wants_source { "_source" } else { "fields" };
                return Err(Error::validation(format_args!(
                    "[stored_fields] cannot be disabled if [{option}] is requested"
                )));
            }
        }
        let script_fields = ScriptField::read(args)?;
        let hides_source =
            stored.as_ref().map_or(!script_fields.is_empty(), |stored| !stored.wants_source());
        Ok(Self {
            source: source.unwrap_or_else(|| {
                if hides_source { SourceFilter::hidden() } else { SourceFilter::default() }
            }),
            version: args.boolean("version")?.unwrap_or(false),
            seq_no_primary_term: args.boolean("seq_no_primary_term")?.unwrap_or(false),
            explain: args.boolean("explain")?.unwrap_or(false),
            total_hits_as_int: false,
            named_scores: args.boolean("include_named_queries_score")?.unwrap_or(false),
            stored,
            docvalue_fields: FieldAndFormat::read(args, "docvalue_fields")?,
            fields,
            script_fields,
            highlight: args.get("highlight").map(|it| Highlight::parse(it, parser)).transpose()?,
        })
    }

    /// `plan` and `rescore` are what scored the hits, for highlighting and `explain`.
    pub(crate) fn bind(
        &self,
        cx: &mut Context,
        plan: &Plan,
        rescore: &[Rescore],
        sort: Vec<SortFormat>,
        mut extras: FetchExtras,
    ) -> Result<FetchSpec> {
        let needs_source = !self.fields.is_empty() || !self.source.keeps_all();
        if needs_source && !cx.schema.source().enabled {
            let option = if self.fields.is_empty() { "_source" } else { "fields" };
            return Err(Error::illegal_argument(format!(
                "Unable to retrieve the requested [{option}] since _source is disabled in the \
                 mappings for index [{}]",
                cx.index
            )));
        }
        if self.total_hits_as_int {
            extras.inner_hits.iter_mut().for_each(NestedHits::set_total_hits_as_int);
        }
        let highlight = self.highlight.as_ref().map(|it| it.bind(cx, plan)).transpose()?;
        let explained = || ExplainSpec { plan: plan.clone(), rescore: rescore.to_vec() }.into();
        let mut docvalue_fields = fields::bind_docvalue_fields(&self.docvalue_fields, cx.schema)?;
        let mut fields = fields::bind_fields(&self.fields, cx.schema)?;
        let mut computed = ScriptField::bind_all(&self.script_fields, cx)?;
        ComputedField::take_runtime(&mut fields, cx, &mut computed)?;
        ComputedField::take_runtime(&mut docvalue_fields, cx, &mut computed)?;
        Ok(FetchSpec {
            index: cx.index.to_owned(),
            source: self.source.clone(),
            version: self.version,
            seq_no_primary_term: self.seq_no_primary_term,
            stored: self.stored.clone(),
            docvalue_fields,
            fields,
            computed,
            highlight: highlight.unwrap_or_default(),
            sort,
            named: extras.named,
            named_scores: self.named_scores,
            inner_hits: extras.inner_hits,
            explain: self.explain.then(explained),
        })
    }
}

impl FetchSpec {
    /// Whether a hit is little more than a copy of its `_source` or of some of its values, so that no
    /// query, script or analyzer runs for it.
    pub fn is_light(&self) -> bool {
        self.computed.is_empty()
            && self.highlight.is_empty()
            && self.named.is_empty()
            && self.inner_hits.is_empty()
            && self.explain.is_none()
    }

    /// Whether a hit has all its `_source` and no values from it, so that the size of the response bounds
    /// the work.
    pub fn copies_source(&self) -> bool {
        self.source.keeps_all() && !self.source.is_hidden() && !self.parses_source()
    }

    /// Whether writing a hit parses its `_source`, which takes many times the source's size in
    /// memory.
    pub fn parses_source(&self) -> bool {
        self.stored.is_some()
            || !self.computed.is_empty()
            || !(self.fields.is_empty() && self.highlight.is_empty() && self.inner_hits.is_empty())
    }

    /// What a `top_hits` aggregation inherits from the search: its named queries and, if the top
    /// hits are root documents, its inner hits.
    pub(crate) fn extras(&self, are_documents: bool) -> FetchExtras {
        let inner_hits = if are_documents { self.inner_hits.clone() } else { Vec::new() };
        FetchExtras { named: self.named.clone(), inner_hits }
    }

    /// Adds a field to `docvalue_fields`, unless it is already requested there or in `fields`.
    pub(crate) fn add_docvalue_field(&mut self, name: &str, cx: &Context) -> Result<()> {
        if self.docvalue_fields.iter().chain(&self.fields).all(|wanted| wanted.name != name) {
            self.docvalue_fields.push(FieldAndFormat {
                name: name.to_owned(),
                format: None,
                unmapped: false,
            });
        }
        ComputedField::take_runtime(&mut self.docvalue_fields, cx, &mut self.computed)
    }
}
