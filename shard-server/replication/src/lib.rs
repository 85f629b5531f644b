//! The replication state machine: messages and ticks in, effects out.
