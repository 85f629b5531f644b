//! Serves the operator's Prometheus metrics at `/metrics`, on the port that the kubelet probes.

use std::{
    convert::Infallible,
    future::ready,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use anyhow::Context;
use hyper::{
    Response, StatusCode,
    header::{CONTENT_TYPE, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use sakuin_telemetry::Scrape;
use tokio::{net::TcpListener, sync::watch, task::JoinSet, time::timeout};

const MAX_CONNECTIONS: usize = 64;
const CONNECTION_LIFETIME: Duration = Duration::from_secs(10);

/// Attempts to bring a cluster's Kubernetes objects up to date that have failed.
pub static FAILED_APPLIES: AtomicU64 = AtomicU64::new(0);

pub async fn serve(port: u16, leading: watch::Receiver<bool>) -> anyhow::Result<()> {
    let addresses: [SocketAddr; 2] =
        [(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()];
    let listener = TcpListener::bind(&addresses[..]).await.context("listening for probes")?;
    let mut connections = JoinSet::new();
    loop {
        let (stream, _) = listener.accept().await?;
        while connections.try_join_next().is_some() {}
        // A probe only connects, so it passes even when its connection is closed at once.
        if connections.len() < MAX_CONNECTIONS {
            let is_leading = *leading.borrow();
            let service = service_fn(move |request: hyper::Request<_>| {
                ready(Ok::<_, Infallible>(respond(request.uri().path(), is_leading)))
            });
            let serving = http1::Builder::new()
                .keep_alive(false)
                .serve_connection(TokioIo::new(stream), service);
            connections.spawn(timeout(CONNECTION_LIFETIME, serving));
        }
    }
}

fn respond(path: &str, is_leading: bool) -> Response<String> {
    let (status, body) = match (path == "/metrics").then(|| measure(is_leading).into_text()) {
        Some(Ok(text)) => (StatusCode::OK, text),
        Some(Err(error)) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
        None => (StatusCode::NOT_FOUND, "the metrics are at /metrics\n".into()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(Scrape::CONTENT_TYPE));
    response
}

fn measure(is_leading: bool) -> Scrape {
    let mut scrape = Scrape::default();
    scrape
        .gauge("sakuin_operator_build_info", "Always 1, with the release as a label.")
        .count(&[("version", env!("CARGO_PKG_VERSION"))], 1);
    scrape
        .gauge("sakuin_operator_leader", "1 if this replica is the leader.")
        .count(&[], is_leading.into());
    scrape
        .counter("sakuin_operator_failed_applies", "Failures to update a cluster's objects.")
        .count(&[], FAILED_APPLIES.load(Relaxed));
    sakuin_reconcile::measure(&mut scrape);
    scrape
}
