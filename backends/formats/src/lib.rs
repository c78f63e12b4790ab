//! Other programs' settings, with a folder for each. A reader says what the settings mean, and starts nothing.
//! `remedy` says how to change them, and makes the change with `edit`.
//!
//! This crate is a part of the `sandrill` program and offers no Rust API to others.
#![doc(hidden)]

pub mod agent;
pub mod container;
pub mod edit;
pub mod nsjail;
pub mod paths;
pub mod project;
pub mod remedy;
pub mod seccomp;
pub mod secrets;
