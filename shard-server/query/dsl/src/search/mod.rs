//! A search request: parsed once, then bound to each index's schema.

mod bind;
mod collapse;
mod inner_hits;
mod params;
mod request;
mod rescore;
mod sort;

pub use bind::{BoundSearch, Target};
pub(crate) use inner_hits::InnerHits;
pub use params::Params;
pub(crate) use params::list_param;
pub use request::{PointInTime, SearchRequest, Slice, TrackTotal};
pub use sort::{Sort, SortFormat, SortWriter};

use crate::json::{self, Object};
use crate::{Error, Result};

/// Each rescorer, and each of a collapse's inner hits, is another pass over the documents.
const MAX_PASSES: usize = 32;

/// Reads an option that takes one pass or an array of them.
fn read_passes<'a>(args: &mut Object<'a>, key: &str) -> Result<&'a [serde_json::Value]> {
    match args.get(key).map_or(&[][..], json::one_or_many) {
        passes if passes.len() <= MAX_PASSES => Ok(passes),
        _ => {
            Err(Error::illegal_argument(format!("[{key}] can have at most [{MAX_PASSES}] entries")))
        }
    }
}
