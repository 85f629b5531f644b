//! The callbacks that let `sakuin_host`, which knows nothing of JSON or mappings, replay log
//! entries and drop disabled `_source` when it merges segments.

use sakuin_cluster::Definition;
use sakuin_dsl::Schema;
use sakuin_dsl::document::reduced_source;
use sakuin_engine::segment::ReduceSource;
use sakuin_host::{DocumentFormat, Replay};

use crate::primary::Replayer;

pub const DOCUMENT_FORMAT: DocumentFormat = DocumentFormat { new_replay, source_reducer };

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
