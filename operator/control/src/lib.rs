//! Pure decisions about indices, pods and copies.
