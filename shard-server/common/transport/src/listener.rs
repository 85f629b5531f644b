//! Accepts TCP connections, for the peer and HTTP servers alike.

use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};

/// How long to wait after a failed `accept`, which usually means that descriptors have run out.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);

/// The next connection, with Nagle's algorithm off. A failed `accept` is retried.
pub async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) if stream.set_nodelay(true).is_ok() => return stream,
            Ok(_) => {}
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }
}
