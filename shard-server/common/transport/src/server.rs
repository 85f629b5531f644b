//! The RPC server: a table of handlers by call name, and the loop that accepts connections.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::codec::{Encoded, accept_version, encode, read_message};
use crate::{
    Call, MAX_BUFFER_BYTES, PeerTls, Reloadable, RequestId, Stream, VERSION_HEADER,
    absorb_self_wakes, accept,
};

type Answer = Result<Response<Full<Bytes>>, (StatusCode, String)>;
type EncodedReply = BoxFuture<'static, postcard::Result<Encoded>>;
type Handler = Box<dyn Fn(&Encoded) -> postcard::Result<EncodedReply> + Send + Sync>;

/// The calls that a pod answers.
pub struct Handlers {
    recipient: String,
    by_name: HashMap<&'static str, Handler>,
}

impl Handlers {
    /// An empty table for the pod named `recipient`.
    pub fn new(recipient: impl Into<String>) -> Self {
        Self { recipient: recipient.into(), by_name: HashMap::new() }
    }

    /// Answers calls of type `C`. The future is dropped if the caller goes away.
    pub fn add<C: Call, F>(&mut self, handler: impl Fn(C) -> F + Send + Sync + 'static)
    where
        F: Future<Output = C::Reply> + Send + 'static,
    {
        let erased: Handler = Box::new(move |message| {
            Ok(handler(message.decode()?).map(|reply| encode(&reply)).boxed())
        });
        let replaced = self.by_name.insert(C::NAME, erased);
        assert!(replaced.is_none(), "two calls are named {}", C::NAME);
    }

    fn find(&self, path: &str) -> Result<(u32, &Handler), (StatusCode, String)> {
        let mut segments = path.splitn(4, '/').skip(1);
        let version = segments.next().unwrap_or_default().trim_start_matches('v');
        let version = accept_version(version).map_err(|why| (StatusCode::NOT_FOUND, why))?;
        if segments.next() != Some(&self.recipient) {
            return Err((StatusCode::MISDIRECTED_REQUEST, format!("this is {}", self.recipient)));
        }
        let name = segments.next().unwrap_or_default();
        let handler = self.by_name.get(name).map(|handler| (version, handler));
        handler.ok_or_else(|| (StatusCode::NOT_FOUND, format!("no call {name}")))
    }

    async fn answer(&self, request: Request<Incoming>) -> Answer {
        let refuse = |reason: String| (StatusCode::BAD_REQUEST, reason);
        let fail = |reason: String| (StatusCode::INTERNAL_SERVER_ERROR, reason);
        let (head, body) = request.into_parts();
        let bytes = read_message(body).await.map_err(|e| refuse(e.to_string()))?;
        let (version, handler) = self.find(head.uri.path())?;
        let reply = handler(&Encoded { version, bytes }).map_err(|e| refuse(e.to_string()))?;
        let id = RequestId::read(&head.headers);
        if id.is_set() {
            tracing::debug!(
                target: "sakuin::request",
                request_id = id.to_string(),
                node = self.recipient,
                call = head.uri.path().rsplit('/').next(),
                "call"
            );
        }
        drop(head);
        let reply = AssertUnwindSafe(id.scope(reply)).catch_unwind().await;
        let reply = reply.map_err(|_| fail("it panicked".into()))?;
        let reply = reply.map_err(|e| fail(e.to_string()))?;
        let mut response = Response::new(Full::new(reply.bytes));
        if reply.version != version {
            response.headers_mut().insert(VERSION_HEADER, reply.version.into());
        }
        Ok(response)
    }
}

/// Answers calls until this future is dropped, which also closes every connection.
pub fn serve(
    listener: TcpListener,
    tls: Option<Reloadable<PeerTls>>,
    handlers: Handlers,
) -> BoxFuture<'static, ()> {
    Box::pin(async move {
        let handlers = Arc::new(handlers);
        let mut connections = JoinSet::new();
        loop {
            let stream = accept(&listener).await;
            while connections.try_join_next().is_some() {}
            let (handlers, tls) = (Arc::clone(&handlers), tls.clone());
            connections.spawn(async move {
                if let Err(error) = serve_connection(stream, tls.as_ref(), &handlers).await {
                    tracing::debug!(%error, "a peer's connection ended");
                }
            });
        }
    })
}

async fn serve_connection(
    stream: TcpStream,
    tls: Option<&Reloadable<PeerTls>>,
    handlers: &Handlers,
) -> io::Result<()> {
    let tls_at_handshake = tls.map(Reloadable::get);
    let stream: Box<dyn Stream> = match &tls_at_handshake {
        Some(tls) => tls.accept(stream).await?,
        None => Box::new(stream),
    };
    // Once the certificates change, the connection is closed, so that the peer authenticates again.
    let is_outdated = &|| {
        tls.zip(tls_at_handshake.as_ref()).is_some_and(|(now, then)| !Arc::ptr_eq(&now.get(), then))
    };
    let service = service_fn(|request| {
        handlers.answer(request).map(move |answer| respond(answer, is_outdated()))
    });
    let mut http = http1::Builder::new();
    http.auto_date_header(false).max_buf_size(MAX_BUFFER_BYTES);
    let served = http.serve_connection(TokioIo::new(stream), service);
    absorb_self_wakes(served).await.map_err(io::Error::other)
}

fn respond(answer: Answer, is_last: bool) -> Result<Response<Full<Bytes>>, Infallible> {
    let mut response = answer.unwrap_or_else(|(status, reason)| {
        let mut refusal = Response::new(Full::from(reason));
        *refusal.status_mut() = status;
        refusal
    });
    if is_last {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    Ok(response)
}
