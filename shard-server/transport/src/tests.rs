//! Calls over real loopback connections.

use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::*;

const PATIENCE: Duration = Duration::from_secs(60);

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
    (listener.local_addr().unwrap(), tokio::spawn(serve(listener, handlers)))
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
        let reply = client.call(address, "a", &Echo(payload.clone()), PATIENCE).await.unwrap();
        assert_eq!(reply, payload);
    }
}

#[tokio::test]
async fn calls_in_turn_share_one_connection() {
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
        assert_eq!(client.call(front_address, "a", &call, PATIENCE).await.unwrap().len(), size);
    }
}

#[test]
fn shared_bytes_are_a_slice_of_the_message() {
    let message = codec::encode(&Echo("payload".into())).unwrap();
    let Echo(payload) = codec::decode(&message).unwrap();
    assert!(message.as_ptr_range().contains(&payload.as_ptr()));
}

#[tokio::test]
async fn errors_tell_never_sent_from_unknown() {
    let (address, server) = start(echo()).await;
    let client = Client::default();
    let call = |recipient, text: &'static str| {
        client.call(address, recipient, &Echo(text.into()), PATIENCE)
    };
    assert!(call("b", "misdirected").await.unwrap_err().never_sent());
    assert!(client.call(address, "a", &Hang, PATIENCE).await.unwrap_err().never_sent());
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
    let call = tokio::spawn(Client::default().call(address, "a", &Hang, PATIENCE));
    let dropped = handler_lives.recv().await.unwrap();
    call.abort();
    assert!(tokio::time::timeout(PATIENCE, dropped).await.unwrap().is_err());

    let late = Client::default().call(address, "a", &Hang, Duration::from_millis(200)).await;
    assert!(matches!(late, Err(CallError::TimedOut(_) | CallError::Connect(_))));
}
