//! Tests RPCs and mutual TLS over real loopback connections.

use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use sakuin_pki::Authority;
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::*;

const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
struct Echo(#[serde(with = "shared_bytes")] Bytes);

impl Call for Echo {
    const NAME: &'static str = "echo";
    type Reply = Bytes;
}

#[derive(Serialize, Deserialize)]
struct Hang;

impl Call for Hang {
    const NAME: &'static str = "hang";
    type Reply = ();
}

async fn start(handlers: Handlers) -> (SocketAddr, JoinHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    (listener.local_addr().unwrap(), tokio::spawn(serve(listener, None, handlers)))
}

fn echo() -> Handlers {
    let mut handlers = Handlers::new("a");
    handlers.add(|Echo(bytes)| async move {
        assert_ne!(bytes, "panic");
        bytes
    });
    handlers
}

#[tokio::test]
async fn small_and_large_payloads_come_back_whole() {
    let (address, _server) = start(echo()).await;
    let client = Client::default();
    for size in [0, 1, 9_000, 3_000_000, 5] {
        let payload: Bytes = (0..size).map(|n| n as u8).collect();
        let reply = client.call(address, "a", &Echo(payload.clone()), TIMEOUT).await.unwrap();
        assert_eq!(reply, payload);
    }
}

#[tokio::test]
async fn sequential_calls_share_one_connection() {
    let (address, _server) = start(echo()).await;
    let front = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let front_address = front.local_addr().unwrap();
    tokio::spawn(async move {
        let mut only_connection = accept(&front).await;
        drop(front);
        let mut back = tokio::net::TcpStream::connect(address).await.unwrap();
        tokio::io::copy_bidirectional(&mut only_connection, &mut back).await
    });
    let client = Client::default();
    for size in [1, 100_000, 0, 7] {
        let call = Echo(vec![1; size].into());
        assert_eq!(client.call(front_address, "a", &call, TIMEOUT).await.unwrap().len(), size);
    }
}

#[test]
fn shared_bytes_are_a_slice_of_the_message() {
    let message = codec::encode(&Echo("payload".into())).unwrap().bytes;
    let Echo(payload) = codec::decode(&message).unwrap();
    assert!(message.as_ptr_range().contains(&payload.as_ptr()));
}

#[tokio::test]
async fn a_field_that_the_other_side_does_not_know_is_an_error() {
    #[derive(Serialize, Deserialize)]
    struct LongerCall(Bytes, bool);
    impl Call for LongerCall {
        const NAME: &'static str = Echo::NAME;
        type Reply = Bytes;
    }
    #[derive(Serialize, Deserialize)]
    struct ShorterReply(Bytes);
    impl Call for ShorterReply {
        const NAME: &'static str = Echo::NAME;
        type Reply = u8;
    }
    let (address, _server) = start(echo()).await;
    let client = Client::default();
    let longer = client.call(address, "a", &LongerCall("x".into(), true), TIMEOUT).await;
    assert!(matches!(longer, Err(CallError::Refused { .. })), "{longer:?}");
    let shorter = client.call(address, "a", &ShorterReply("x".into()), TIMEOUT).await;
    assert!(matches!(shorter, Err(CallError::Decode(_))), "{shorter:?}");
}

#[tokio::test]
async fn a_call_of_a_cluster_version_that_is_not_supported_is_refused() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let (address, _server) = start(echo()).await;
    let (oldest, newest) = sakuin_version::SUPPORTED.into_inner();
    for (version, expected) in
        [(oldest - 1, "and not [1]"), (oldest, "200 OK"), (newest + 1, "404")]
    {
        let mut peer = tokio::net::TcpStream::connect(address).await.unwrap();
        let head = "content-length: 1\r\nconnection: close";
        let call = format!("POST /v{version}/a/echo HTTP/1.1\r\n{head}\r\n\r\n\0");
        peer.write_all(call.as_bytes()).await.unwrap();
        let mut reply = String::new();
        peer.read_to_string(&mut reply).await.unwrap();
        assert!(reply.contains(expected), "{reply}");
    }
}

#[tokio::test]
async fn errors_tell_never_sent_from_unknown() {
    let (address, server) = start(echo()).await;
    let client = Client::default();
    let call = |recipient, text: &'static str| {
        client.call(address, recipient, &Echo(text.into()), TIMEOUT)
    };
    assert!(call("b", "misdirected").await.unwrap_err().never_sent());
    assert!(client.call(address, "a", &Hang, TIMEOUT).await.unwrap_err().never_sent());
    assert!(!call("a", "panic").await.unwrap_err().never_sent());
    server.abort();
    server.await.unwrap_err();
    assert!(call("a", "gone").await.unwrap_err().never_sent());
}

