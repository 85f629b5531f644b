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
use hyper::body::{Body, Frame, Incoming};
use hyper::header::{ALLOW, CONTENT_ENCODING, CONTENT_TYPE, EXPECT, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;
use sakuin_transport::{BodyError, accept, read_body};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::media::{self, Accept};
use super::reply::Style;
use super::routes::{Route, Router};
use super::{Action, Reply, Request, act, gzip};

/// The largest body, before or after decompression. Elasticsearch has the same limit.
const MAX_BODY_BYTES: usize = 100 << 20;
/// The most that the bodies of all requests in progress may hold together.
const MAX_BYTES_IN_FLIGHT: usize = 256 << 20;
const MAX_HEAD_BYTES: usize = 64 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(120);
/// How long requests in progress may go on after a shutdown begins.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
/// Larger replies are reshaped and compressed on a pool, so that they hold up no other connection.
const MAX_INLINE_BYTES: usize = 64 << 10;

const PRODUCT: HeaderName = HeaderName::from_static("x-elastic-product");
const OPAQUE_ID: HeaderName = HeaderName::from_static("x-opaque-id");

type ReplyBody = Either<Full<Bytes>, UnsyncBoxBody<Bytes, Error>>;

struct Server {
    node: Arc<Node>,
    router: Router,
    bytes_in_flight: Semaphore,
}

/// Serves the REST API until `shutdown` completes, then lets requests in progress finish.
pub async fn serve(node: Arc<Node>, listener: TcpListener, shutdown: impl Future<Output = ()>) {
    let router = crate::routes().into_router();
    let server =
        Arc::new(Server { node, router, bytes_in_flight: Semaphore::new(MAX_BYTES_IN_FLIGHT) });
    let (stop, stopped) = oneshot::channel::<()>();
    let stopped = stopped.map(drop).shared();
    let mut shutdown = pin!(shutdown);
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            stream = accept(&listener) => {
                while connections.try_join_next().is_some() {}
                connections.spawn(Arc::clone(&server).serve_connection(stream, stopped.clone()));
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
        let service = service_fn(|request| self.respond(request).map(Ok::<_, Infallible>));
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
        let (mut head, body) = request.into_parts();
        let accept = Accept::from_headers(&head.headers);
        let mut style = Style::default();
        let outcome =
            AssertUnwindSafe(self.run(&head, body, accept, &mut style)).catch_unwind().await;
        let outcome = outcome.unwrap_or_else(|_| {
            Err(Error::internal("the request panicked; the node's log says where"))
        });
        let is_large = outcome.as_ref().is_ok_and(|reply| reply.body.len() > MAX_INLINE_BYTES);
        let mut response = if is_large && (accept.gzip || !style.is_plain()) {
            let encoded = self.node.pools.search.run(move || encode(style.apply(outcome), accept));
            encoded.await.unwrap_or_else(|error| encode(error.into(), accept))
        } else {
            encode(style.apply(outcome), accept)
        };
        if let Some(id) = head.headers.remove(OPAQUE_ID) {
            response.headers_mut().insert(OPAQUE_ID, id);
        }
        response
    }

    async fn run(
        &self,
        head: &Parts,
        body: Incoming,
        accept: Accept,
        style: &mut Style,
    ) -> Result<Reply> {
        let (body, _memory) = match body.is_end_stream() {
            true => (Bytes::new(), None),
            false => self.receive(head, body).await.map(|(body, memory)| (body, Some(memory)))?,
        };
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

    /// Reads and decompresses a body, and accounts for its memory until the permit is dropped.
    async fn receive(&self, head: &Parts, body: Incoming) -> Result<(Bytes, SemaphorePermit<'_>)> {
        let declared =
            self.reserve(usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX));
        let mut memory = match declared {
            Ok(memory) => memory,
            Err(error) => return Err(discard(head, body, error).await),
        };
        let mut body = match timeout(BODY_TIMEOUT, read_body(body, MAX_BODY_BYTES)).await {
            Ok(Ok(body)) => body,
            Ok(Err(BodyError::TooLarge(_))) => return Err(too_large()),
            Ok(Err(error)) => return Err(Error::parse(format!("cannot read the body: {error}"))),
            Err(_) => {
                return Err(Error::new(408, "timeout_exception", "the body stopped arriving"));
            }
        };
        let encoding = media::header(&head.headers, &CONTENT_ENCODING);
        if !matches!(encoding, "" | "identity") && !body.is_empty() {
            let encoding = encoding.to_owned();
            let decompress = move || gzip::decompress(&encoding, &body, MAX_BODY_BYTES);
            body = self.node.pools.write.try_run(decompress).await??;
        }
        if body.len() > memory.num_permits() {
            drop(memory);
            memory = self.reserve(body.len())?;
        }
        Ok((body, memory))
    }

    fn reserve(&self, bytes: usize) -> Result<SemaphorePermit<'_>> {
        let bytes =
            u32::try_from(bytes).ok().filter(|_| bytes <= MAX_BODY_BYTES).ok_or_else(too_large)?;
        self.bytes_in_flight.try_acquire_many(bytes).map_err(|_| {
            Error::rejected(format!(
                "rejected execution: requests in progress would hold over {MAX_BYTES_IN_FLIGHT} bytes"
            ))
        })
    }
}

/// Reads a refused body for a while without keeping it. Most clients look for a reply only when
/// they have sent everything, and would see a broken connection in place of `error`.
async fn discard(head: &Parts, mut body: Incoming, error: Error) -> Error {
    if !head.headers.contains_key(EXPECT) {
        let _ =
            timeout(DRAIN_TIMEOUT, async { while let Some(Ok(_)) = body.frame().await {} }).await;
    }
    error
}

fn too_large() -> Error {
    let reason = format!("the request body is over the limit of {MAX_BODY_BYTES} bytes");
    Error::new(413, "content_too_long_exception", reason)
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
    headers.extend(encoding.into_iter().chain(reply.header));
    response
}
