//! Accepts clients' connections, up to a limit, and serves each for as long as its client keeps up.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use sakuin_limits::CONNECTIONS;
use sakuin_node::Node;
use sakuin_transport::{Stream, absorb_self_wakes, accept};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::malformed::Explaining;
use super::patience::{Patience, Watched};
use super::server::{Security, Server};
use super::target::Escaping;

pub(super) const MAX_HEAD_BYTES: usize = 64 << 10;
/// Past the limit, so many connections at a time get one answer: a probe's own, or else a 429.
const MAX_SURPLUS: usize = 128;
/// How long requests in progress may go on after a shutdown begins.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

const TLS_HANDSHAKE: u8 = 0x16;
const USE_TLS: &[u8] = b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\n\
    content-type: text/plain\r\ncontent-length: 27\r\n\r\nThis port takes only HTTPS\n";

/// Serves the REST API until `shutdown` completes, then lets requests in progress finish.
pub async fn serve(
    node: Arc<Node>,
    listener: TcpListener,
    security: Security,
    shutdown: impl Future<Output = ()>,
) {
    let server = Arc::new(Server::new(node, security));
    let (stop, stopped) = oneshot::channel::<()>();
    let stopped = stopped.map(drop).shared();
    let mut shutdown = pin!(shutdown);
    let places = Arc::new(Semaphore::new(CONNECTIONS.get()));
    let (mut connections, mut surplus) = (JoinSet::new(), VecDeque::new());
    loop {
        let stream = tokio::select! {
            stream = accept(&listener) => stream,
            () = &mut shutdown => break,
        };
        while connections.try_join_next().is_some() {}
        let place = Arc::clone(&places).try_acquire_owned().ok();
        let (server, stopped, is_surplus) = (Arc::clone(&server), stopped.clone(), place.is_none());
        let task = connections.spawn(absorb_self_wakes(async move {
            let patience = Arc::new(Patience::default());
            tokio::select! {
                biased;
                _ = serve_connection(&server, stream, &patience, is_surplus, stopped) => {}
                () = patience.exhausted() => {}
            }
            drop(place);
        }));
        if is_surplus {
            // The oldest makes way, so that silent connections cannot keep the probes out.
            surplus.push_back(task);
            if surplus.len() > MAX_SURPLUS {
                surplus.pop_front().inspect(|oldest| oldest.abort());
            }
        }
    }
    drop((listener, stop));
    let _ =
        timeout(DRAIN_TIMEOUT, async { while connections.join_next().await.is_some() {} }).await;
}

async fn serve_connection(
    server: &Server,
    stream: TcpStream,
    patience: &Arc<Patience>,
    is_surplus: bool,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    let mut stop = pin!(stop);
    let stream = tokio::select! {
        opened = Box::pin(open(&server.security, stream, patience)) => opened?,
        () = &mut stop => return Ok(()),
    };
    let service = service_fn(|request| {
        patience.begin_request();
        let response = server.respond(request, is_surplus).inspect(|_| patience.end_request());
        response.map(Ok::<_, Infallible>)
    });
    let mut http = http1::Builder::new();
    http.auto_date_header(false).keep_alive(!is_surplus);
    // A connection keeps its buffer at the largest size that it has needed.
    http.max_header_size(MAX_HEAD_BYTES).max_buf_size(MAX_HEAD_BYTES);
    let mut stream = Explaining::new(Escaping::new(stream));
    let ended = {
        let mut connection = pin!(http.serve_connection(TokioIo::new(&mut stream), service));
        tokio::select! {
            biased;
            ended = &mut connection => ended,
            () = stop => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        }
    };
    match ended {
        Ok(()) => Ok(()),
        Err(error) => Box::pin(stream.close(error)).await,
    }
}

async fn open(
    security: &Security,
    mut stream: TcpStream,
    patience: &Arc<Patience>,
) -> io::Result<Box<dyn Stream>> {
    let Some(tls) = &security.tls else { return Ok(Box::new(Watched(stream, patience.clone()))) };
    let mut first = [0];
    stream.peek(&mut first).await?;
    if first != [TLS_HANDSHAKE] {
        stream.write_all(USE_TLS).await?;
        // Closing with the request unread would reset the connection, and lose the reply.
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
        return Err(io::ErrorKind::InvalidData.into());
    }
    tls.get().accept(Watched(stream, patience.clone())).await
}