#[tokio::test]
async fn dropping_a_call_drops_its_handler() {
    let (started, mut handler_lives) = mpsc::unbounded_channel();
    let mut handlers = Handlers::new("a");
    handlers.add(move |Hang| {
        let (alive, dropped) = tokio::sync::oneshot::channel::<()>();
        started.send(dropped).unwrap();
        async move {
            let _alive = alive;
            std::future::pending().await
        }
    });
    let (address, _server) = start(handlers).await;
    let call = tokio::spawn(Client::default().call(address, "a", &Hang, TIMEOUT));
    let dropped = handler_lives.recv().await.unwrap();
    call.abort();
    assert!(tokio::time::timeout(TIMEOUT, dropped).await.unwrap().is_err());

    let late = Client::default().call(address, "a", &Hang, Duration::from_millis(200)).await;
    assert!(matches!(late, Err(CallError::TimedOut(_) | CallError::Connect(_))));
}

#[test]
fn a_message_nested_too_deep_for_the_stack_is_refused() {
    #[derive(Deserialize)]
    struct Nest(Option<Box<Nest>>);
    let nested = |depth| decode::<Nest>(&[vec![1; depth], vec![0]].concat().into());
    assert!(nested(100).unwrap().0.is_some());
    assert!(nested(1_000_000).is_err());
}

pub const DAY: i64 = 86_400;

pub fn now() -> i64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64
}

pub fn peer(authority: &Authority, name: &str, expires_at: i64) -> PeerTls {
    let it = authority.issue(&[name.into()], now() - DAY, expires_at).unwrap();
    PeerTls::new(name, it.chain.as_bytes(), it.key.as_bytes(), it.authorities.as_bytes()).unwrap()
}

async fn start_with_tls(tls: &Reloadable<PeerTls>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(serve(listener, Some(tls.clone()), echo()));
    address
}

async fn is_answered(client: &Client, address: SocketAddr) -> bool {
    client.call(address, "a", &Echo(vec![7; 100_000].into()), TIMEOUT).await.is_ok()
}

#[tokio::test]
async fn a_peer_needs_a_current_certificate_for_the_name_from_the_authority() {
    let (authority, tomorrow) = (Authority::new(now(), DAY).unwrap(), now() + DAY);
    let address = start_with_tls(&Reloadable::new(peer(&authority, "ours", tomorrow))).await;
    let client = |tls| Client::new(Some(Reloadable::new(tls)));
    assert!(is_answered(&client(peer(&authority, "ours", tomorrow)), address).await);
    assert!(!is_answered(&Client::default(), address).await);
    assert!(!is_answered(&client(peer(&authority, "ours", now() - 60)), address).await);
    // These two trust the server, so it is the server that refuses them.
    let neighbour = peer(&authority, "theirs", tomorrow).expecting("ours");
    assert!(!is_answered(&client(neighbour), address).await);
    let it = Authority::new(now(), DAY).unwrap().issue(&["ours".into()], now(), tomorrow).unwrap();
    let (chain, key, trusted) = (it.chain.as_bytes(), it.key.as_bytes(), authority.bundle());
    let stranger = PeerTls::new("ours", chain, key, trusted.as_bytes()).unwrap();
    assert!(!is_answered(&client(stranger), address).await);
}

#[tokio::test]
async fn peers_talk_in_any_order_of_a_rotation_and_the_old_authority_is_dropped_after_it() {
    let old = Authority::new(now(), DAY).unwrap();
    let overlapping = old.rotated(now(), DAY).unwrap();
    let mut new = overlapping.clone();
    new.end_overlap_if_due(now() + 60, 60);
    let tls = |authority| peer(authority, "ours", now() + DAY);
    let server = Reloadable::new(tls(&old));
    let address = start_with_tls(&server).await;
    let stages = [&old, &overlapping, &new];
    let clients = stages.map(|stage| Client::new(Some(Reloadable::new(tls(stage)))));
    for (at, stage) in stages.into_iter().enumerate() {
        server.set(tls(stage));
        for (client_at, client) in clients.iter().enumerate() {
            let is_trusted = at.abs_diff(client_at) <= 1;
            // The first call may be the last on a connection from before.
            assert!(is_answered(client, address).await || !is_trusted);
            assert_eq!(is_answered(client, address).await, is_trusted, "{at} {client_at}");
        }
    }
}
