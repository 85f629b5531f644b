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
