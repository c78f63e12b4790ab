//! The sandboxes that sandrill can drill, and the process plumbing that they share with the arena.
//!
//! This crate is a part of the `sandrill` program and offers no Rust API to others.
#![doc(hidden)]

mod account;
pub mod agent;
pub mod authority;
#[cfg(feature = "browser")]
pub mod browser;
pub mod command;
pub mod container;
pub mod engine;
mod event_queue;
mod filter;
pub mod hooks;
pub mod http;
pub mod jail;
pub mod launcher;
pub mod messages;
#[cfg(feature = "microvm")]
pub mod microvm;
pub mod nsjail;
mod per_call;
pub mod portable;
pub mod proxy;
pub mod service;
mod services;
pub mod shape;
mod streams;
pub mod tls;
#[cfg(feature = "wasm")]
pub mod wasm;
#[cfg(feature = "wasm")]
mod wasm_runtime;
