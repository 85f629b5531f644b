//! The APIs that ask shards about a field rather than for hits: `_terms_enum`, `_disk_usage`, and
//! `_field_caps` with `index_filter` or `include_empty_fields`.

mod disk_usage;
mod field_presence;
mod terms_enum;

use std::sync::Arc;

pub use disk_usage::{DiskUsage, FieldUsage, Usage};
pub use field_presence::FieldPresence;
use sakuin_dsl::Result;
use sakuin_dsl::json::Map;
use sakuin_dsl::query::AutomatonCache;
use sakuin_dsl::search::SearchRequest;
use sakuin_plan::Plan;
use sakuin_transport::CallVisitor;
use serde_json::Value;
pub use terms_enum::EnumeratedTerms;

use crate::SearchService;
use crate::coordinator::{IndexAliases, SearchScope, bind, resolve_lookups};

pub(crate) fn visit_calls(visitor: &mut impl CallVisitor<SearchService>) {
    visitor.visit::<disk_usage::DiskUsageCall>();
    visitor.visit::<field_presence::FieldPresenceCall>();
    visitor.visit::<terms_enum::TermsEnumCall>();
}

/// The plan of `query` for each index of `scope`, with the filter of the alias that led to it.
/// Without a query, every document matches.
async fn plans(
    service: &Arc<SearchService>,
    scope: &SearchScope,
    query: Option<&Value>,
) -> Result<Vec<Result<Plan>>> {
    let mut body = Map::from_iter([("size".to_owned(), Value::from(0))]);
    body.extend(query.map(|query| ("query".to_owned(), query.clone())));
    let request = SearchRequest::from_json(&body)?;
    resolve_lookups(service, &request, || Ok(scope.targets.clone())).await?;
    let (names, patterns) = (IndexAliases::new(service.context.state()), AutomatonCache::default());
    let bound = bind(service, scope, &request, sakuin_host::now_ms() as i64, &names, &patterns)?;
    Ok(bound.into_iter().map(|bound| bound.map(|it| it.query.plan)).collect())
}
