//! The `significant_text` aggregation: like `significant_terms`, for the tokens of a text field,
//! which shards get by analyzing `_source` again.

use sakuin_analysis::Tokens;
use sakuin_limits::{BufferBudget, Tracker};
use sakuin_plan::aggs::{self, AggKind, Partial, TermSet};

use super::significant_terms::Ranking;
use super::term_filter::FilterSpec;
use crate::aggs::format::{Format, Style};
use crate::aggs::parse::{AggInput, childless};
use crate::aggs::{AggOutput, Aggregation, Binder, Binding, Reducer, ResultShape};
use crate::fetch::raw::SourcePaths;
use crate::json::{self, Object};
use crate::mapping::FieldKind;
use crate::query::normalize_keyword;
use crate::{Error, Result, Schema};

#[derive(Debug)]
pub struct SignificantText {
    name: String,
    field: String,
    source_fields: Option<Vec<String>>,
    filter: FilterSpec,
    filters_duplicates: bool,
    ranking: Ranking,
}

impl SignificantText {
    pub fn parse(args: &mut Object, input: &mut AggInput) -> Result<Self> {
        if !input.children.nodes.is_empty() {
            return Err(childless(input.name, input.kind));
        }
        // Only validated: the hint changes no result.
        args.string("execution_hint")?;
        Ok(Self {
            name: input.name.to_owned(),
            field: json::string("field", args.required("field")?)?.to_owned(),
            source_fields: args.strings("source_fields")?,
            filter: FilterSpec::read(args)?,
            filters_duplicates: args.boolean("filter_duplicate_text")?.unwrap_or(false),
            ranking: Ranking::read(args, input)?,
        })
    }
}

impl Aggregation for SignificantText {
    fn shape(&self) -> ResultShape {
        ResultShape::MultiBucket
    }

    fn bind(&self, binder: &mut Binder) -> Result<Binding> {
        let cx = &mut binder.cx;
        let field = cx.field(&self.field);
        let format = Format { style: Style::Text, is_mapped: field.is_some(), ..Format::default() };
        let Some(field) = field else {
            return Ok(Binding::new(AggKind::Nothing, vec![format]));
        };
        if !matches!(field.kind, FieldKind::Text(_) | FieldKind::Keyword(_)) || !field.indexed {
            return Err(Error::illegal_argument(format!(
                "Field [{}] does not support significant_text, which needs indexed text",
                self.field
            )));
        }
        if cx.nested.is_some() {
            return Err(Error::unsupported("[significant_text] of nested objects"));
        }
        let paths_of = |name: &String| match cx.field(name) {
            Some(field) => field.source_paths.clone(),
            None => vec![name.clone()],
        };
        let mut paths: Vec<_> = match &self.source_fields {
            Some(names) => names.iter().flat_map(paths_of).collect(),
            None => field.source_paths.clone(),
        };
        paths.sort();
        paths.dedup();
        let mut filter = self.filter.bind(&self.name, &format, cx)?;
        for set in filter.include.iter_mut().chain(&mut filter.exclude) {
            if let TermSet::Values(values) = set {
                values.sort();
            }
        }
        let plan = aggs::SignificantText {
            field: field.name.clone(),
            paths,
            filter,
            filters_duplicates: self.filters_duplicates,
            significance: *self.ranking.bind(binder)?,
        };
        Ok(Binding::new(AggKind::SignificantText(plan.into()), vec![format]))
    }

    fn reduce<'a>(&'a self, partial: Partial, reducer: &Reducer<'a>) -> Result<AggOutput<'a>> {
        self.ranking.reduce(partial, reducer)
    }

    /// A shard without matches still adds to the background.
    fn visits_all_documents(&self) -> bool {
        true
    }
}

/// Calls `each` with every term that the plan's field makes of the text at its paths in `source`.
pub fn analyze_source(
    schema: &Schema,
    plan: &aggs::SignificantText,
    source: &[u8],
    tracker: &Tracker,
    each: &mut dyn FnMut(&[u8]),
) -> Result<()> {
    let Some(field) = schema.field(&plan.field).filter(|_| !source.is_empty()) else {
        return Ok(());
    };
    let (paths, mut tokens) = (SourcePaths::only(&plan.paths, source, tracker)?, Tokens::default());
    let items = plan.paths.iter().flat_map(|path| paths.items(path));
    for item in items.filter(|item| !item.get().starts_with(['{', 'n'])) {
        tracker.step(item.get().len())?;
        let value = json::exact_from_source(item.get())?;
        let text = json::text(&plan.field, &value)?;
        match &field.kind {
            FieldKind::Text(options) => {
                let growth = BufferBudget::from_input(0).cancelled_by(tracker.cancellation());
                options.analyzer.analyze(growth, &text, &mut tokens)?;
                tokens.iter().for_each(|(term, _)| each(term.as_bytes()));
            }
            _ => each(normalize_keyword(&field, &text)?.as_bytes()),
        }
    }
    Ok(())
}
