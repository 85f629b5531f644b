//! Versioned fields and variants: parts of a peer message that exist only from some cluster version
//! on.
//!
//! postcard does not name fields, so both sides must agree on the layout. They agree on a cluster
//! version, and a value that this version cannot hold is an error, never silently dropped.

use std::cell::Cell;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

thread_local! {
    /// Outside [`encoded_at`] nothing is left out, as in the key of a cache.
    static VERSION: Cell<u32> = const { Cell::new(u32::MAX) };
}

/// Runs `code`, which encodes or decodes a message as cluster version `version` lays it out.
pub fn encoded_at<T>(version: u32, code: impl FnOnce() -> T) -> T {
    struct Restore(u32);
    impl Drop for Restore {
        fn drop(&mut self) {
            VERSION.set(self.0);
        }
    }
    let _restore = Restore(VERSION.replace(version));
    code()
}

fn too_new(since: u32) -> String {
    format!("it needs cluster version {since}")
}

/// A field that messages have from cluster version `SINCE` on. Before that it must be the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AddedField<const SINCE: u32, T>(pub T);

impl<const SINCE: u32, T: Serialize + Default + PartialEq> Serialize for AddedField<SINCE, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match VERSION.get() >= SINCE {
            true => self.0.serialize(serializer),
            false if self.0 == T::default() => serializer.serialize_unit(),
            false => Err(ser::Error::custom(too_new(SINCE))),
        }
    }
}

impl<'de, const SINCE: u32, T: Deserialize<'de> + Default> Deserialize<'de>
    for AddedField<SINCE, T>
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match VERSION.get() >= SINCE {
            true => T::deserialize(deserializer).map(Self),
            false => Ok(Self::default()),
        }
    }
}

/// The contents of a variant, at the end of its enum, that exists from cluster version `SINCE` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AddedVariant<const SINCE: u32, T>(pub T);

impl<const SINCE: u32, T: Serialize> Serialize for AddedVariant<SINCE, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match VERSION.get() >= SINCE {
            true => self.0.serialize(serializer),
            false => Err(ser::Error::custom(too_new(SINCE))),
        }
    }
}

impl<'de, const SINCE: u32, T: Deserialize<'de>> Deserialize<'de> for AddedVariant<SINCE, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match VERSION.get() >= SINCE {
            true => T::deserialize(deserializer).map(Self),
            false => Err(de::Error::custom(too_new(SINCE))),
        }
    }
}

#[cfg(test)]
mod tests {
    use postcard::{from_bytes, to_stdvec};

    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Message {
        Old(u8, AddedField<3, Option<u8>>, u8),
        New(AddedVariant<3, u8>),
    }

    #[test]
    fn an_older_version_has_the_bytes_of_the_older_release() {
        let message = Message::Old(7, AddedField(None), 9);
        assert_eq!(encoded_at(2, || to_stdvec(&message)).unwrap(), [0, 7, 9]);
        assert_eq!(encoded_at(2, || from_bytes(&[0, 7, 9])), Ok(message));
    }

    #[test]
    fn what_an_older_version_cannot_hold_is_an_error() {
        for message in [Message::Old(7, AddedField(Some(8)), 9), Message::New(AddedVariant(8))] {
            assert!(encoded_at(2, || to_stdvec(&message)).is_err());
            let bytes = encoded_at(3, || to_stdvec(&message)).unwrap();
            assert_eq!(encoded_at(3, || from_bytes(&bytes)), Ok(message));
        }
        assert!(encoded_at(2, || from_bytes::<Message>(&[1, 8])).is_err());
    }
}
