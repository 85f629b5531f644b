//! Accepts clients' connections, up to a limit, and serves each for as long as its client keeps up.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use hyper::Request;
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use sakuin_limits::CONNECTIONS;
use sakuin_node::Node;
use sakuin_transport::{Stream, absorb_self_wakes, accept};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{timeout, timeout_at};

use super::drain::{Drain, OpenConnection, Progress, Stage};
use super::malformed::Explaining;
use super::patience::{Patience, Watched};
use super::server::{Security, Server, stopped_reply};
use super::target::Escaping;

pub(super) const MAX_HEAD_BYTES: usize = 64 << 10;
/// Past the limit, so many connections at a time get one answer: a probe's own, or else a 429.
const MAX_SURPLUS: usize = 128;
/// No more than this many connections wait in the kernel to be accepted.
const MAX_QUEUED: usize = 4096;
/// For sending the 503 of the requests that a stop has ended.
const LAST_REPLY_TIMEOUT: Duration = Duration::from_secs(1);

const TLS_HANDSHAKE: u8 = 0x16;
const USE_TLS: &[u8] = b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\n\
    content-type: text/plain\r\ncontent-length: 27\r\n\r\nThis port takes only HTTPS\n";

/// Serves the REST API. Dropping it closes every connection.
pub struct Listener {
    /// `None` once the port has closed.
    socket: Option<TcpListener>,
    connections: Connections,
}

struct Connections {
    server: Arc<Server>,
    progress: Progress,
    places: Arc<Semaphore>,
    tasks: JoinSet<()>,
    surplus: VecDeque<AbortHandle>,
}

impl Listener {
    pub fn new(node: Arc<Node>, socket: TcpListener, security: Security) -> Self {
        let connections = Connections {
            server: Arc::new(Server::new(node, security)),
            progress: Progress::new(),
            places: Arc::new(Semaphore::new(CONNECTIONS.get())),
            tasks: JoinSet::new(),
            surplus: VecDeque::new(),
        };
        Self { socket: Some(socket), connections }
    }

    /// Accepts connections until `event`. Those that are open are served after it too.
    pub async fn serve_until<T>(&mut self, event: impl Future<Output = T>) -> T {
        let Some(socket) = &self.socket else { return event.await };
        let mut event = pin!(event);
        loop {
            tokio::select! {
                stream = accept(socket) => self.connections.spawn(stream),
                outcome = &mut event => return outcome,
            }
        }
    }

    /// From now on, each reply tells its client to close the connection.
    pub fn end_keep_alive(&self) {
        self.connections.progress.advance(Stage::Draining);
    }

    /// Returns once the clients have gone, or soon after the last deadline. It can be cancelled,
    /// and called again with earlier deadlines.
    pub async fn drain(&mut self, Drain { linger, idle_deadline, request_deadline }: Drain) {
        self.end_keep_alive();
        let progress = self.connections.progress.clone();
        if !linger.is_zero() {
            let _ = self.serve_until(timeout_at(idle_deadline, progress.quiet_for(linger))).await;
        }
        self.close_port();
        let _ = timeout_at(idle_deadline, progress.all_closed()).await;
        progress.advance(Stage::ClosingIdle);
        let _ = timeout_at(request_deadline, progress.all_closed()).await;
        progress.advance(Stage::EndingRequests);
        let _ = timeout(LAST_REPLY_TIMEOUT, progress.all_closed()).await;
    }

    /// Takes the connections in the kernel's queue first, which closing would reset. It asks the
    /// kernel itself, since tokio may not have heard of them yet.
    fn close_port(&mut self) {
        let Some(Ok(socket)) = self.socket.take().map(TcpListener::into_std) else { return };
        let queued: Vec<_> = socket.incoming().map_while(Result::ok).take(MAX_QUEUED).collect();
        drop(socket);
        for stream in queued {
            let stream = stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream));
            stream.into_iter().for_each(|stream| self.connections.spawn(stream));
        }
    }
}

impl Connections {
    fn spawn(&mut self, stream: TcpStream) {
        while self.tasks.try_join_next().is_some() {}
        let place = Arc::clone(&self.places).try_acquire_owned().ok();
        let (server, progress) = (Arc::clone(&self.server), self.progress.clone());
        let (open, is_surplus) = (progress.open_connection(), place.is_none());
        let task = self.tasks.spawn(absorb_self_wakes(async move {
            let patience = Arc::new(Patience::default());
            tokio::select! {
                biased;
                _ = serve_connection(&server, stream, &patience, is_surplus, &progress, open) => {}
                () = patience.exhausted() => {}
            }
            drop(place);
        }));
        if is_surplus {
            // The oldest makes way, so that silent connections cannot keep the probes out.
            self.surplus.push_back(task);
            if self.surplus.len() > MAX_SURPLUS {
                self.surplus.pop_front().inspect(|oldest| oldest.abort());
            }
        }
    }
}

async fn serve_connection(
    server: &Server,
    stream: TcpStream,
    patience: &Arc<Patience>,
    is_surplus: bool,
    progress: &Progress,
    mut open: OpenConnection,
) -> io::Result<()> {
    let stream = tokio::select! {
        biased;
        stream = Box::pin(handshake(&server.security, stream, patience)) => stream?,
        () = open.idle_too_long(patience) => return Ok(()),
    };
    patience.end_handshake();
    let is_late = open.is_late;
    let service = service_fn(|request: Request<Incoming>| {
        patience.begin_request();
        // Probes come to the pod's own address, and say nothing of where clients are sent.
        if is_late && !request.uri().path().starts_with("/_health/") {
            progress.note_arrival();
        }
        async move {
            let mut response = pin!(server.respond(request, is_surplus));
            let mut response = poll_fn(|context| match response.as_mut().poll(context) {
                Poll::Pending if progress.stage() == Stage::EndingRequests => {
                    Poll::Ready(stopped_reply())
                }
                poll => poll,
            })
            .await;
            if progress.stage() > Stage::Serving {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            patience.end_request();
            Ok::<_, Infallible>(response)
        }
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
            () = open.idle_too_long(patience) => {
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

async fn handshake(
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
