//! Suggesters: parses the `suggest` section of a search, binds it to each index, runs the term and
//! phrase suggesters on a shard's terms, and merges and renders the results.

mod collate;
mod completion;
mod distance;
mod generator;
mod language_model;
mod phrase;
mod phrase_search;
mod results;
mod spelling;
mod term;

use std::collections::BTreeMap;
use std::sync::Arc;

use completion::Completion;
use phrase::{BoundPhrase, Phrase};
pub use results::{SuggestOption, Suggestion};
use sakuin_analysis::Analyzer;
use sakuin_cluster::StoredScript;
use sakuin_plan::Plan;
use sakuin_plan::completion::{CompletionHit, CompletionQuery};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use term::{BoundTerm, Term};

use super::{SearchRequest, TargetIndex};
use crate::fetch::{FetchSpec, TopHitsFetch};
use crate::json::{self, Object};
use crate::mapping::{Field, FieldKind};
use crate::query::{Context, FetchExtras};
use crate::{Error, Result, Schema};

const DEFAULT_SIZE: usize = 5;
/// Each suggester is another pass over a shard's terms.
const MAX_SUGGESTERS: usize = 1024;

/// Looks a stored template up by its id.
pub type Templates<'a> = dyn Fn(&str) -> Result<StoredScript> + 'a;

/// A suggester's view of one shard. Deleted documents, and those that an alias hides, do not count
/// in its frequencies and matches.
pub trait SuggestShard {
    fn tracker(&self) -> &sakuin_limits::Tracker;
    fn max_doc(&self) -> u64;
    /// How many tokens and distinct terms a field has. `None` if it has none.
    fn field_size(&self, field: &str) -> Result<Option<(u64, u64)>>;
    fn doc_frequency(&self, field: &str, term: &str) -> Result<u64>;
    fn total_frequency(&self, field: &str, term: &str) -> Result<u64>;
    /// The terms that have a prefix and then are within `max_edits` of a text, with their edits.
    fn similar_terms(
        &self,
        field: &str,
        prefix_and_rest: (&str, &str),
        max_edits: u8,
    ) -> Result<BTreeMap<String, u8>>;
    fn has_match(&self, plan: Plan) -> Result<bool>;
    fn complete(&self, query: &CompletionQuery) -> Result<Vec<CompletionHit>>;
}

/// The `suggest` section of a search, sorted by name.
#[derive(Debug)]
pub struct Suggest(Vec<Suggester>);

#[derive(Debug)]
struct Suggester {
    name: String,
    text: Option<String>,
    prefix: Option<String>,
    regex: Option<String>,
    field: String,
    analyzer: Option<String>,
    size: usize,
    shard_size: usize,
    kind: Kind,
}

#[derive(Debug)]
enum Kind {
    Term(Term),
    Phrase(Box<Phrase>),
    Completion(Completion),
}

/// A search's suggesters, bound to one index.
#[derive(Debug, Serialize, Deserialize)]
pub struct IndexSuggest {
    /// The filter of the alias that the request named.
    pub filter: Option<Plan>,
    /// For the documents of completions.
    pub fetch: FetchSpec,
    suggesters: Vec<BoundSuggester>,
}

#[derive(Debug, Serialize, Deserialize)]
enum BoundSuggester {
    Term(BoundTerm),
    Phrase(Box<BoundPhrase>),
    Completion(completion::BoundCompletion),
}

