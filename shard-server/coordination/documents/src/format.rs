//! The callbacks that let `sakuin_host`, which knows nothing of JSON or mappings, replay log
//! entries, drop disabled `_source` when it merges segments, and write them as the index asks.

use sakuin_cluster::{Definition, internal_settings};
use sakuin_dsl::document::reduced_source;
use sakuin_dsl::{Schema, settings};
use sakuin_engine::segment::{Form, ReduceSource, SegmentSettings};
use sakuin_host::{DocumentFormat, Replay};

use crate::primary::Replayer;

pub const DOCUMENT_FORMAT: DocumentFormat =
    DocumentFormat { new_replay, source_reducer, segment_settings };

fn new_replay() -> Replay {
    let mut replayer = Replayer::default();
    Box::new(move |writer, entry| replayer.apply(writer, entry))
}

fn source_reducer(definition: &Definition) -> Option<Box<ReduceSource>> {
    let schema = Schema::new(&definition.settings, &definition.mappings).ok()?;
    if schema.source().enabled {
        return None;
    }
    Some(Box::new(move |source: &[u8]| {
        reduced_source(&schema, source).unwrap_or_else(|_| source.to_vec())
    }))
}

fn segment_settings(Definition { settings, .. }: &Definition) -> SegmentSettings {
    let has = |key| internal_settings::text(settings, key).is_some();
    let is_rolled_over = has(internal_settings::STREAM) && has(internal_settings::RETIRED_AT);
    let is_dense = has(internal_settings::MERGE_TO)
        || settings::asks_for_dense_form(settings).unwrap_or(is_rolled_over);
    SegmentSettings {
        form: if is_dense { Form::Dense } else { Form::Fast },
        sort: settings::index_sort(settings).unwrap_or_default(),
    }
}
