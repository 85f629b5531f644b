//! Analyzes a full-text query's text, and turns the tokens into term, synonym and phrase clauses,
//! like Lucene's `QueryBuilder`.

use sakuin_plan::{
    BlendedTerm, CombinedFields, Phrase, PhraseSlot, Plan, PostingsOptions, TermMatcher,
};

use super::graph::{self, Edge};
use super::{BoostedField, MatchType, Operator, Options};
use crate::mapping::{Field, FieldKind};
use crate::query::{Context, dis_max_plan};
use crate::{Error, Result};

pub struct Builder<'b, 'a> {
    cx: &'b mut Context<'a>,
    /// One field, or several that share an analyzer and are searched as one.
    fields: &'b [BoostedField],
    /// How the fields' scores for one term are combined.
    tie_breaker: f32,
    /// Whether a term is scored in all the fields at once (BM25F).
    combines: bool,
    options: Options<'b>,
}

impl<'b, 'a> Builder<'b, 'a> {
    /// The field's boost is left to the caller.
    pub fn new(cx: &'b mut Context<'a>, field: &'b BoostedField, options: Options<'b>) -> Self {
        Self::blending(cx, std::slice::from_ref(field), 0.0, options)
    }

    /// `fields` must not be empty.
    pub fn blending(
        cx: &'b mut Context<'a>,
        fields: &'b [BoostedField],
        tie_breaker: f32,
        options: Options<'b>,
    ) -> Self {
        Self { cx, fields, tie_breaker, combines: false, options }
    }

    /// For `combined_fields`. `fields` must not be empty.
    pub fn combining(
        cx: &'b mut Context<'a>,
        fields: &'b [BoostedField],
        options: Options<'b>,
    ) -> Self {
        Self { cx, fields, tie_breaker: 1.0, combines: true, options }
    }

    /// `None` if analysis leaves no terms.
    pub fn build(&mut self, text: &str) -> Result<Option<Plan>> {
        let Options { kind, analyzer, operator, slop, .. } = self.options;
        let is_phrase = matches!(kind, MatchType::Phrase | MatchType::PhrasePrefix);
        let field = &self.fields[0].field;
        let Some(analyzer) = self.cx.analyzer(field, analyzer, is_phrase)? else {
            let whole = [Edge { term: text.to_owned(), from: 0, to: 1 }];
            return Ok(Some(match kind {
                MatchType::PhrasePrefix => self.phrase(&whole, 0, true)?,
                _ => {
                    self.position(&whole, kind == MatchType::BoolPrefix && field.holds_strings())?
                }
            }));
        };
        let tokens = analyzer.tokens(text)?;
        let Some((_, last)) = tokens.iter().next_back() else {
            // Count a clause anyway, because analysis takes time even if it produces no tokens.
            return self.cx.count_clause().map(|()| None);
        };
        // The last word is a prefix only if nothing follows it in the text.
        let prefix = kind == MatchType::BoolPrefix && last.end as usize == text.len();
        let edges = graph::edges(&tokens, analyzer.makes_graphs());
        Ok(Some(match (is_phrase, graph::has_side_paths(&edges)) {
            // With slop, Elasticsearch scores each synonym's phrase by itself.
            (true, true) if slop > 0 => {
                let phrase =
                    |path: &Vec<Edge>| self.phrase(path, slop, kind == MatchType::PhrasePrefix);
                Operator::Or.join(graph::paths(&edges)?.iter().map(phrase).collect::<Result<_>>()?)
            }
            (true, _) => self.phrase(&edges, slop, kind == MatchType::PhrasePrefix)?,
            (false, true) => self.segments(&edges, prefix)?,
            (false, false) => self.positions(&edges, operator, prefix)?,
        }))
    }

    /// Takes the last token as a prefix, whatever follows it in the text.
    pub fn build_prefix(&mut self, text: &str) -> Result<Option<Plan>> {
        let analyzer = self.cx.analyzer(&self.fields[0].field, self.options.analyzer, false)?;
        let Some(analyzer) = analyzer else { return self.build(text) };
        let edges = graph::edges(&analyzer.tokens(text)?, false);
        (!edges.is_empty()).then(|| self.positions(&edges, self.options.operator, true)).transpose()
    }

    fn positions(&mut self, edges: &[Edge], operator: Operator, prefix: bool) -> Result<Plan> {
        let mut clauses = Vec::new();
        let mut stacks = graph::by_position(edges).peekable();
        while let Some(stack) = stacks.next() {
            clauses.push(self.position(stack, prefix && stacks.peek().is_none())?);
        }
        Ok(if clauses.len() == 1 { clauses.remove(0) } else { operator.join(clauses) })
    }

    /// Builds a clause for each segment of the token graph, which matches any path through that
    /// segment.
    fn segments(&mut self, edges: &[Edge], prefix: bool) -> Result<Plan> {
        let segments = graph::segments(edges);
        let mut clauses = Vec::new();
        for (at, segment) in segments.iter().enumerate() {
            let prefix = prefix && at + 1 == segments.len();
            if graph::by_position(segment).count() == 1 {
                clauses.push(self.position(segment, prefix)?);
                continue;
            }
            let alternative = |path: &Vec<Edge>| match self.options.synonym_phrases {
                true => self.phrase(path, 0, prefix),
                false => self.positions(path, Operator::And, false),
            };
            let alternatives =
                graph::paths(segment)?.iter().map(alternative).collect::<Result<_>>()?;
            clauses.push(Operator::Or.join(alternatives));
        }
        Ok(self.options.operator.join(clauses))
    }

