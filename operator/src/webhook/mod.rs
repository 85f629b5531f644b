//! The HTTPS server of the validating admission webhook. Every replica runs it, leader or not.

mod certificate;
mod review;

use std::convert::Infallible;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use kube::Client;
use sakuin_transport::{ServerTls, accept, read_body};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;

use self::review::Reviewer;

const MAX_CONNECTIONS: usize = 64;
/// Longer than the webhook's `timeoutSeconds`, after which the API server admits the object anyway.
const CONNECTION_LIFETIME: Duration = Duration::from_secs(6);
/// An object and its old version, each as large as the API server takes.
const MAX_BODY_BYTES: usize = 7 << 20;
/// How long the operator's start waits for a certificate.
const START_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Serve the webhook of this ValidatingWebhookConfiguration. Its CA is stored in the Secret
    /// that has the same name as its Service.
    #[arg(long = "webhook", env = "SAKUIN_WEBHOOK", value_name = "NAME")]
    configuration: Option<String>,
    /// The webhook's port.
    #[arg(long, default_value_t = 9443)]
    webhook_port: u16,
}

/// Dropping the set stops the webhook.
pub async fn start(client: &Client, options: &Options) -> anyhow::Result<JoinSet<()>> {
    let mut tasks = JoinSet::new();
    let Some(configuration) = &options.configuration else { return Ok(tasks) };
    let port = options.webhook_port;
    let addresses: [SocketAddr; 2] =
        [(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()];
    let listener = TcpListener::bind(&addresses[..]).await.context("listening for the webhook")?;
    let (publish, mut tls) = watch::channel(None);
    tasks.spawn(certificate::keep_renewed(client.clone(), configuration.clone(), publish));
    tasks.spawn(serve(listener, tls.clone(), Arc::new(Reviewer::new(client.clone()))));
    // Without a certificate the operator still works, and objects are admitted unchecked.
    let _ = timeout(START_TIMEOUT, tls.wait_for(Option::is_some)).await;
    Ok(tasks)
}

async fn serve(
    listener: TcpListener,
    tls: watch::Receiver<Option<Arc<ServerTls>>>,
    reviewer: Arc<Reviewer>,
) {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        let stream = accept(&listener).await;
        if let Some(tls) = tls.borrow().clone() {
            connections.spawn(timeout(CONNECTION_LIFETIME, answer(stream, tls, reviewer.clone())));
        }
    }
}

async fn answer(
    stream: TcpStream,
    tls: Arc<ServerTls>,
    reviewer: Arc<Reviewer>,
) -> anyhow::Result<()> {
    let stream = TokioIo::new(tls.accept(stream).await?);
    let service = service_fn(|request| respond(request, reviewer.clone()));
    // No keep-alive: closing an idle connection could drop a request, whose object would be
    // admitted unchecked.
    Ok(http1::Builder::new().keep_alive(false).serve_connection(stream, service).await?)
}

async fn respond(
    mut request: Request<Incoming>,
    reviewer: Arc<Reviewer>,
) -> Result<Response<String>, Infallible> {
    let reviewed = async {
        let body = read_body(request.body_mut(), MAX_BODY_BYTES, |_| Ok(())).await?;
        reviewer.review(&body).await
    };
    let (status, kind, body) = match reviewed.await {
        Ok(reply) => (StatusCode::OK, "application/json", reply.to_string()),
        Err(error) => {
            tracing::warn!(%error, "could not review an object, which is admitted unchecked");
            (StatusCode::BAD_REQUEST, "text/plain", error.to_string())
        }
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    Ok(response)
}
