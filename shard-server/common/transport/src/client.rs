//! The RPC client, with a pool of keep-alive connections for each peer.
//!
//! The calling task drives its connection itself, so a call costs no hand-off to another task, an
//! idle connection costs nothing, and dropping a call closes the connection, which stops the
//! peer's handler.

use std::collections::HashMap;
use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use http_body_util::Full;
use hyper::client::conn::http1;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout_at};

use crate::codec::{Encoded, accept_version, encode, read_message};
use crate::{
    Call, CallError, MAX_BUFFER_BYTES, MAX_MESSAGE_BYTES, PeerTls, Reloadable, RequestId, Stream,
    VERSION_HEADER,
};

const MAX_IDLE_PER_PEER: usize = 64;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// Makes calls. Clones share their connections.
#[derive(Clone, Default)]
pub struct Client {
    idle: Arc<Mutex<HashMap<SocketAddr, Vec<Connection>>>>,
    tls: Option<Reloadable<PeerTls>>,
}

impl Client {
    pub fn new(tls: Option<Reloadable<PeerTls>>) -> Self {
        Self { tls, ..Self::default() }
    }

    /// Calls the pod named `recipient` at `address`. Nothing is sent until the future is polled.
    pub fn call<C: Call>(
        &self,
        address: SocketAddr,
        recipient: &str,
        call: &C,
        timeout: Duration,
    ) -> BoxFuture<'static, Result<C::Reply, CallError>> {
        let reply = self.send(address, request(recipient, C::NAME, encode(call)), timeout);
        Box::pin(async move { reply.await?.decode().map_err(CallError::Decode) })
    }

    /// Not generic, so that connecting and HTTP are compiled once, not in each crate that calls.
    fn send(
        &self,
        address: SocketAddr,
        request: Result<(u32, Request<Full<Bytes>>), CallError>,
        timeout: Duration,
    ) -> BoxFuture<'static, Result<Encoded, CallError>> {
        let client = self.clone();
        Box::pin(async move {
            let (version, request) = request?;
            let (head, bytes) = client.exchange(address, request, timeout).await?.into_parts();
            let version = head.headers.get(VERSION_HEADER).map_or(Ok(version), |later| {
                accept_version(later.to_str().unwrap_or_default()).map_err(CallError::Version)
            })?;
            Ok(Encoded { version, bytes })
        })
    }

    /// Closes the idle connections to every address that `keep` rejects.
    pub fn retain_peers(&self, keep: impl Fn(SocketAddr) -> bool) {
        self.idle.lock().retain(|address, _| keep(*address));
    }

    async fn exchange(
        &self,
        address: SocketAddr,
        request: Request<Full<Bytes>>,
        timeout: Duration,
    ) -> Result<Response<Bytes>, CallError> {
        let start = Instant::now();
        let mut connection = match self.take_idle(address) {
            Some(connection) => connection,
            None => {
                let (tls, deadline) = (self.tls.as_ref(), start + timeout.min(CONNECT_TIMEOUT));
                Connection::open(address, tls.map(Reloadable::get), deadline).boxed().await?
            }
        };
        let reply = timeout_at(start + timeout, connection.exchange(request))
            .await
            .map_err(|_| CallError::TimedOut(timeout))??;
        let status = reply.status();
        if status != StatusCode::OK {
            let reason = String::from_utf8_lossy(reply.body()).into_owned();
            return Err(match status.is_client_error() {
                true => CallError::Refused { status, reason },
                false => CallError::Handler(reason),
            });
        }
        self.put_idle(address, connection);
        Ok(reply)
    }

    fn take_idle(&self, address: SocketAddr) -> Option<Connection> {
        loop {
            let mut connection = self.idle.lock().get_mut(&address)?.pop()?;
            if connection.is_usable() {
                return Some(connection);
            }
        }
    }

    fn put_idle(&self, address: SocketAddr, connection: Connection) {
        let mut idle = self.idle.lock();
        let connections = idle.entry(address).or_default();
        if connections.len() < MAX_IDLE_PER_PEER {
            connections.push(connection);
        }
    }
}

fn request(
    recipient: &str,
    name: &str,
    call: postcard::Result<Encoded>,
) -> Result<(u32, Request<Full<Bytes>>), CallError> {
    let Encoded { version, bytes: body } = call.map_err(CallError::Encode)?;
    if body.len() > MAX_MESSAGE_BYTES {
        return Err(CallError::TooLarge(body.len()));
    }
    let path = format!("/v{version}/{recipient}/{name}");
    let mut request =
        Request::post(path).body(Full::new(body)).map_err(|_| CallError::NoAddress)?;
    RequestId::current().write(request.headers_mut());
    Ok((version, request))
}

type Driver = http1::Connection<TokioIo<Box<dyn Stream>>, Full<Bytes>>;

struct Connection {
    sender: http1::SendRequest<Full<Bytes>>,
    /// Moves bytes while it is polled. `None` once the connection has closed.
    driver: Option<Box<Driver>>,
}

impl Connection {
    async fn open(
        address: SocketAddr,
        tls: Option<Arc<PeerTls>>,
        deadline: Instant,
    ) -> Result<Self, CallError> {
        let connect = async {
            let stream = timeout_at(deadline, TcpStream::connect(address)).await??;
            stream.set_nodelay(true)?;
            let stream: Box<dyn Stream> = match tls {
                Some(tls) => timeout_at(deadline, tls.connect(stream)).await??,
                None => Box::new(stream),
            };
            let mut http = http1::Builder::new();
            http.max_buf_size(MAX_BUFFER_BYTES)
                .handshake(TokioIo::new(stream))
                .await
                .map_err(io::Error::other)
        };
        let (sender, driver) = connect.await.map_err(CallError::Connect)?;
        Ok(Self { sender, driver: Some(Box::new(driver)) })
    }

    /// Notices a close that arrived while the connection was idle. Costs no system call otherwise.
    fn is_usable(&mut self) -> bool {
        self.drive(&mut Context::from_waker(Waker::noop()));
        self.driver.is_some() && self.sender.is_ready()
    }

    fn drive(&mut self, context: &mut Context<'_>) {
        let Some(driver) = &mut self.driver else { return };
        if Pin::new(&mut **driver).poll(context).is_ready() {
            // Dropping the driver fails the call in flight, if there is one.
            self.driver = None;
        }
    }

    async fn exchange(
        &mut self,
        request: Request<Full<Bytes>>,
    ) -> Result<Response<Bytes>, CallError> {
        let response = self.sender.send_request(request);
        let mut reply = pin!(async {
            let (head, body) = response.await.map_err(CallError::Lost)?.into_parts();
            Ok(Response::from_parts(head, read_message(body).await?))
        });
        poll_fn(|context| -> Poll<_> {
            self.drive(context);
            reply.as_mut().poll(context)
        })
        .await
    }
}
