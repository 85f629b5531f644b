//! Encodes and decodes RPC messages with postcard, and reads HTTP bodies within size and memory
//! limits.

use std::cell::RefCell;

use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use postcard::de_flavors::{Flavor, Slice};
use sakuin_limits::memory;
use sakuin_version::{NEWEST, OLDEST, SUPPORTED, encoded_at};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::MAX_MESSAGE_BYTES;

/// Half of what a tokio worker has.
const MAX_STACK_BYTES: usize = 1 << 20;

thread_local! {
    /// The message that this thread is decoding, which [`shared_bytes`] fields are slices of.
    static MESSAGE: RefCell<Bytes> = const { RefCell::new(Bytes::new()) };
}

/// A message, and the cluster version that it is laid out for.
pub(crate) struct Encoded {
    pub version: u32,
    pub bytes: Bytes,
}

pub(crate) fn encode<T: Serialize>(value: &T) -> postcard::Result<Encoded> {
    let version = sakuin_version::current();
    encoded_at(version, || {
        // Measuring first is cheaper than moving a large payload each time the buffer grows.
        let size = postcard::experimental::serialized_size(value)?;
        let mut buffer = Vec::with_capacity(size);
        postcard::to_io(value, &mut buffer)?;
        Ok(Encoded { version, bytes: memory::counted(buffer.into()) })
    })
}

impl Encoded {
    pub fn decode<T: DeserializeOwned>(&self) -> postcard::Result<T> {
        encoded_at(self.version, || decode(&self.bytes))
    }
}

/// Reads the version of a peer's message. A peer uses one only once the cluster has reached it.
pub(crate) fn accept_version(text: &str) -> Result<u32, String> {
    let version = text.parse().ok().filter(|version| SUPPORTED.contains(version));
    version.inspect(|version| sakuin_version::advance_to(*version)).ok_or_else(|| {
        format!("this pod speaks cluster versions {OLDEST} to {NEWEST}, and not [{text}]")
    })
}

/// Fails on a message that is damaged, has more than `T` holds, or is nested too deep for the stack.
pub fn decode<T: DeserializeOwned>(message: &Bytes) -> postcard::Result<T> {
    MESSAGE.set(message.clone());
    let bytes = StackLimited { bytes: Slice::new(message), base: stack_position() };
    let mut deserializer = postcard::Deserializer::from_flavor(bytes);
    let decoded = T::deserialize(&mut deserializer);
    MESSAGE.take();
    match (decoded?, deserializer.finalize()?) {
        (decoded, []) => Ok(decoded),
        _ => Err(postcard::Error::DeserializeBadEncoding),
    }
}

/// postcard sets no limit on recursion, so this input fails once too much of the stack is used.
struct StackLimited<'de> {
    bytes: Slice<'de>,
    base: usize,
}

#[inline(always)]
fn stack_position() -> usize {
    let marker = 0_u8;
    (&raw const marker).addr()
}

impl<'de> Flavor<'de> for StackLimited<'de> {
    type Remainder = &'de [u8];
    type Source = &'de [u8];

    #[inline]
    fn pop(&mut self) -> postcard::Result<u8> {
        if self.base.abs_diff(stack_position()) > MAX_STACK_BYTES {
            return Err(postcard::Error::DeserializeBadEncoding);
        }
        self.bytes.pop()
    }

    fn size_hint(&self) -> Option<usize> {
        self.bytes.size_hint()
    }

    #[inline]
    fn try_take_n(&mut self, count: usize) -> postcard::Result<&'de [u8]> {
        self.bytes.try_take_n(count)
    }

    fn finalize(self) -> postcard::Result<&'de [u8]> {
        self.bytes.finalize()
    }
}

/// `#[serde(with = "shared_bytes")]` makes a `Bytes` field a slice of the received message instead
/// of a copy. The field then keeps the whole message in memory.
pub mod shared_bytes {
    use bytes::Bytes;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytes)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
        <&[u8]>::deserialize(deserializer).map(share)
    }

    fn share(slice: &[u8]) -> Bytes {
        super::MESSAGE.with_borrow(|message| {
            if message.as_ptr_range().contains(&slice.as_ptr()) {
                message.slice_ref(slice)
            } else {
                Bytes::copy_from_slice(slice)
            }
        })
    }
}

/// An HTTP body that could not be read.
#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("the body is over the limit of {0} bytes")]
    TooLarge(usize),
    #[error(transparent)]
    Memory(#[from] memory::BudgetError),
    #[error(transparent)]
    Broken(#[from] hyper::Error),
}

pub(crate) async fn read_message(mut body: Incoming) -> Result<Bytes, BodyError> {
    read_body(&mut body, MAX_MESSAGE_BYTES, |_| Ok(())).await.map(memory::counted)
}

/// Reads a body of at most `limit` bytes, for as long as `admit` accepts the size of each piece.
/// A body that arrives in one piece is not copied.
pub async fn read_body(
    body: &mut Incoming,
    limit: usize,
    mut admit: impl FnMut(usize) -> Result<(), memory::BudgetError>,
) -> Result<Bytes, BodyError> {
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if declared > limit {
        return Err(BodyError::TooLarge(limit));
    }
    let mut whole = BytesMut::new();
    while let Some(frame) = body.frame().await {
        let Ok(piece) = frame?.into_data() else { continue };
        admit(piece.len())?;
        if whole.is_empty() {
            if piece.len() == declared {
                return Ok(piece);
            }
            whole.reserve(declared);
        }
        if whole.len() + piece.len() > limit {
            return Err(BodyError::TooLarge(limit));
        }
        whole.extend_from_slice(&piece);
    }
    Ok(whole.freeze())
}
