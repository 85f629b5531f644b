//! Reads and writes `copy.meta`, the small file in which the caller keeps a shard copy's identity
//! and replication state.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::disk::Dir;
use crate::disk::envelope::{self, Format};

const FORMAT: Format = Format { magic: *b"SKCP", version: 1 };
pub(super) const NAME: &str = "copy.meta";

/// Reads what [`write_meta`] last wrote, or `None` in a new directory.
pub fn read_meta<T: DeserializeOwned>(dir: &dyn Dir) -> Result<Option<T>> {
    FORMAT.read(dir, NAME)
}

/// Replaces the copy's metadata atomically and durably. Calls must not overlap.
pub fn write_meta<T: Serialize + ?Sized>(dir: &dyn Dir, meta: &T) -> Result<()> {
    envelope::replace(dir, NAME, &FORMAT.encode(meta)?)
}
