//! The `query_string` query: parses Lucene's query syntax, and builds the boolean query that
//! Elasticsearch would.

mod leaves;
mod lexer;
mod simple;
mod syntax;

use std::rc::Rc;

use jiff::tz::TimeZone;
use sakuin_plan::{Bool, Plan};
pub use simple::SimpleQueryString;
use syntax::{Body, Clause, Conjunction, Modifier};

use super::full_text::{
    BoostedField, FieldPatterns, MultiFieldStrategy, Operator, Options, read_synonym_phrases,
};
use super::minimum_should_match::MinimumShouldMatch;
use super::pattern::{self, Edits, Fuzziness, Rewrite};
use super::{Context, QueryKind};
use crate::date;
use crate::json::{self, Object};
use crate::{Error, Result};

#[derive(Debug)]
pub struct QueryString {
    text: String,
    common: CommonOptions,
    strategy: MultiFieldStrategy,
    quote_analyzer: Option<String>,
    phrase_slop: u32,
    allow_leading_wildcard: bool,
    max_states: usize,
    rewrite: Rewrite,
    time_zone: Option<TimeZone>,
}

/// The parameters that `simple_query_string` has too.
#[derive(Debug)]
struct CommonOptions {
    fields: FieldPatterns,
    operator: Operator,
    analyzer: Option<String>,
    quote_field_suffix: Option<String>,
    analyze_wildcard: bool,
    synonym_phrases: bool,
    lenient: Option<bool>,
    fuzziness: Fuzziness,
    minimum_should_match: MinimumShouldMatch,
}

/// The fields to search when a clause names no field.
struct DefaultFields {
    plain: Rc<[BoostedField]>,
    quoted: Rc<[BoostedField]>,
    is_every_field: bool,
}

impl CommonOptions {
    fn read(args: &mut Object, edits: Option<Edits>) -> Result<Self> {
        Ok(Self {
            fields: FieldPatterns::read(args)?,
            operator: Operator::read(args, "default_operator")?,
            analyzer: args.string("analyzer")?.map(Into::into),
            quote_field_suffix: args.string("quote_field_suffix")?.map(Into::into),
            analyze_wildcard: args.boolean("analyze_wildcard")?.unwrap_or(false),
            synonym_phrases: read_synonym_phrases(args)?,
            lenient: args.boolean("lenient")?,
            fuzziness: Fuzziness::read_for_query_string(args, edits)?,
            minimum_should_match: MinimumShouldMatch::read(args)?,
        })
    }

    fn defaults(&self, cx: &Context) -> Result<DefaultFields> {
        let patterns = self.fields.or_default(cx)?;
        let plain = patterns.resolve(cx, None);
        let quoted = self.quote_field_suffix.as_deref().map(|it| patterns.resolve(cx, Some(it)));
        let quoted = quoted.unwrap_or_else(|| plain.clone());
        Ok(DefaultFields {
            plain: plain.into(),
            quoted: quoted.into(),
            is_every_field: patterns.is_every_field(),
        })
    }

    fn options(&self, cx: &Context, defaults: &DefaultFields) -> Options<'_> {
        Options {
            analyzer: self.analyzer.as_deref(),
            operator: self.operator,
            lenient: self.lenient.unwrap_or(defaults.is_every_field || cx.settings().lenient),
            synonym_phrases: self.synonym_phrases,
            ..Options::DEFAULT
        }
    }
}

