//! The `highlight` option: which fields, by which query, in what style.

use indexmap::IndexMap;
use sakuin_plan::Plan;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::matches::collect_leaves;
use crate::json::{self, Object, is_pattern, matches_pattern};
use crate::mapping::{Field, FieldKind};
use crate::query::{Context, Parser, Query, choice};
use crate::{Error, Result};

/// Tags are repeated for every match, so their length multiplies the size of a reply.
const MAX_TAG_BYTES: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Fragmenter {
    Simple,
    Span,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Style {
    pub pre_tag: String,
    pub post_tag: String,
    pub html: bool,
    /// Set for the `plain` highlighter; otherwise it is the `unified` one.
    pub plain: Option<Fragmenter>,
    fragmenter: Fragmenter,
    pub by_words: bool,
    pub fragment_size: usize,
    /// 0 highlights each value whole.
    pub fragments: usize,
    pub best_first: bool,
    pub no_match_size: usize,
    pub require_field_match: bool,
    pub max_analyzed_offset: Option<usize>,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            pre_tag: "<em>".to_owned(),
            post_tag: "</em>".to_owned(),
            html: false,
            plain: None,
            fragmenter: Fragmenter::Span,
            by_words: false,
            fragment_size: 100,
            fragments: 5,
            best_first: false,
            no_match_size: 0,
            require_field_match: true,
            max_analyzed_offset: None,
        }
    }
}

impl Style {
    /// This style, with what `args` changes.
    fn read(&self, args: &mut Object) -> Result<Self> {
        args.refuse(&["matched_fields", "options"])?;
        // Whatever these say, the source is read and one set of boundary rules applies.
        args.boolean("force_source")?;
        args.string("boundary_scanner_locale")?;
        let fragmenters = [("simple", Fragmenter::Simple), ("span", Fragmenter::Span)];
        let fragmenter = choice(args, "fragmenter", &fragmenters)?.unwrap_or(self.fragmenter);
        let is_plain = choice(args, "type", &[("unified", false), ("plain", true)])?;
        let (pre_tag, post_tag) = self.read_tags(args)?;
        let offset =
            args.integer::<i64>("max_analyzed_offset")?.or(args.integer("max_analyzer_offset")?);
        Ok(Self {
            pre_tag,
            post_tag,
            html: choice(args, "encoder", &[("default", false), ("html", true)])?
                .unwrap_or(self.html),
            plain: is_plain.unwrap_or(self.plain.is_some()).then_some(fragmenter),
            fragmenter,
            by_words: choice(args, "boundary_scanner", &[("sentence", false), ("word", true)])?
                .unwrap_or(self.by_words),
            fragment_size: read_size(args, "fragment_size")?.unwrap_or(self.fragment_size),
            fragments: read_size(args, "number_of_fragments")?.unwrap_or(self.fragments),
            best_first: choice(args, "order", &[("none", false), ("score", true)])?
                .unwrap_or(self.best_first),
            no_match_size: read_size(args, "no_match_size")?.unwrap_or(self.no_match_size),
            require_field_match: args
                .boolean("require_field_match")?
                .unwrap_or(self.require_field_match),
            max_analyzed_offset: offset
                .map(|it| usize::try_from(it).unwrap_or(usize::MAX))
                .or(self.max_analyzed_offset),
        })
    }

    /// Both highlighters use only the first of several tags.
    fn read_tags(&self, args: &mut Object) -> Result<(String, String)> {
        let schemas = [("default", "<em>"), ("styled", "<em class=\"hlt1\">")];
        let schema = choice(args, "tags_schema", &schemas)?;
        let mut first = |key| args.strings(key).map(|tags| tags?.into_iter().next());
        match (first("pre_tags")?, first("post_tags")?) {
            (Some(_), None) => Err(Error::parsing("pre_tags are set but post_tags are not set")),
            (pre, post) if pre.iter().chain(&post).any(|tag| tag.len() > MAX_TAG_BYTES) => {
                Err(Error::illegal_argument(format!(
                    "a highlight tag can be at most [{MAX_TAG_BYTES}] bytes long"
                )))
            }
            (pre, post) => Ok((
                pre.unwrap_or_else(|| schema.unwrap_or(&self.pre_tag).to_owned()),
                post.unwrap_or_else(|| schema.map_or(&*self.post_tag, |_| "</em>").to_owned()),
            )),
        }
    }
}

fn read_size(args: &mut Object, key: &str) -> Result<Option<usize>> {
    Ok(args.integer::<i32>(key)?.and_then(|size| size.try_into().ok()))
}

#[derive(Debug, Clone)]
pub struct Highlight {
    query: Option<Query>,
    fields: Vec<(String, Style, Option<Query>)>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct HighlightSpec {
    /// The clauses that match text, of each query that highlights.
    pub(super) queries: Vec<Vec<Plan>>,
    pub(super) targets: Vec<Target>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Target {
    pub name: String,
    pub style: Style,
    /// Which of the spec's queries.
    pub query: usize,
}

impl Highlight {
    pub fn parse(value: &Value, parser: &mut Parser) -> Result<Self> {
        let mut args = Object::new("highlight", value)?;
        let shared = Style::default().read(&mut args)?;
        let query = parser.optional(&mut args, "highlight_query")?;
        let mut fields = Vec::new();
        for entry in args.get("fields").map_or(&[][..], json::one_or_many) {
            for (name, options) in json::object("fields", entry)? {
                let mut args = Object::new("highlight_field", options)?;
                let query = parser.optional(&mut args, "highlight_query")?;
                fields.push((name.clone(), shared.read(&mut args)?, query));
                args.finish()?;
            }
        }
        args.finish()?;
        Ok(Self { query, fields })
    }

    pub fn bind(&self, cx: &mut Context, searched: &Plan) -> Result<HighlightSpec> {
        let shared = self.query.as_ref().map(|query| query.lower(cx)).transpose()?;
        let mut queries = vec![collect_leaves(shared.as_ref().unwrap_or(searched))];
        let mut targets = IndexMap::new();
        for (pattern, style, own) in &self.fields {
            let query = if own.is_some() { queries.len() } else { 0 };
            queries.extend(
                own.as_ref().map(|it| it.lower(cx)).transpose()?.as_ref().map(collect_leaves),
            );
            let mut style = style.clone();
            style.max_analyzed_offset = style
                .max_analyzed_offset
                .map(|it| if it == usize::MAX { cx.limits().max_analyzed_offset } else { it });
            for name in names(cx, pattern) {
                targets.insert(name.clone(), Target { name, style: style.clone(), query });
            }
        }
        Ok(HighlightSpec { queries, targets: targets.into_values().collect() })
    }
}

/// The fields that `pattern` covers and that hold text.
fn names(cx: &Context, pattern: &str) -> Vec<String> {
    let holds_text =
        |field: &Field| matches!(field.kind, FieldKind::Text(_) | FieldKind::Keyword(_));
    if !is_pattern(pattern) {
        return cx
            .field(pattern)
            .filter(|it| holds_text(it))
            .map(|_| pattern.to_owned())
            .into_iter()
            .collect();
    }
    let matching = cx
        .schema
        .fields()
        .filter(|(name, field)| holds_text(field) && matches_pattern(pattern, name));
    matching.map(|(name, _)| name.to_owned()).collect()
}
