//! What a shard is asked to index and to search, with mappings already applied.
