//! Snapshots: a tool call and what it did.
//!
//! This crate is a part of the `sandrill` program and offers no Rust API to others.
#![doc(hidden)]
