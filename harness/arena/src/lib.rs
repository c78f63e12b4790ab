//! The arena is a throwaway make-believe host, full of decoys, in which a tier is started. The witness watches it from
//! outside, and `trial` runs one payload in it and gives what was observed as plain data.
//!
//! This crate is a part of the `sandrill` program and offers no Rust API to others.
#![doc(hidden)]
#![cfg_attr(not(feature = "vm"), allow(dead_code, reason = "only a VM arena is renewed"))]

mod base;
mod blueprint;
mod footprint;
mod handle;
pub mod host;
mod init;
mod messages;
mod options;
mod owners;
mod project;
mod real_root;
mod renewal;
mod root;
mod tokens;
pub mod trial;
mod views;
#[cfg(feature = "vm")]
pub mod vm;
pub mod witness;
mod world;

pub use base::Bases;
pub use blueprint::ROLE;
pub use blueprint::{Entry, Relaxations};
pub use footprint::{Footprint, Footprints, in_role};
pub use handle::{Arena, Windows};
pub use init::main as helper_main;
pub use messages::CHANNEL;
pub use options::{Bounds, Options, RANGES};
pub use owners::Owners;
pub use project::{Lower, Project, Shift};
pub use real_root::{InVm, LOOP_MAJOR, is_device, is_roots};
pub use root::{Root, is_system};
pub use tokens::Tokens;
pub use views::View;
pub use world::{DIFFERENCES, DIFFERENCES_WITH_REAL_ROOT, User, World};
