//! Writes the hits of a `top_hits` aggregation, which may be nested objects.

use sakuin_plan::{DocId, Hit};
use serde::{Deserialize, Serialize};

use super::nested::{LocatedObjects, Locator};
use super::raw::{self, SourcePaths};
use super::{FetchSpec, HitDocument, HitWriter, Shard};
use crate::{Error, Result, Schema};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TopHitsFetch {
    spec: FetchSpec,
    /// The path of the objects that the hits are, if they are not documents.
    path: Option<String>,
}

impl TopHitsFetch {
    pub(crate) fn new(spec: FetchSpec, path: Option<String>) -> Self {
        Self { spec, path }
    }

    pub fn spec(&self) -> &FetchSpec {
        &self.spec
    }

    /// `root` is the document that is or holds the hit, and `stored` is that document's.
    pub fn render(
        &self,
        schema: &Schema,
        shard: &dyn Shard,
        hit: &Hit,
        (root, stored): (DocId, &HitDocument),
    ) -> Result<Vec<u8>> {
        let (path, mut json) = (self.path.as_deref(), Vec::new());
        let writer =
            HitWriter::within(path, &self.spec, schema, shard, &mut [hit.doc].into_iter())?;
        let Some(path) = path else {
            return writer.write(hit, stored, &mut json).map(|()| json);
        };
        let (locator, mut located) =
            (Locator::new(schema, shard, None, path), LocatedObjects::default());
        let paths = SourcePaths::of("", raw::parse(stored.source)?, shard.tracker())?;
        locator.locate(0, root, &paths, &[], &mut located)?;
        let lost = || Error::internal(format!("an object at [{path}] is not in _source"));
        let (source, identity) = located.get(&hit.doc).ok_or_else(lost)?;
        let stored = HitDocument { source: source.get().as_bytes(), ..*stored };
        writer.write_at(hit, &stored, identity, &mut json).map(|()| json)
    }
}