impl QueryString {
    pub fn parse(args: &mut Object) -> Result<Self> {
        let edits = Edits::read(args)?;
        let mut common = CommonOptions::read(args, edits)?;
        if let Some(field) = args.string("default_field")? {
            if !common.fields.is_empty() {
                return Err(Error::validation(
                    "cannot use [fields] parameter in conjunction with [default_field]",
                ));
            }
            common.fields = FieldPatterns::single(field);
        }

        if args.boolean("enable_position_increments")? == Some(false) {
            return Err(Error::unsupported("[enable_position_increments: false]"));
        }
        let text = json::text("query", args.required("query")?)?;
        Ok(Self {
            text: if args.boolean("escape")? == Some(true) {
                lexer::escape(&text)
            } else {
                text.into()
            },
            common,
            strategy: MultiFieldStrategy::read(args)?,
            quote_analyzer: args.string("quote_analyzer")?.map(Into::into),
            phrase_slop: args.integer("phrase_slop")?.unwrap_or(0),
            allow_leading_wildcard: args.boolean("allow_leading_wildcard")?.unwrap_or(true),
            max_states: pattern::read_max_states(args)?,
            rewrite: Rewrite::read(args, "rewrite")?.unwrap_or_default(),
            time_zone: args.string("time_zone")?.map(date::time_zone).transpose()?,
        })
    }
}

impl QueryKind for QueryString {
    fn lower(&self, cx: &mut Context) -> Result<Plan> {
        if self.text.trim().is_empty() {
            return Ok(Plan::MatchNone);
        }
        let clauses = syntax::parse(&self.text).map_err(|problem| {
            let cause = Error::parse(format!("Cannot parse '{}': {problem}", self.text));
            Error::query_shard(format!("Failed to parse query [{}]", self.text)).caused_by(cause)
        })?;
        let defaults = self.common.defaults(cx)?;
        let options = self.common.options(cx, &defaults);
        let plan = Lowering { query: self, cx, defaults, options }.group(&clauses, None)?;
        Ok(plan.map_or(Plan::MatchNone, |plan| self.common.minimum_should_match.apply(plan)))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Occur {
    Must,
    Should,
    MustNot,
}

struct Lowering<'q, 'a> {
    query: &'q QueryString,
    cx: &'q mut Context<'a>,
    defaults: DefaultFields,
    options: Options<'q>,
}

impl Lowering<'_, '_> {
    /// Operators have no precedence: each only marks its two neighbours as required or optional.
    fn group(&mut self, clauses: &[Clause], field: Option<&str>) -> Result<Option<Plan>> {
        let and_by_default = self.options.operator == Operator::And;
        let mut lowered: Vec<(Occur, Plan)> = Vec::new();
        for clause in clauses {
            let joined_as = match clause.conjunction {
                Some(Conjunction::And) => Occur::Must,
                None if and_by_default => Occur::Must,
                Some(Conjunction::Or) | None => Occur::Should,
            };
            if let Some((previous @ (Occur::Must | Occur::Should), _)) = lowered.last_mut()
                && clause.conjunction.is_some_and(|it| it == Conjunction::And || and_by_default)
            {
                *previous = joined_as;
            }
            let occur = match clause.modifier {
                Some(Modifier::Prohibited) => Occur::MustNot,
                Some(Modifier::Required) if !and_by_default => Occur::Must,
                _ => joined_as,
            };
            match (self.clause(clause, field)?, &clause.body) {
                (plan, _) if clauses.len() == 1 && clause.modifier.is_none() => return Ok(plan),
                (Some(Plan::Bool(words)), Body::Words(_)) => {
                    lowered
                        .extend(words.must.into_iter().chain(words.should).map(|it| (occur, it)));
                }
                (plan, _) => lowered.extend(plan.map(|plan| (occur, plan))),
            }
        }
        Ok((!lowered.is_empty()).then(|| join(lowered)))
    }

    fn clause(&mut self, clause: &Clause, field: Option<&str>) -> Result<Option<Plan>> {
        let field = clause.field.as_deref().or(field);
        let plan = match &clause.body {
            Body::Group(clauses) => self.group(clauses, field)?,
            Body::Words(text) => self.words(field, text)?,
            Body::Leaf(leaf) => self.leaf(field, leaf)?,
        };
        Ok(plan.map(|plan| plan.boosted(clause.boost)))
    }
}

fn join(clauses: Vec<(Occur, Plan)>) -> Plan {
    let mut joined = Bool::default();
    for (occur, plan) in clauses {
        match occur {
            Occur::Must => joined.must.push(plan),
            Occur::Should => joined.should.push(plan),
            Occur::MustNot => joined.must_not.push(plan),
        }
    }
    Plan::Bool(joined)
}
