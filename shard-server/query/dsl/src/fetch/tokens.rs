//! Analyzes a text field's values in a stored `_source` again, for the phrases of a field that
//! indexes no positions.

use sakuin_analysis::Tokens;
use sakuin_limits::{BufferBudget, Tracker};

use super::raw::{self, SourcePaths};
use crate::mapping::FieldKind;
use crate::{Result, Schema, json};

/// Calls `each` with every term of the field and its position.
pub fn tokenize_source(
    schema: &Schema,
    name: &str,
    source: &[u8],
    tracker: &Tracker,
    each: &mut dyn FnMut(&[u8], u32),
) -> Result<()> {
    let Some(field) = schema.field(name) else { return Ok(()) };
    let FieldKind::Text(text) = &field.kind else { return Ok(()) };
    let paths = SourcePaths::of("", raw::parse(source)?, tracker)?;
    let mut items: Vec<_> = field.source_paths.iter().flat_map(|path| paths.items(path)).collect();
    // Values that `copy_to` gathers were indexed in the order of the source.
    items.sort_by_key(|item| item.get().as_ptr());
    let (mut tokens, mut start) = (Tokens::default(), 0u32);
    for item in items.into_iter().filter(|item| !item.get().starts_with(['{', 'n'])) {
        tracker.step(item.get().len())?;
        let value = json::exact_from_source(item.get())?;
        let growth = BufferBudget::from_input(0).cancelled_by(tracker.cancellation());
        text.analyzer.analyze(growth, &json::text(name, &value)?, &mut tokens)?;
        let mut spanned = tokens.position_count();
        for (term, token) in tokens.iter() {
            each(term.as_bytes(), start.saturating_add(token.position));
            spanned = spanned.max(token.position.saturating_add(1));
        }
        start = start.saturating_add(spanned).saturating_add(text.options.position_gap);
    }
    Ok(())
}
