//! The HTTP server: from a connection to an endpoint, and back.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{FutureExt, TryStreamExt};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{ALLOW, CONTENT_ENCODING, CONTENT_TYPE, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;
use sakuin_transport::{absorb_self_wakes, accept};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::body::Bodies;
use super::media::{self, Accept};
use super::observe::{log_fault, observe};
use super::reply::Style;
use super::routes::{Route, Router};
use super::{Action, Reply, Request, act, gzip};

const MAX_HEAD_BYTES: usize = 64 << 10;
/// How long requests in progress may go on after a shutdown begins.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
/// Larger replies are reshaped and compressed on a pool, so that they hold up no other connection.
const MAX_INLINE_BYTES: usize = 64 << 10;

const PRODUCT: HeaderName = HeaderName::from_static("x-elastic-product");

type ReplyBody = Either<Full<Bytes>, UnsyncBoxBody<Bytes, Error>>;

struct Server {
    node: Arc<Node>,
    router: Router,
    bodies: Bodies,
}

/// Serves the REST API until `shutdown` completes, then lets requests in progress finish.
pub async fn serve(node: Arc<Node>, listener: TcpListener, shutdown: impl Future<Output = ()>) {
    let router = crate::routes().into_router();
    let server = Arc::new(Server { node, router, bodies: Bodies::default() });
    let (stop, stopped) = oneshot::channel::<()>();
    let stopped = stopped.map(drop).shared();
    let mut shutdown = pin!(shutdown);
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            stream = accept(&listener) => {
                while connections.try_join_next().is_some() {}
                let serving = Arc::clone(&server).serve_connection(stream, stopped.clone());
                connections.spawn(absorb_self_wakes(serving));
            }
            () = &mut shutdown => break,
        }
    }
    drop((listener, stop));
    let _ =
        timeout(DRAIN_TIMEOUT, async { while connections.join_next().await.is_some() {} }).await;
}

impl Server {
    async fn serve_connection(self: Arc<Self>, stream: TcpStream, stop: impl Future<Output = ()>) {
        let service = service_fn(|request| {
            observe(&self.node, request, |it| self.respond(it)).map(Ok::<_, Infallible>)
        });
        let mut http = http1::Builder::new();
        http.auto_date_header(false).max_header_size(MAX_HEAD_BYTES);
        let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            biased;
            _ = &mut connection => return,
            () = stop => connection.as_mut().graceful_shutdown(),
        }
        let _ = connection.await;
    }

    async fn respond(&self, request: hyper::Request<Incoming>) -> Response<ReplyBody> {
        let (head, body) = request.into_parts();
        let accept = Accept::from_headers(&head.headers);
        let mut style = Style::default();
        let outcome =
            AssertUnwindSafe(self.run(&head, body, accept, &mut style)).catch_unwind().await;
        let outcome = outcome.unwrap_or_else(|_| {
            Err(Error::internal("the request panicked; the node's log says where"))
        });
        let outcome = outcome.inspect_err(|error| log_fault(&self.node, head.uri.path(), error));
        let is_large = outcome.as_ref().is_ok_and(|reply| reply.body.len() > MAX_INLINE_BYTES);
        if is_large && (accept.gzip || !style.is_plain()) {
            let encoded = self.node.pools.search.run(move || encode(style.apply(outcome), accept));
            encoded.await.unwrap_or_else(|error| encode(error.into(), accept))
        } else {
            encode(style.apply(outcome), accept)
        }
    }

    async fn run(
        &self,
        head: &Parts,
        body: Incoming,
        accept: Accept,
        style: &mut Style,
    ) -> Result<Reply> {
        let (body, _memory) = self.bodies.receive(head, body, &self.node.pools.write).await?;
        let reply = self.prepare(head, body, accept, style)?.await?;
        if accept.gzip || !style.is_plain() { reply.gathered().await } else { Ok(reply) }
    }

    fn prepare(
        &self,
        head: &Parts,
        body: Bytes,
        accept: Accept,
        style: &mut Style,
    ) -> Result<Action> {
        let (method, path) = (&head.method, head.uri.path());
        let (endpoint, path_parameters) = match self.router.find(method, path)? {
            Route::Found(endpoint, parameters) => (endpoint, parameters),
            Route::WrongMethod(allowed) => {
                let error = Error::illegal_argument(format!(
                    "Incorrect HTTP method for uri [{path}] and method [{method}], allowed: [{allowed}]"
                ));
                let reply = Reply::from(error.with_status(405)).with_header(ALLOW, &allowed);
                return act(async { Ok(reply) });
            }
        };
        if !body.is_empty() {
            media::require_json(&head.headers)?;
        }
        let query = head.uri.query().unwrap_or_default();
        let request = Request::new(method.clone(), accept, &path_parameters, query, body)?;
        *style = Style::read(&request)?;
        let action = endpoint(Arc::clone(&self.node), &request)?;
        request.finish(path)?;
        Ok(action)
    }
}

fn encode(reply: Reply, accept: Accept) -> Response<ReplyBody> {
    let compressed = (accept.gzip && reply.body.len() >= gzip::WORTH_COMPRESSING)
        .then(|| gzip::compress(&reply.body).ok())
        .flatten();
    let encoding =
        compressed.is_some().then(|| (CONTENT_ENCODING, HeaderValue::from_static("gzip")));
    let mut response = Response::new(match reply.stream {
        Some(pieces) => Either::Right(StreamBody::new(pieces.map_ok(Frame::data)).boxed_unsync()),
        None => Either::Left(Full::new(compressed.unwrap_or(reply.body))),
    });
    *response.status_mut() =
        StatusCode::from_u16(reply.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let content_type = if reply.is_json { accept.json_type } else { "text/plain; charset=UTF-8" };
    let headers = response.headers_mut();
    // The official clients refuse to talk to a server that does not send this.
    headers.insert(PRODUCT, HeaderValue::from_static("Elasticsearch"));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    for (name, value) in encoding.into_iter().chain(reply.headers) {
        headers.insert(name, value);
    }
    response
}
