//! The Kubernetes client of the operator and the pods: it retries only reads, and puts a timeout on
//! every request.
//!
//! kube's default client retries any request after a 429, 503 or 504, up to 15 times with back-off,
//! and has no timeout. An eviction could then be applied long after its safety check, and a write
//! that succeeded could come back as a conflict.

#[cfg(test)]
mod tests;

use std::time::Duration;

use hyper::{Method, Request, Response};
use kube::{Client, Config, client::Body, runtime::watcher};
use tower::{BoxError, service_fn};

/// The API server ends each watch after this long, so a longer silence is a dead connection.
const WATCH_SECONDS: u32 = 60;

#[derive(Clone, Copy)]
struct Timeouts {
    /// For a whole request, or for the start of a watch.
    request: Duration,
    /// For a page of a list, which can be large.
    list: Duration,
    /// Between the bytes of any reply.
    idle: Duration,
}

const TIMEOUTS: Timeouts = Timeouts {
    request: Duration::from_secs(10),
    list: Duration::from_secs(60),
    idle: Duration::from_secs(WATCH_SECONDS as u64 + 5),
};

/// Connects as the pod's service account, or by the kubeconfig's context.
pub async fn kube_client() -> kube::Result<Client> {
    client_with_timeouts(Config::infer().await.map_err(kube::Error::InferConfig)?, TIMEOUTS)
}

/// For every watch, so that a quiet one is renewed before it would be taken for dead.
pub fn watch_config() -> watcher::Config {
    watcher::Config::default().timeout(WATCH_SECONDS)
}

fn client_with_timeouts(mut config: Config, timeouts: Timeouts) -> kube::Result<Client> {
    (config.read_timeout, config.reset_reader_on_write) = (Some(timeouts.idle), true);
    let namespace = config.default_namespace.clone();
    let reader = Client::try_from(config.clone())?;
    config.default_retry = false;
    let writer = Client::try_from(config)?;
    let service = service_fn(move |request: Request<Body>| {
        let client = if request.method() == Method::GET { &reader } else { &writer };
        send(client.clone(), request, timeouts)
    });
    Ok(Client::new(service, namespace))
}

async fn send(
    client: Client,
    request: Request<Body>,
    timeouts: Timeouts,
) -> Result<Response<Body>, BoxError> {
    // kube names each request, as `list`, `watch_metadata` and so on.
    let verb = request.extensions().get::<&'static str>().copied().unwrap_or_default();
    let limit = if verb.starts_with("list") { timeouts.list } else { timeouts.request };
    let exchange = async {
        let response = client.send(request).await?;
        if verb.starts_with("watch") {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        Ok(Response::from_parts(head, body.collect_bytes().await?.into()))
    };
    let late = |_| format!("the API server did not answer within {limit:?}");
    tokio::time::timeout(limit, exchange).await.map_err(late)?
}
