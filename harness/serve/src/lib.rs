//! Runs tool calls on tiers: warm pools, routing down a chain of tiers, events, and the toolbox with its audit log.
//!
//! This crate is a part of the `sandrill` program. Others should use it only through `sandrill::serve`.

pub mod events;
pub mod pool;
pub mod route;
#[cfg(feature = "toolbox")]
pub mod toolbox;

/// True once `sandrill::init` has returned.
pub static IS_INITIALISED: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
