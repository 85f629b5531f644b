//! Checks writes to data streams: a stream accepts only `create`, and its backing indices accept
//! everything except appends.

use sakuin_dsl::{Error, Result};
use sakuin_state::{Destination, State};

use crate::{Action, Condition, Operation};

pub(crate) fn check_stream_rules(
    state: &State,
    to: &Destination<'_>,
    operation: &Operation,
) -> Result<()> {
    let Some(stream) = state.stream_of(to.index) else { return Ok(()) };
    let (name, is_named) = (stream.name(), to.stream.is_some());
    let has_routing = operation.routing.as_ref().is_some_and(|routing| !routing.is_empty());
    let reason = match &operation.action {
        Action::Create(_) if !is_named => format!(
            "index request with op_type=create targeting backing indices is disallowed, target \
             corresponding data stream [{name}] instead"
        ),
        Action::Create(_) if has_routing && stream.options.allow_custom_routing != Some(true) => {
            format!(
                "index request targeting data stream [{name}] specifies a custom routing but the \
             [allow_custom_routing] setting was not enabled in the data stream's template."
            )
        }
        Action::Create(_) => return Ok(()),
        _ if is_named => {
            "only write ops with an op_type of create are allowed in data streams".into()
        }
        // With an external version it is a copy of a document, not an append.
        Action::Index(_) if matches!(operation.condition, Condition::None) => format!(
            "index request with op_type=index and no if_primary_term and if_seq_no set targeting \
             backing indices is disallowed, target corresponding data stream [{name}] instead"
        ),
        _ => return Ok(()),
    };
    Err(Error::illegal_argument(reason))
}
