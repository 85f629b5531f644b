//! Ids, routing and the state that the pods of a cluster share.
