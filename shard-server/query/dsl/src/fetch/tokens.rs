//! Analyzes a text field's values in a stored `_source` again, for the phrases of a field that
//! indexes no positions.

use sakuin_analysis::Tokens;
use sakuin_limits::{BufferBudget, Tracker};

use super::raw::{self, SourcePaths};
use crate::mapping::{FieldKind, MatchOnly};
use crate::{Result, Schema, json};

/// Calls `each` with every term of the field and its position. `origins` are those that the document
/// was indexed with. One from release 0.1 has none, and is read by today's mapping.
pub fn tokenize_source(
    schema: &Schema,
    name: &str,
    (source, origins): (&[u8], &[&[u8]]),
    tracker: &Tracker,
    each: &mut dyn FnMut(&[u8], u32),
) -> Result<()> {
    let Some(field) = schema.field(name) else { return Ok(()) };
    let FieldKind::Text(text) = &field.kind else { return Ok(()) };
    let paths = SourcePaths::of("", raw::parse(source)?, tracker)?;
    let origins = Vec::from_iter(origins.iter().filter_map(|origin| origin.split_first()));
    let recorded = origins.iter().filter_map(|(_, path)| str::from_utf8(path).ok());
    let mapped = field.source_paths.iter().map(String::as_str).filter(|_| origins.is_empty());
    let mut items: Vec<_> = recorded.chain(mapped).flat_map(|path| paths.items(path)).collect();
    let analyzer = match (&text.match_only, origins.first()) {
        (Some(it), Some(&(&MatchOnly::BUILT_IN, _))) => {
            schema.analysis().built_in_analyzer(&it.analyzer)?
        }
        _ => text.analyzer.clone(),
    };
    // Values that `copy_to` gathers were indexed in the order of the source.
    items.sort_by_key(|item| item.get().as_ptr());
    let (mut tokens, mut start) = (Tokens::default(), 0u32);
    for item in items.into_iter().filter(|item| !item.get().starts_with(['{', 'n'])) {
        tracker.step(item.get().len())?;
        let value = json::exact_from_source(item.get())?;
        let growth = BufferBudget::from_input(0).cancelled_by(tracker.cancellation());
        analyzer.analyze(growth, &json::text(name, &value)?, &mut tokens)?;
        let mut spanned = tokens.position_count();
        for (term, token) in tokens.iter() {
            each(term.as_bytes(), start.saturating_add(token.position));
            spanned = spanned.max(token.position.saturating_add(1));
        }
        start = start.saturating_add(spanned).saturating_add(analyzer.position_gap());
    }
    Ok(())
}
