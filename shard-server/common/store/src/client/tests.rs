//! Tests the Kubernetes client and the state store against a scripted API server on loopback.

use std::{collections::VecDeque, sync::Arc};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::*;
use crate::{Cache, Event, Kind, KubernetesStore, Part, Store, StoreError};

const SHORT: Duration = Duration::from_secs(1);

/// Answers each request with the next of its replies, and leaves the connection open.
#[derive(Clone, Default)]
struct Mock {
    replies: Arc<Mutex<VecDeque<String>>>,
    /// The first line of each request.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    async fn start(replies: impl IntoIterator<Item = String>) -> (Self, Client) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let mock = Self::default();
        mock.replies.lock().extend(replies);
        let serving = mock.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serving.clone().serve(BufReader::new(stream)));
            }
        });
        let timeouts = Timeouts { request: SHORT, list: SHORT, idle: SHORT * 2 };
        (mock, client_with_timeouts(Config::new(url.parse().unwrap()), timeouts).unwrap())
    }

    async fn serve(self, mut stream: BufReader<TcpStream>) -> Option<()> {
        loop {
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") {
                stream.read_line(&mut head).await.ok().filter(|read| *read > 0)?;
            }
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
            let mut body = vec![0; length.map_or(0, |it| it.parse().unwrap())];
            stream.read_exact(&mut body).await.ok()?;
            self.requests.lock().push(head.lines().next()?.into());
            let reply = self.replies.lock().pop_front().unwrap_or_default();
            stream.write_all(reply.as_bytes()).await.ok()?;
        }
    }

    fn methods(&self) -> Vec<String> {
        self.requests.lock().iter().map(|it| it.split(' ').next().unwrap().to_owned()).collect()
    }
}

fn reply(code: u16, body: Value) -> String {
    let body = body.to_string();
    format!("HTTP/1.1 {code} X\r\nretry-after: 0\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

fn refusal(code: u16) -> String {
    reply(code, json!({"kind": "Status", "status": "Failure", "code": code, "message": "no"}))
}

fn pod(version: u32) -> Value {
    let metadata = json!({"name": "a", "resourceVersion": version.to_string()});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata})
}

/// Calls go to the mock, and the watch, which would take its replies, does not.
struct Unwatched(KubernetesStore);

impl Store for Unwatched {
    fn call(
        &self,
        request: crate::Request,
    ) -> futures::future::BoxFuture<'_, crate::Result<Value>> {
        self.0.call(request)
    }

    fn watch(&self, _: Kind) -> futures::stream::BoxStream<'static, Event> {
        futures::stream::pending().boxed()
    }
}

async fn update(client: Client) -> crate::Result<()> {
    let store = Arc::new(Unwatched(KubernetesStore::new(client, "default")));
    let pods = Cache::<sakuin_crds::Pod>::start(store, Arc::default());
    pods.update("a", Part::Status, |pod| pod.set_ready(true)).await.map(drop)
}

#[tokio::test]
async fn no_write_or_eviction_is_retried() {
    for code in [429, 503, 504] {
        let (mock, client) = Mock::start(vec![refusal(code); 10]).await;
        let (api, object) = (Api::<Pod>::default_namespaced(client), Pod::default());
        let patch = kube::api::Patch::Merge(json!({}));
        let outcomes = [
            api.evict("a", &Default::default()).await.map(drop),
            api.create(&Default::default(), &object).await.map(drop),
            api.replace("a", &Default::default(), &object).await.map(drop),
            api.patch("a", &Default::default(), &patch).await.map(drop),
            api.delete("a", &Default::default()).await.map(drop),
        ];
        for outcome in outcomes {
            assert!(matches!(outcome, Err(kube::Error::Api(status)) if status.code == code));
        }
        assert_eq!(mock.methods(), ["POST", "POST", "PUT", "PATCH", "DELETE"]);
    }
}

#[tokio::test]
async fn a_read_is_retried() {
    let (_, client) = Mock::start([refusal(429), refusal(503), reply(200, pod(1))]).await;
    Api::<Pod>::default_namespaced(client).get("a").await.unwrap();
}

#[tokio::test]
async fn a_request_ends_if_its_head_or_its_body_never_comes() {
    for sent in ["", "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n{"] {
        let (mock, client) = Mock::start(vec![sent.to_owned(); 3]).await;
        let (api, all, params) =
            (Api::<Pod>::default_namespaced(client), Default::default(), Default::default());
        let (get, list, evict) =
            tokio::join!(api.get("a"), api.list(&all), api.evict("a", &params));
        for error in [get.unwrap_err(), list.unwrap_err(), evict.unwrap_err()] {
            assert!(error.to_string().contains("did not answer within 1s"), "{error}");
        }
        assert_eq!(mock.methods().len(), 3);
    }
}

#[tokio::test]
async fn a_silent_watch_is_resumed_from_its_last_version() {
    let watch = |version| {
        let event = json!({"type": "MODIFIED", "object": pod(version)}).to_string();
        let head = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n";
        format!("{head}{:x}\r\n{event}\n\r\n", event.len() + 1)
    };
    let list = json!({"metadata": {"resourceVersion": "1"}, "items": [pod(1)]});
    let (mock, client) = Mock::start([reply(200, list), watch(2), watch(3)]).await;
    let events =
        KubernetesStore::new(client, "default").watch(Kind::Pod).take(3).collect::<Vec<_>>();
    let events = tokio::time::timeout(SHORT * 30, events).await.unwrap();
    assert!(matches!(&events[2], Event::Applied(object) if *object == pod(3)), "{events:?}");
    assert!(mock.requests.lock()[2].contains("resourceVersion=2"));
}

#[tokio::test]
async fn an_update_that_was_throttled_is_read_again_and_retried() {
    let found = reply(200, pod(1));
    let (mock, client) =
        Mock::start([found.clone(), refusal(429), found, reply(200, pod(2))]).await;
    assert_eq!(update(client).await, Ok(()));
    assert_eq!(mock.methods(), ["GET", "PUT", "GET", "PUT"]);
}

#[tokio::test]
async fn an_update_whose_outcome_is_unknown_says_so_and_is_not_a_conflict() {
    for unknown in [refusal(503), refusal(504), String::new()] {
        let (mock, client) = Mock::start([reply(200, pod(1)), unknown, refusal(409)]).await;
        assert!(matches!(update(client).await, Err(StoreError::Unavailable(_))));
        assert_eq!(mock.methods(), ["GET", "PUT"]);
    }
}
