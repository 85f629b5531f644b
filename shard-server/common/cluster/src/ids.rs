//! Identifiers of indices, shards, shard copies and pods, and the primary term.

use std::{borrow::Borrow, fmt, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! string_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

string_id! {
    /// Distinguishes an index from earlier and later indices of the same name.
    IndexUuid
}

string_id! {
    /// Distinguishes a shard copy from earlier ones on the same pod: a wiped disk gives a new copy.
    CopyId
}

string_id! {
    /// A shard-server pod, and the volume that goes with it.
    PodName
}

/// Lower-case letters and digits are safe in file names, object names and labels.
fn random_text(length: usize) -> Arc<str> {
    let digits = (0..length).filter_map(|_| char::from_digit(rand::random_range(..36), 36));
    digits.collect::<String>().into()
}

impl IndexUuid {
    pub const LENGTH: usize = 22;

    pub fn random() -> Self {
        Self(random_text(Self::LENGTH))
    }

    /// Whether this could have come from [`Self::random`], and so may be used in a path.
    pub fn is_well_formed(&self) -> bool {
        self.0.len() == Self::LENGTH
            && self.0.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit())
    }
}

impl CopyId {
    pub fn random() -> Self {
        Self(random_text(12))
    }
}

/// A shard within its index. Never reused: each reshard begins a new generation of ids. It displays
/// as its number within its generation, which is what users know it by.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct ShardId(pub u32);

impl ShardId {
    const PER_GENERATION: u32 = 10_000;

    pub fn new(generation: u32, number: u32) -> Self {
        Self(generation.saturating_mul(Self::PER_GENERATION).saturating_add(number))
    }

    pub fn generation(self) -> u32 {
        self.0 / Self::PER_GENERATION
    }

    pub fn number(self) -> u32 {
        self.0 % Self::PER_GENERATION
    }
}

/// The primary term, which rises with each new primary. Zero until the shard has had one.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(transparent)]
pub struct Term(pub u64);

impl Term {
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// A shard within the cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ShardKey {
    pub index: IndexUuid,
    pub shard: ShardId,
}

impl fmt::Display for ShardId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number().fmt(f)
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for ShardKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}][{}]", self.index, self.shard.0)
    }
}
