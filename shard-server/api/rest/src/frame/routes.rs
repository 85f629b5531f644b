//! The table from method and path to endpoint.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use hyper::Method;
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;

use super::{Need, Reply, Request, unsupported};

/// Reads a request and returns the work to do, changing nothing itself. The work starts only if
/// every parameter and the body were read, so a misspelt request has no effect.
pub(crate) type Endpoint = fn(Arc<Node>, &Request) -> Result<Action>;

/// An endpoint's work. It is dropped if the client disconnects.
pub(crate) type Action = BoxFuture<'static, Result<Reply>>;

pub(crate) fn act(work: impl Future<Output = Result<Reply>> + Send + 'static) -> Result<Action> {
    Ok(Box::pin(work))
}

#[derive(Default)]
pub(crate) struct Routes(BTreeMap<String, Methods>);

type Methods = Vec<(&'static str, Need, Endpoint)>;

impl Routes {
    /// Adds an endpoint: `add("PUT POST", "/{index}/_doc/{id}", Need::Write, index)`.
    pub(crate) fn add(
        &mut self,
        methods: &'static str,
        path: &str,
        need: Need,
        endpoint: Endpoint,
    ) {
        let known = self.0.entry(path.to_owned()).or_default();
        known.extend(methods.split(' ').map(|method| (method, need, endpoint)));
    }

    /// Adds an endpoint at both `path` and `/{index}` followed by `path`.
    pub(crate) fn add_with_optional_index(
        &mut self,
        methods: &'static str,
        path: &str,
        need: Need,
        endpoint: Endpoint,
    ) {
        self.add(methods, path, need, endpoint);
        self.add(methods, &format!("/{{index}}{path}"), need, endpoint);
    }

    pub(crate) fn list(&self) -> Vec<(&'static str, String, Need)> {
        let each = self.0.iter().flat_map(|(path, methods)| {
            methods.iter().map(|(method, need, _)| (*method, path.clone(), *need))
        });
        each.collect()
    }

    pub(super) fn into_router(self) -> Router {
        let mut router = matchit::Router::new();
        for (path, endpoints) in self.0 {
            let added = router.insert(&path, endpoints);
            assert!(added.is_ok(), "cannot route {path}: {added:?}");
        }
        Router(router)
    }
}

pub(super) struct Router(matchit::Router<Methods>);

pub(super) enum Route<'a> {
    Found(Need, Endpoint, matchit::Params<'a, 'a>),
    /// The path exists, for these methods only.
    WrongMethod(String),
}

impl Router {
    pub(super) fn find<'a>(&'a self, method: &Method, path: &'a str) -> Result<Route<'a>> {
        let trimmed = path.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(path);
        let Ok(found) = self.0.at(trimmed) else {
            unsupported::refuse_known(path)?;
            return Err(Error::illegal_argument(format!(
                "no handler found for uri [{path}] and method [{method}]"
            )));
        };
        if found.params.get("index").is_some_and(|index| index.starts_with('_')) {
            unsupported::refuse_known(path)?;
        }
        Ok(match found.value.iter().find(|(known, ..)| *known == method.as_str()) {
            Some((_, need, endpoint)) => Route::Found(*need, *endpoint, found.params),
            None => Route::WrongMethod(
                found.value.iter().map(|(method, ..)| *method).collect::<Vec<_>>().join(","),
            ),
        })
    }
}
