//! Parses the URL parameters of a search: which indices and shards it covers, and its options.

use bytes::Bytes;
use sakuin_dsl::aggs::RenderOptions;
use sakuin_dsl::search::{SearchRequest, TrackTotal};
use sakuin_dsl::{Error, Result};
use sakuin_search::{Preference, SearchOptions, ShardSelection};
use sakuin_state::IndexOptions;

use crate::endpoint::Request;

/// A body of this size takes about a millisecond to read and bind.
pub(super) const LONG_BODY_BYTES: usize = 16 << 10;

pub fn selection(request: &Request) -> Result<ShardSelection> {
    Ok(ShardSelection {
        indices: request.path("index"),
        options: request.index_options(IndexOptions::OPEN)?,
        routing: request.list("routing").filter(|values| !values.is_empty()),
        preference: request.param("preference").map(Preference::parse).transpose()?,
    })
}

/// The options that `_search` and `_msearch` share.
pub fn options(request: &Request) -> Result<SearchOptions> {
    // Validated and ignored. Each pod gets one request and its reply is merged on arrival, which
    // satisfies any value of these limits. There are no remote clusters.
    at_least(request, "batched_reduce_size", 2)?;
    at_least(request, "max_concurrent_shard_requests", 1)?;
    request.boolean("ccs_minimize_roundtrips")?;
    Ok(SearchOptions {
        dfs: request.param("search_type").map_or(Ok(false), is_dfs)?,
        forbid_partial_results: request.boolean("allow_partial_search_results")? == Some(false),
        request_cache: request.boolean("request_cache")?,
        pre_filter_shard_size: at_least(request, "pre_filter_shard_size", 1)?,
        is_long: is_long(request),
        scroll: None,
        render: RenderOptions {
            typed_keys: request.flag("typed_keys")?,
            total_hits_as_int: request.flag("rest_total_hits_as_int")?,
        },
    })
}

/// The search as the slow log shows it.
pub(super) fn source(request: &Request) -> Bytes {
    match request.param("q") {
        Some(query) => [b"q=", query.as_bytes(), b" ", &request.body()].concat().into(),
        None => request.body(),
    }
}

pub(super) fn is_long(request: &Request) -> bool {
    request.body().len() > LONG_BODY_BYTES
}

pub(super) fn at_least(request: &Request, name: &str, least: usize) -> Result<Option<usize>> {
    match request.number::<i64>(name)?.map(usize::try_from) {
        Some(Ok(number)) if number >= least => Ok(Some(number)),
        Some(_) => Err(Error::illegal_argument(format!("{} must be >= {least}", camel_case(name)))),
        None => Ok(None),
    }
}

/// As Elasticsearch spells a parameter in these errors.
fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |text, word| text + &word[..1].to_uppercase() + &word[1..])
}

pub(super) fn is_dfs(search_type: &str) -> Result<bool> {
    match search_type {
        "query_then_fetch" => Ok(false),
        "dfs_query_then_fetch" => Ok(true),
        _ => Err(Error::illegal_argument(format!("No search type for [{search_type}]"))),
    }
}

/// For `rest_total_hits_as_int`: requires an exact count, since a bare number cannot mean "at
/// least".
pub(super) fn count_exactly(search: &mut SearchRequest) -> Result<()> {
    search.fetch.total_hits_as_int = true;
    match *search.track_total_hits.get_or_insert(TrackTotal::Exact) {
        TrackTotal::UpTo(count) => Err(Error::illegal_argument(format!(
            "[rest_total_hits_as_int] cannot be used if the tracking of total hits is not accurate, got {count}"
        ))),
        _ => Ok(()),
    }
}
