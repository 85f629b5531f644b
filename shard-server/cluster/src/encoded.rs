//! The shared state as messages and `copy.meta` hold it: `#[serde(with = "encoded")]`.
//!
//! The same types are in resources, where they may gain fields. postcard would misread those, so
//! each has a fixed counterpart here, and a new field does not compile until it is dealt with.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{CopyId, JsonObject, PodName, ShardId, Term, json_text};

pub trait Encode {
    type Encoded: Serialize + DeserializeOwned;

    fn encode(&self) -> Self::Encoded;
    fn decode(encoded: Self::Encoded) -> Self;
}

pub fn serialize<T: Encode, S: Serializer>(value: &T, to: S) -> Result<S::Ok, S::Error> {
    value.encode().serialize(to)
}

pub fn deserialize<'de, T: Encode, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
    T::Encoded::deserialize(from).map(T::decode)
}

macro_rules! counterparts {
    ($($name:ident { $($field:ident: $kind:ty),* $(,)? })*) => {$(
        #[derive(Serialize, Deserialize)]
        pub struct $name {
            $($field: <$kind as Encode>::Encoded),*
        }

        impl Encode for crate::$name {
            type Encoded = $name;

            fn encode(&self) -> $name {
                $name { $($field: Encode::encode(&self.$field)),* }
            }

            fn decode(encoded: $name) -> Self {
                Self { $($field: Encode::decode(encoded.$field)),* }
            }
        }
    )*};
}

counterparts! {
    CopyRef { pod: PodName, id: CopyId }
    HashRange { start: u32, end: u32 }
    Routing { epoch: u64, slots: u32, partition_size: u32 }
    Layout { routing: crate::Routing, generation: u32, shards: u32 }
    Definition { version: u64, settings: JsonObject, mappings: JsonObject, closed: bool }
    TemplateKey { kind: crate::TemplateKind, name: String }
    ShardState {
        id: ShardId,
        range: crate::HashRange,
        assigned: Vec<PodName>,
        term: Term,
        primary: Option<crate::CopyRef>,
        in_sync: Vec<crate::CopyRef>,
        decisions: u64,
        promote_stale: Option<PodName>,
        forced_term: Term,
        bytes: u64,
    }
}

#[derive(Serialize, Deserialize)]
pub enum TemplateKind {
    Index,
    Component,
    Legacy,
    Policy,
}

impl Encode for crate::TemplateKind {
    type Encoded = TemplateKind;

    fn encode(&self) -> TemplateKind {
        match self {
            Self::Index => TemplateKind::Index,
            Self::Component => TemplateKind::Component,
            Self::Legacy => TemplateKind::Legacy,
            Self::Policy => TemplateKind::Policy,
        }
    }

    fn decode(encoded: TemplateKind) -> Self {
        match encoded {
            TemplateKind::Index => Self::Index,
            TemplateKind::Component => Self::Component,
            TemplateKind::Legacy => Self::Legacy,
            TemplateKind::Policy => Self::Policy,
        }
    }
}

macro_rules! unchanged {
    ($($kind:ty),*) => {$(
        impl Encode for $kind {
            type Encoded = Self;

            fn encode(&self) -> Self {
                self.to_owned()
            }

            fn decode(encoded: Self) -> Self {
                encoded
            }
        }
    )*};
}

unchanged!(bool, u32, u64, String, CopyId, PodName, ShardId, Term);

#[derive(Serialize, Deserialize)]
pub struct JsonText(#[serde(with = "json_text")] JsonObject);

impl Encode for JsonObject {
    type Encoded = JsonText;

    fn encode(&self) -> JsonText {
        JsonText(self.clone())
    }

    fn decode(encoded: JsonText) -> Self {
        encoded.0
    }
}

macro_rules! containers {
    ($($name:ident as $encoded:ty: |$value:ident| $encode:expr, $decode:expr;)*) => {$(
        impl<T: Encode> Encode for $name<T> {
            type Encoded = $encoded;

            fn encode(&self) -> Self::Encoded {
                let $value = self;
                $encode
            }

            fn decode($value: Self::Encoded) -> Self {
                $decode
            }
        }
    )*};
}

containers! {
    Option as Option<T::Encoded>: |it| it.as_ref().map(T::encode), it.map(T::decode);
    Vec as Vec<T::Encoded>: |it| it.iter().map(T::encode).collect(), it.into_iter().map(T::decode).collect();
    Box as T::Encoded: |it| T::encode(it), Box::new(T::decode(it));
    Arc as T::Encoded: |it| T::encode(it), Arc::new(T::decode(it));
}
