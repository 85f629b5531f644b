//! Messages to bytes and back.

use std::cell::RefCell;

use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::MAX_MESSAGE_BYTES;

thread_local! {
    /// The message that this thread is decoding, which [`shared_bytes`] fields are slices of.
    static MESSAGE: RefCell<Bytes> = const { RefCell::new(Bytes::new()) };
}

pub(crate) fn encode<T: Serialize>(value: &T) -> postcard::Result<Bytes> {
    // Measuring first is cheaper than moving a large payload each time the buffer grows.
    let size = postcard::experimental::serialized_size(value)?;
    let mut buffer = Vec::with_capacity(size);
    postcard::to_io(value, &mut buffer)?;
    Ok(buffer.into())
}

pub(crate) fn decode<T: DeserializeOwned>(message: &Bytes) -> postcard::Result<T> {
    MESSAGE.set(message.clone());
    let decoded = postcard::from_bytes(message);
    MESSAGE.take();
    decoded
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
    #[error("there is no room for the body")]
    NoRoom,
    #[error(transparent)]
    Broken(#[from] hyper::Error),
}

pub(crate) async fn read_message(mut body: Incoming) -> Result<Bytes, BodyError> {
    read_body(&mut body, MAX_MESSAGE_BYTES, |_| true).await
}

/// Reads a body of at most `limit` bytes, for as long as `admit` accepts the size of each piece.
/// A body that arrives in one piece is not copied.
pub async fn read_body(
    body: &mut Incoming,
    limit: usize,
    mut admit: impl FnMut(usize) -> bool,
) -> Result<Bytes, BodyError> {
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if declared > limit {
        return Err(BodyError::TooLarge(limit));
    }
    let mut whole = BytesMut::new();
    while let Some(frame) = body.frame().await {
        let Ok(piece) = frame?.into_data() else { continue };
        if !admit(piece.len()) {
            return Err(BodyError::NoRoom);
        }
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
