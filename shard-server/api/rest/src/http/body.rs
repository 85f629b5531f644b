//! Reads HTTP request bodies, enforcing the size limit, the memory budget and a minimum transfer
//! rate.

use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{CONTENT_ENCODING, EXPECT};
use hyper::http::request::Parts;
use sakuin_context::pool_error;
use sakuin_dsl::{Error, Result};
use sakuin_limits::memory::Reservation;
use sakuin_limits::{BODY_BYTES, CLIENT_SECONDS};
use sakuin_pools::Pool;
use sakuin_transport::{BodyError, read_body};
use tokio::time::timeout;

use super::timeouts::client_timeout;
use super::{content_type, gzip};

/// A body must deliver this many bytes in each client timeout, and end within `MAX_TIMEOUTS` of
/// them.
const MIN_BYTES_PER_TIMEOUT: usize = 16 << 10;
const MAX_TIMEOUTS: usize = 20;
pub(super) const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);

/// Reads a body of at most `limit` bytes, and decompresses it on `pool`. Memory is reserved as
/// bytes arrive, so a client that announces a large body and stalls cannot starve the others.
pub(super) async fn receive(
    head: &Parts,
    mut body: Incoming,
    limit: usize,
    mut memory: Reservation,
    pool: &Pool,
) -> Result<(Bytes, Reservation)> {
    if body.is_end_stream() {
        return Ok((Bytes::new(), memory));
    }
    let bytes = match read_in_time(&mut body, limit, &mut memory).await? {
        Ok(bytes) => bytes,
        Err(error) => {
            drop(memory);
            Box::pin(discard(head, body)).await;
            return Err(to_rest_error(error));
        }
    };
    let encoding = content_type::header(&head.headers, &CONTENT_ENCODING);
    if matches!(encoding, "" | "identity") || bytes.is_empty() {
        return Ok((bytes, memory));
    }
    let encoding = encoding.to_owned();
    pool.try_run(move || Ok((gzip::decompress(&encoding, &bytes, &mut memory)?, memory)))
        .await
        .map_err(pool_error)?
}

async fn read_in_time(
    body: &mut Incoming,
    limit: usize,
    memory: &mut Reservation,
) -> Result<Result<Bytes, BodyError>> {
    let arrived = AtomicUsize::new(0);
    // A buffer whose size is not known ahead is copied as it grows.
    let copies = if body.size_hint().exact().is_some() { 1 } else { 2 };
    let mut reading = pin!(read_body(body, limit, |bytes| {
        arrived.fetch_add(bytes, Relaxed);
        memory.grow(bytes * copies)
    }));
    for _ in 0..MAX_TIMEOUTS {
        match timeout(client_timeout(), &mut reading).await {
            Ok(outcome) => return Ok(outcome),
            Err(_) if arrived.swap(0, Relaxed) < MIN_BYTES_PER_TIMEOUT => break,
            Err(_) => {}
        }
    }
    let reason = format!("the body arrived too slowly for the timeout of {CLIENT_SECONDS}");
    Err(Error::new(408, "timeout_exception", reason))
}

/// Reads and discards a rejected request's body for a while. Most clients read the reply only after
/// sending everything, and would otherwise see a broken connection.
pub(super) async fn discard(head: &Parts, mut body: Incoming) {
    if !head.headers.contains_key(EXPECT) {
        let _ =
            timeout(DISCARD_TIMEOUT, async { while let Some(Ok(_)) = body.frame().await {} }).await;
    }
}

fn to_rest_error(error: BodyError) -> Error {
    match error {
        BodyError::TooLarge(0) => Error::illegal_argument("this request takes no body"),
        BodyError::TooLarge(_) => too_large(),
        BodyError::Memory(shortage) => shortage.into(),
        BodyError::Broken(error) => Error::parse(format!("cannot read the body: {error}")),
    }
}

pub(super) fn too_large() -> Error {
    let reason = format!("the request body is over the limit of {BODY_BYTES}");
    Error::new(413, "content_too_long_exception", reason)
}
