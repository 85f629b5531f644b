//! The access log: gives each request an id, records it in the request metrics, and logs it.

use std::pin::pin;

use hyper::{Method, Request, Response, StatusCode};
use sakuin_node::Node;
use sakuin_stats::{RequestKind, RequestOutcome};
use sakuin_transport::RequestId;
use tracing::Level;

const TARGET: &str = "sakuin::request";

pub(super) async fn observe<In, Out, F: Future<Output = Response<Out>>>(
    node: &Node,
    request: Request<In>,
    respond: impl FnOnce(Request<In>) -> F,
) -> Response<Out> {
    let in_flight = node.counters().requests.begin(kind(request.method(), request.uri().path()));
    let id = RequestId::read(request.headers()).or_random();
    let given = request.headers().get(RequestId::HEADER).cloned();
    let is_logged = tracing::enabled!(target: TARGET, Level::DEBUG);
    let line = is_logged.then(|| (request.method().clone(), request.uri().clone()));
    let mut response = id.clone().scope(pin!(respond(request))).await;
    if let Some((method, uri)) = line {
        tracing::debug!(
            target: TARGET,
            request_id = id.to_string(),
            node = node.name().as_str(),
            method = method.as_str(),
            path = uri.path(),
            status = response.status().as_u16(),
            took_ms = in_flight.elapsed().as_micros() as f64 / 1e3,
            "request"
        );
    }
    in_flight.end(outcome(response.status()));
    match given {
        // Echo the client's id in full, however long it is.
        Some(given) => drop(response.headers_mut().insert(RequestId::HEADER, given)),
        None => id.write(response.headers_mut()),
    }
    response
}

/// No index's name starts with an underscore, so the first segment that does names the API.
fn kind(method: &Method, path: &str) -> RequestKind {
    let is_reading = matches!(*method, Method::GET | Method::HEAD);
    let api = path.split('/').find(|segment| segment.starts_with('_') && *segment != "_all");
    match api.unwrap_or_default() {
        "_search" | "_msearch" | "_count" => RequestKind::Search,
        "_bulk" => RequestKind::Bulk,
        "_mget" | "_source" => RequestKind::Get,
        "_doc" if is_reading => RequestKind::Get,
        "_doc" | "_create" | "_update" => RequestKind::Write,
        "_health" | "_metrics" | "_ui" => RequestKind::Monitoring,
        _ => RequestKind::Other,
    }
}

fn outcome(status: StatusCode) -> RequestOutcome {
    match status.as_u16() {
        ..400 => RequestOutcome::Ok,
        401 | 403 => RequestOutcome::Denied,
        429 => RequestOutcome::Rejected,
        400..500 => RequestOutcome::ClientError,
        500.. => RequestOutcome::ServerError,
    }
}

/// A 500 is a bug or fault in sakuin, and might otherwise be seen only by the client.
pub(super) fn log_internal_error(node: &Node, path: &str, error: &sakuin_dsl::Error) {
    if error.status() == 500 {
        tracing::error!(
            target: TARGET,
            request_id = RequestId::current().to_string(),
            node = node.name().as_str(),
            path,
            error = error.to_string(),
            "request failed"
        );
    }
}
