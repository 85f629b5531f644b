//! Hosts shard copies, talks to peers and coordinates requests.
