//! Request ids (`X-Opaque-Id`): a task keeps the id of the client request that it works for, and
//! sends it with every RPC.

use std::fmt;

use hyper::HeaderMap;
use hyper::header::{HeaderName, HeaderValue};

/// A longer id is cut, since it is copied into calls and log lines.
const MAX_BYTES: usize = 256;

tokio::task_local! {
    static CURRENT: RequestId;
}

/// The default, with no id, is for background work.
#[derive(Clone, Default)]
pub struct RequestId(Option<HeaderValue>);

impl RequestId {
    pub const HEADER: HeaderName = HeaderName::from_static("x-opaque-id");

    pub fn current() -> Self {
        CURRENT.try_with(Self::clone).unwrap_or_default()
    }

    pub fn read(headers: &HeaderMap) -> Self {
        let given = headers.get(Self::HEADER).filter(|id| !id.is_empty());
        Self(given.and_then(|id| match id.as_bytes().get(..MAX_BYTES) {
            Some(start) => HeaderValue::from_bytes(start).ok(),
            None => Some(id.clone()),
        }))
    }

    pub fn or_random(self) -> Self {
        Self(self.0.or_else(|| Some(rand::random::<u64>().into())))
    }

    pub fn is_set(&self) -> bool {
        self.0.is_some()
    }

    pub fn write(self, headers: &mut HeaderMap) {
        if let Some(id) = self.0 {
            headers.insert(Self::HEADER, id);
        }
    }

    /// Makes this the current id while `work` runs.
    pub fn scope<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = self.0.as_ref().map_or(&[][..], HeaderValue::as_bytes);
        out.write_str(&String::from_utf8_lossy(bytes))
    }
}
