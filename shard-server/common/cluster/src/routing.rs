//! Document routing: hashes an id or routing value to a slot, and so to a shard. The arithmetic is
//! OpenSearch's, so shard numbers agree.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The most shards that an index may have.
pub const MAX_SHARDS: u32 = 1024;

/// The space of hash slots that an index's shards divide between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Routing {
    /// Rises whenever the slots are divided anew.
    pub epoch: u64,
    /// The number of hash slots. A reshard keeps it, unless it is below the number of shards.
    pub slots: u32,
    /// How many neighbouring slots the documents with one routing value spread over.
    pub partition_size: u32,
}

/// The hash slots from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HashRange {
    /// The first slot.
    pub start: u32,
    /// One past the last slot.
    pub end: u32,
}

impl HashRange {
    pub fn contains(self, slot: u32) -> bool {
        (self.start..self.end).contains(&slot)
    }

    /// How many slots are in both ranges.
    pub fn overlap(self, other: Self) -> u32 {
        self.end.min(other.end).saturating_sub(self.start.max(other.start))
    }

    pub fn width(self) -> u32 {
        self.end.saturating_sub(self.start)
    }
}

impl Routing {
    /// The default for an index created with `shards` shards: as many doublings as stay within
    /// 1,024 slots, and at least one.
    pub fn new(shards: u32) -> Self {
        let shards = shards.clamp(1, MAX_SHARDS);
        let doublings = (MAX_SHARDS.ilog2() - shards.next_power_of_two().ilog2()).max(1);
        Self { epoch: 1, slots: shards << doublings, partition_size: 1 }
    }

    /// The routing after a reshard. Keeping the slots gives each target shard few source shards.
    pub(crate) fn for_shards(self, shards: u32) -> Self {
        let slots = if self.slots >= shards { self.slots } else { Self::new(shards).slots };
        Self { epoch: self.epoch + 1, slots, ..self }
    }

    /// Cuts the slots into `shards` ranges whose sizes differ by at most one.
    pub fn ranges(&self, shards: u32) -> impl Iterator<Item = HashRange> + use<> {
        let slots = u64::from(self.slots);
        let bound = move |shard: u32| (slots * u64::from(shard) / u64::from(shards)) as u32;
        (0..shards).map(move |shard| HashRange { start: bound(shard), end: bound(shard + 1) })
    }

    /// The slot of a document.
    pub fn slot(&self, id: &str, routing: Option<&str>) -> u32 {
        match routing {
            None => self.wrap(hash(id)),
            Some(routing) if self.partition_size <= 1 => self.wrap(hash(routing)),
            Some(routing) => {
                let offset = i64::from(hash(id)).rem_euclid(self.partition_size.into());
                self.wrap(hash(routing).wrapping_add(offset as i32))
            }
        }
    }

    /// Every slot where a document with this routing value can be.
    pub fn slots_of(&self, routing: &str) -> impl Iterator<Item = u32> + use<> {
        let (this, base) = (*self, hash(routing));
        (0..self.partition_size.max(1))
            .map(move |offset| this.wrap(base.wrapping_add(offset as i32)))
    }

    fn wrap(&self, hash: i32) -> u32 {
        i64::from(hash).rem_euclid(self.slots.max(1).into()) as u32
    }
}

/// Murmur3 (x86, 32 bits, seed 0) of the text as UTF-16LE. Written out because two code units
/// make one block, so no buffer is needed on the path of every document.
fn hash(text: &str) -> i32 {
    let scramble = |k: u32| k.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
    let (mut h, mut bytes) = (0_u32, 0_u32);
    let mut units = text.encode_utf16().map(u32::from);
    while let Some(low) = units.next() {
        if let Some(high) = units.next() {
            h ^= scramble(low | high << 16);
            h = h.rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64);
            bytes = bytes.wrapping_add(4);
        } else {
            h ^= scramble(low);
            bytes = bytes.wrapping_add(2);
        }
    }
    h ^= bytes;
    h = (h ^ h >> 16).wrapping_mul(0x85eb_ca6b);
    h = (h ^ h >> 13).wrapping_mul(0xc2b2_ae35);
    (h ^ h >> 16) as i32
}

#[cfg(test)]
mod tests {
    use crate::{Routing, ShardTable};

    const IDS: [&str; 8] =
        ["1", "2", "ab", "hello", "user-42", "索引", "😀x", "Zm9vYmFyYmF6cXV4MTIz"];

    /// The expected numbers are what OpenSearch 3.5 answers to `_search_shards?routing=ID`.
    #[test]
    fn documents_land_on_the_same_shard_as_in_opensearch() {
        let cases = [
            (2, [0, 0, 0, 0, 0, 1, 0, 1]),
            (3, [2, 1, 2, 2, 0, 2, 0, 1]),
            (5, [4, 3, 3, 4, 1, 1, 4, 1]),
            (7, [0, 3, 5, 5, 2, 6, 6, 4]),
        ];
        for (shards, expected) in cases {
            let table = ShardTable::new(Routing::new(shards), shards);
            assert_eq!(IDS.map(|id| table.route(id, None).id.0), expected, "{shards} shards");
        }
    }

    #[test]
    fn a_partitioned_document_is_on_a_shard_that_its_routing_value_searches() {
        let routing = Routing { epoch: 1, slots: 8, partition_size: 3 };
        let table = ShardTable::new(routing, 8);
        let searched: Vec<_> = table.route_search("tenant").map(|shard| shard.id).collect();
        assert_eq!(searched.len(), 3);
        for id in IDS {
            assert!(searched.contains(&table.route(id, Some("tenant")).id));
        }
    }
}