impl Suggest {
    pub(super) fn parse(name: &str, value: &Value) -> Result<Arc<Self>> {
        let mut args = Object::new(name, value)?;
        let text = args.text("text")?;
        if json::object(name, value)?.len() > MAX_SUGGESTERS {
            return Err(Error::illegal_argument(format!(
                "a search can have at most [{MAX_SUGGESTERS}] suggesters"
            )));
        }
        let suggesters = args.rest().map(|(name, it)| Suggester::parse(name, it, text.as_deref()));
        let mut suggesters = suggesters.collect::<Result<Vec<_>>>()?;
        suggesters.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(Arc::new(Self(suggesters)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The `suggest` object of a response, from one merged suggestion for each suggester.
    pub fn render(&self, suggestions: Vec<Suggestion>, typed_keys: bool) -> Vec<u8> {
        let mut out = vec![b'{'];
        for (at, (Suggester { name, kind, .. }, found)) in
            self.0.iter().zip(suggestions).enumerate()
        {
            let kind = match kind {
                Kind::Term(_) => "term",
                Kind::Phrase(_) => "phrase",
                Kind::Completion(_) => "completion",
            };
            out.extend((at > 0).then_some(b','));
            match typed_keys {
                true => json::writer::write_key(&mut out, &format!("{kind}#{name}")),
                false => json::writer::write_key(&mut out, name),
            }
            found.write(&mut out);
        }
        out.push(b'}');
        out
    }
}

impl SearchRequest {
    /// Binds `suggest`, which is this request's, to an index.
    pub fn bind_suggest(
        &self,
        suggest: &Suggest,
        target: &TargetIndex,
        templates: &Templates,
        now_ms: i64,
    ) -> Result<IndexSuggest> {
        let cx = &mut Context::of(target, now_ms);
        let filter = target.filter.map(|filter| filter.lower(cx)).transpose()?;
        let suggesters = suggest.0.iter().map(|suggester| suggester.bind(cx, templates));
        let suggesters = suggesters.collect::<Result<_>>()?;
        let mut fetch = self.fetch.clone();
        fetch.explain = false;
        let fetch = fetch.bind(cx, &Plan::MatchNone, &[], Vec::new(), FetchExtras::default())?;
        Ok(IndexSuggest { filter, fetch, suggesters })
    }
}

impl Suggester {
    fn parse(name: &str, value: &Value, shared_text: Option<&str>) -> Result<Self> {
        if !value.is_object() {
            return Err(Error::illegal_argument(format!("[suggest] does not support [{name}]")));
        }
        let mut outer = Object::new(name, value)?;
        let mut read = |key| outer.text(key).map(|text| text.map(String::from));
        let (text, prefix, regex) = (read("text")?, read("prefix")?, read("regex")?);
        let has_own_text = text.is_some() || prefix.is_some() || regex.is_some();
        let (kind, body) = match outer.next_unread() {
            Some((kind, body)) if body.is_object() => (kind, body),
            Some((key, _)) => {
                return Err(Error::parsing(format!("suggestion does not support [{key}]")));
            }
            None => return Err(Error::parse("missing suggestion object")),
        };
        outer.finish()?;
        let args = &mut Object::new(kind, body)?;
        let parsed = match kind {
            "term" => Kind::Term(Term::read(args)?),
            "phrase" => Kind::Phrase(Phrase::read(args)?.into()),
            "completion" => Kind::Completion(Completion::read(args)?),
            _ => {
                let reason = format!("unknown field [{kind}]");
                return Err(Error::new(400, "named_object_not_found_exception", reason));
            }
        };
        let size = read_positive(args, "size")?.unwrap_or(DEFAULT_SIZE);
        let suggester = Self {
            name: name.to_owned(),
            text: text.or_else(|| shared_text.filter(|_| !has_own_text).map(str::to_owned)),
            prefix,
            regex,
            field: read_field(args)?,
            analyzer: args.string("analyzer")?.map(str::to_owned),
            size,
            shard_size: read_positive(args, "shard_size")?.unwrap_or(size.max(DEFAULT_SIZE)),
            kind: parsed,
        };
        match args.next_unread() {
            None => Ok(suggester),
            Some((key, _)) => {
                Err(Error::parsing(format!("suggester[{kind}] doesn't support field [{key}]")))
            }
        }
    }

    fn bind(&self, cx: &mut Context, templates: &Templates) -> Result<BoundSuggester> {
        let field = mapped_field(cx.schema, &self.field)?;
        let limit = cx.settings().max_result_window;
        if self.size.max(self.shard_size) > limit.max(DEFAULT_SIZE) {
            return Err(Error::illegal_argument(format!(
                "The size of suggester [{}] must be less than or equal to: [{limit}]. This limit \
                 can be set by changing the [index.max_result_window] index level setting.",
                self.name
            )));
        }
        let analyzer = match (&self.analyzer, &field.kind) {
            (Some(name), _) => named_analyzer(cx.schema, name)?,
            (None, FieldKind::Text(text)) => text.search_analyzer.clone(),
            (None, FieldKind::Keyword(keyword)) if let Some(normalizer) = &keyword.normalizer => {
                normalizer.clone()
            }
            (None, _) => cx.schema.analyzer("keyword")?,
        };
        let text = self.text.as_ref().or(self.prefix.as_ref()).or(self.regex.as_ref());
        let text =
            text.ok_or_else(|| Error::illegal_argument("The required text option is missing"))?;
        let input = Input { suggester: self, field: &field, analyzer: &analyzer, text };
        Ok(match &self.kind {
            Kind::Term(term) => BoundSuggester::Term(term.bind(&input)?),
            Kind::Phrase(phrase) => {
                BoundSuggester::Phrase(phrase.bind(&input, cx, templates)?.into())
            }
            Kind::Completion(completion) => {
                BoundSuggester::Completion(completion.bind(&input, cx)?)
            }
        })
    }
}

/// What every kind of suggester is bound with.
struct Input<'a> {
    suggester: &'a Suggester,
    field: &'a Field,
    analyzer: &'a Analyzer,
    text: &'a str,
}

impl IndexSuggest {
    /// Whether it has only completions, whose work is small and can be interrupted at any moment.
    pub fn is_light(&self) -> bool {
        let is_light = |suggester: &BoundSuggester| matches!(suggester, BoundSuggester::Completion(it) if it.is_light());
        self.filter.is_none() && self.fetch.is_light() && self.suggesters.iter().all(is_light)
    }

    /// If the suggester at this position finds nested objects, their path and how to write them.
    pub fn nested_fetch(&self, at: usize) -> Option<(&str, TopHitsFetch)> {
        let BoundSuggester::Completion(completion) = self.suggesters.get(at)? else { return None };
        let path = completion.nested_path.as_deref()?;
        Some((path, TopHitsFetch::new(self.fetch.clone(), Some(path.to_owned()))))
    }

    /// One suggestion for each suggester. `ordinal` is the shard's place in the search.
    pub fn run(
        &self,
        schema: &Schema,
        shard: &dyn SuggestShard,
        ordinal: u32,
    ) -> Result<Vec<Suggestion>> {
        let run = |suggester: &BoundSuggester| match suggester {
            BoundSuggester::Term(term) => term.run(shard),
            BoundSuggester::Phrase(phrase) => phrase.run(schema, shard),
            BoundSuggester::Completion(completion) => completion.run(schema, shard, ordinal),
        };
        self.suggesters.iter().map(run).collect()
    }
}

fn mapped_field(schema: &Schema, name: &str) -> Result<Arc<Field>> {
    let unmapped = || Error::illegal_argument(format!("no mapping found for field [{name}]"));
    schema.field(name).ok_or_else(unmapped)
}

fn named_analyzer(schema: &Schema, name: &str) -> Result<Arc<Analyzer>> {
    let unknown = |_| Error::illegal_argument(format!("analyzer [{name}] doesn't exists"));
    schema.analyzer(name).map_err(unknown)
}

fn read_field(args: &mut Object) -> Result<String> {
    let missing = || Error::parse("the required field option [field] is missing");
    Ok(args.string("field")?.ok_or_else(missing)?.to_owned())
}

fn read_positive(args: &mut Object, key: &str) -> Result<Option<usize>> {
    match args.integer::<i32>(key)? {
        Some(..=0) => Err(Error::illegal_argument(format!("{key} must be positive"))),
        other => Ok(other.map(|count| count as usize)),
    }
}
