//! Frozen copies of resource types, for peer messages and stored formats: `#[serde(with =
//! "encoded")]`.
//!
//! A resource may gain a field at any time, which an older release would drop or misread. So each
//! type has a counterpart here with a fixed layout, and a new field does not compile until its
//! encoding has been decided.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{CopyId, JsonObject, PodName, ShardId, Term, json_text};

/// Converts a type to and from its frozen counterpart.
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

macro_rules! structs {
    ($($(#[$outer:meta])* $name:ident {
        $($(#[$inner:meta])* $field:ident: $kind:ty),* $(,)?
    })*) => {$(
        #[derive(Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        $(#[$outer])*
        pub struct $name {
            $($(#[$inner])* $field: <$kind as Encode>::Encoded),*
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

macro_rules! enums {
    ($($name:ident { $($variant:ident),* })*) => {$(
        #[derive(Serialize, Deserialize)]
        pub enum $name {
            $($variant),*
        }

        impl Encode for crate::$name {
            type Encoded = $name;

            fn encode(&self) -> $name {
                match self {
                    $(Self::$variant => $name::$variant),*
                }
            }

            fn decode(encoded: $name) -> Self {
                match encoded {
                    $($name::$variant => Self::$variant),*
                }
            }
        }
    )*};
}

enums! {
    TemplateKind { Index, Component, Legacy, Policy }
    Period { Day, Week, Month }
}

structs! {
    CopyRef { pod: PodName, id: CopyId }
    HashRange { start: u32, end: u32 }
    Routing { epoch: u64, slots: u32, partition_size: u32 }
    ShardLayout { routing: crate::Routing, generation: u32, shards: u32 }
    TemplateKey { kind: crate::TemplateKind, name: String }
    ReduceReplicas { after: String, to: u32 }
    Definition {
        version: u64,
        #[serde(with = "json_text")]
        settings: JsonObject,
        #[serde(with = "json_text")]
        mappings: JsonObject,
        closed: bool,
    }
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

// These are only in snapshots, as JSON that may leave out what is empty.
structs! {
    #[derive(Default)] #[serde(default)]
    DataStream {
        hidden: Option<bool>,
        allow_custom_routing: Option<bool>,
        timestamp_field: Option<String>,
    }
    #[derive(Default)] #[serde(default)]
    Retention {
        merge_after: Option<String>,
        reduce_replicas: Option<crate::ReduceReplicas>,
        delete_after: Option<String>,
    }
    #[derive(Default)] #[serde(default)]
    Rollover {
        max_age: Option<String>,
        max_docs: Option<u64>,
        max_size: Option<String>,
        max_shard_docs: Option<u64>,
        max_shard_size: Option<String>,
        every: Option<crate::Period>,
        time_zone: Option<String>,
    }
    #[derive(Default)] #[serde(default)]
    AliasProperties {
        filter: JsonObject,
        index_routing: Option<String>,
        search_routing: Option<String>,
        is_write_index: Option<bool>,
        is_hidden: Option<bool>,
    }
    #[derive(Default)] #[serde(default)]
    IndexConfig {
        settings: JsonObject,
        mappings: JsonObject,
        aliases: ByName<crate::AliasProperties>,
    }
    #[derive(Default)] #[serde(default)]
    Template {
        patterns: Vec<String>,
        priority: Option<i64>,
        composed_of: Vec<String>,
        optional_components: Vec<String>,
        index: crate::IndexConfig,
        data_stream: Option<crate::DataStream>,
        rollover: Option<crate::Rollover>,
        retention: Option<crate::Retention>,
        phases: JsonObject,
        allow_auto_create: Option<bool>,
        deprecated: Option<bool>,
        version: Option<i64>,
        meta: JsonObject,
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

unchanged!(bool, u32, u64, i64, String, JsonObject, CopyId, PodName, ShardId, Term);

type ByName<T> = BTreeMap<String, T>;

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
    ByName as ByName<T::Encoded>: |it|
        it.iter().map(|(name, it)| (name.clone(), it.encode())).collect(),
        it.into_iter().map(|(name, it)| (name, T::decode(it))).collect();
    Box as T::Encoded: |it| T::encode(it), Box::new(T::decode(it));
    Arc as T::Encoded: |it| T::encode(it), Arc::new(T::decode(it));
}