    fn phrase(&mut self, edges: &[Edge], slop: u32, prefix: bool) -> Result<Plan> {
        let variants: Vec<_> = match graph::has_side_paths(edges) {
            true => graph::paths(edges)?.iter().map(|path| graph::slots(path)).collect(),
            false => vec![graph::slots(edges)],
        };
        let words = variants.iter().map(Vec::len).max().unwrap_or(0);
        let starts_with_gap = edges.first().is_some_and(|edge| edge.from > 0);
        if words == 1 && !prefix {
            // After a removed word, Lucene adds up the scores of one position's terms.
            if starts_with_gap && edges.len() > 1 {
                let terms = edges.chunks(1).map(|edge| self.position(edge, false));
                return Ok(Operator::Or.join(terms.collect::<Result<_>>()?));
            }
            return self.position(edges, false);
        }
        let max_expansions = prefix.then_some(self.options.max_expansions);
        let mut plans = Vec::new();
        for &BoostedField { ref field, boost } in self.fields {
            variants
                .iter()
                .flatten()
                .flat_map(|slot| &slot.terms)
                .try_for_each(|_| self.cx.count_clause())?;
            let phrase = |slots: Vec<PhraseSlot>| {
                let indexed_prefix = prefix && slop == 0 && is_indexed_prefix(field, slots.last());
                Phrase { field: field.name.clone(), slots, slop, max_expansions, indexed_prefix }
            };
            let plan = check_phrase(field, words).map(|()| match &variants[..] {
                [only] => field.phrase_plan(phrase(only.clone()), starts_with_gap),
                _ => Plan::AnyPhrase(variants.iter().cloned().map(phrase).collect()),
            });
            plans.push(
                self.apply_lenient(plan)?.boosted(if self.fields.len() > 1 || self.combines {
                    boost
                } else {
                    1.0
                }),
            );
        }
        Ok(dis_max_plan(plans, self.tie_breaker))
    }

    /// The clause for the tokens at one position.
    fn position(&mut self, stack: &[Edge], prefix: bool) -> Result<Plan> {
        if self.combines {
            return self.combine(stack);
        }
        let [BoostedField { field, .. }] = self.fields else { return self.blend(stack) };
        self.cx.count_clause()?;
        let plan = match (stack, self.options.fuzziness) {
            ([only], _) if prefix => {
                let matcher = TermMatcher::Prefix(only.term.clone().into_bytes());
                self.cx.matching(field, "prefix", matcher)
            }
            ([only], Some(fuzziness)) => fuzziness.lower(field, &only.term),
            ([only], None) => self.token(field, &only.term),
            _ => Ok(Plan::Synonyms { field: field.name.clone(), terms: graph::terms(stack) }),
        };
        self.apply_lenient(plan)
    }

    fn combine(&mut self, stack: &[Edge]) -> Result<Plan> {
        let mut plans = Vec::new();
        for term in graph::terms(stack) {
            self.fields.iter().try_for_each(|_| self.cx.count_clause())?;
            let fields = self.fields.iter().map(|it| (it.field.name.clone(), it.boost)).collect();
            plans.push(Plan::CombinedFields(CombinedFields { fields, term }));
        }
        Ok(if plans.len() == 1 { plans.remove(0) } else { Operator::Or.join(plans) })
    }

    fn blend(&mut self, stack: &[Edge]) -> Result<Plan> {
        let (mut terms, mut others) = (Vec::new(), Vec::new());
        for &BoostedField { ref field, boost } in self.fields {
            for edge in stack {
                self.cx.count_clause()?;
                let plan = self.token(field, &edge.term);
                match self.apply_lenient(plan)? {
                    Plan::Term { field, term } => terms.push(BlendedTerm { field, term, boost }),
                    Plan::MatchNone => {}
                    other => others.push(other.boosted(boost)),
                }
            }
        }
        if !terms.is_empty() {
            others.push(Plan::Blended { terms, tie_breaker: self.tie_breaker });
        }
        Ok(dis_max_plan(others, self.tie_breaker))
    }

    /// The clause for one analyzed token.
    fn token(&self, field: &Field, term: &str) -> Result<Plan> {
        if field.indexed && field.type_name == "text" {
            return Ok(
                Plan::Term { field: field.name.clone(), term: term.into() }.boosted(field.boost)
            );
        }
        self.cx.term(field, &term.into())
    }

    fn apply_lenient(&self, plan: Result<Plan, Error>) -> Result<Plan> {
        match plan {
            Err(error) if self.options.lenient && self.cx.is_ignorable_if_lenient(&error) => {
                Ok(Plan::MatchNone)
            }
            plan => plan,
        }
    }
}

/// Whether Elasticsearch would find the slot's terms among the field's `index_prefixes`.
fn is_indexed_prefix(field: &Field, slot: Option<&PhraseSlot>) -> bool {
    let (FieldKind::Text(text), Some(slot)) = (&field.kind, slot) else { return false };
    let mut lengths =
        slot.terms.iter().map(|it| String::from_utf8_lossy(it).encode_utf16().count());
    text.indexed_prefixes.as_ref().is_some_and(|indexed| lengths.all(|it| indexed.contains(&it)))
}

fn check_phrase(field: &Field, words: usize) -> Result<()> {
    let name = &field.name;
    match &field.kind {
        FieldKind::Text(text)
            if words == 1 || text.options.postings == PostingsOptions::Positions =>
        {
            Ok(())
        }
        FieldKind::Text(_) => Err(Error::illegal_argument(format!(
            "field:[{name}] was indexed without position data; cannot run PhraseQuery"
        ))),
        _ => Err(Error::illegal_argument(format!(
            "Can only use phrase queries on text fields - not on [{name}] which is of type [{}]",
            field.type_name
        ))),
    }
}
