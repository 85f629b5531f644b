//! Typed calls between pods, over hyper on pooled connections.
