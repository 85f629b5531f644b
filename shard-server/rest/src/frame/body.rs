//! Receiving request bodies within a budget of memory.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{CONTENT_ENCODING, EXPECT};
use hyper::http::request::Parts;
use sakuin_dsl::{Error, Result};
use sakuin_node::Pool;
use sakuin_transport::{BodyError, read_body};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::{gzip, media};

/// The largest body, before or after decompression. Elasticsearch has the same limit.
const MAX_BODY_BYTES: usize = 100 << 20;
/// The most that the bodies of all requests in progress may hold together.
const MAX_BYTES_IN_FLIGHT: usize = 256 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(120);
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);

/// One permit is one byte.
pub(super) struct Bodies(Semaphore);

/// A body's share of the budget, until it is dropped.
pub(super) struct Memory<'a> {
    budget: &'a Semaphore,
    held: Option<SemaphorePermit<'a>>,
}

impl Default for Bodies {
    fn default() -> Self {
        Self(Semaphore::new(MAX_BYTES_IN_FLIGHT))
    }
}

impl Bodies {
    /// Reads a body, and decompresses it on `pool`. Bytes count as they arrive, so a client that
    /// announces a large body and stalls takes nothing from the others.
    pub(super) async fn receive(
        &self,
        head: &Parts,
        mut body: Incoming,
        pool: &Pool,
    ) -> Result<(Bytes, Memory<'_>)> {
        let mut memory = Memory { budget: &self.0, held: None };
        if body.is_end_stream() {
            return Ok((Bytes::new(), memory));
        }
        let read =
            timeout(BODY_TIMEOUT, read_body(&mut body, MAX_BODY_BYTES, |bytes| memory.grow(bytes)));
        let late = |_| Error::new(408, "timeout_exception", "the body stopped arriving");
        let bytes = match read.await.map_err(late)? {
            Ok(bytes) => bytes,
            Err(error) => {
                drop(memory);
                Box::pin(discard(head, body)).await;
                return Err(refusal(error));
            }
        };
        let encoding = media::header(&head.headers, &CONTENT_ENCODING);
        if matches!(encoding, "" | "identity") || bytes.is_empty() {
            return Ok((bytes, memory));
        }
        let (encoding, compressed) = (encoding.to_owned(), bytes.len());
        let bytes =
            pool.try_run(move || gzip::decompress(&encoding, &bytes, MAX_BODY_BYTES)).await??;
        if bytes.len() > MAX_BODY_BYTES {
            return Err(too_large(MAX_BODY_BYTES));
        }
        match memory.grow(bytes.len().saturating_sub(compressed)) {
            true => Ok((bytes, memory)),
            false => Err(refusal(BodyError::NoRoom)),
        }
    }
}

impl Memory<'_> {
    fn grow(&mut self, bytes: usize) -> bool {
        let Ok(more) = self.budget.try_acquire_many(bytes.try_into().unwrap_or(u32::MAX)) else {
            return false;
        };
        match &mut self.held {
            Some(held) => held.merge(more),
            None => self.held = Some(more),
        }
        true
    }
}

/// Reads a refused body for a while without keeping it. Most clients look for a reply only when
/// they have sent everything, and would otherwise see a broken connection.
async fn discard(head: &Parts, mut body: Incoming) {
    if !head.headers.contains_key(EXPECT) {
        let _ =
            timeout(DISCARD_TIMEOUT, async { while let Some(Ok(_)) = body.frame().await {} }).await;
    }
}

fn refusal(error: BodyError) -> Error {
    match error {
        BodyError::TooLarge(limit) => too_large(limit),
        BodyError::NoRoom => Error::rejected(format!(
            "rejected execution: requests in progress would hold over {MAX_BYTES_IN_FLIGHT} bytes"
        )),
        BodyError::Broken(error) => Error::parse(format!("cannot read the body: {error}")),
    }
}

pub(super) fn too_large(limit: usize) -> Error {
    let reason = format!("the request body is over the limit of {limit} bytes");
    Error::new(413, "content_too_long_exception", reason)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bodies_share_one_budget_and_give_it_back() {
        let budget = Semaphore::new(10);
        let [mut first, mut second] = [(); 2].map(|()| Memory { budget: &budget, held: None });
        assert!(first.grow(4) && first.grow(4));
        assert!(!second.grow(3));
        drop(first);
        assert!(second.grow(10));
    }
}
