//! The `constant_keyword` field type: one value for the whole index, set by the mapping or the
//! first document.

use sakuin_plan::{Plan, TermMatcher};

use crate::mapping::params::{FieldType, Kind, META, set_once};
use crate::mapping::{Field, FieldKind, IndexOutcome};
use crate::{Error, Result};

pub(super) const CONSTANT_KEYWORD: FieldType = FieldType {
    names: &["constant_keyword"],
    params: &[set_once("value", Kind::Text(None)), META],
    build: |definition| Ok(FieldKind::Constant(definition.given("value").map(Into::into))),
};

pub(in crate::mapping) fn check(
    field: &Field,
    constant: &Option<String>,
    text: &str,
) -> Result<IndexOutcome> {
    match constant {
        Some(constant) if constant != text => Err(Error::illegal_argument(format!(
            "[constant_keyword] field [{}] only accepts values that are equal to the value \
             defined in the mappings [{constant}], but got [{text}]",
            field.name
        ))),
        _ => Ok(IndexOutcome::Accepted),
    }
}

pub(in crate::mapping) fn plan(constant: Option<&str>, matcher: &TermMatcher) -> Plan {
    let matches = constant.is_some_and(|value| matcher.matches(value.as_bytes()));
    if matches { Plan::MatchAll } else { Plan::MatchNone }
}
