//! Runs a snapshot's call in an arena, for `record` and for `replay`.
//!
//! `player` makes one run. `deck` stands between the tier's proxy and the network, `server` ends the call's connections
//! there, and `tls` lets it. `steady` makes a snapshot of runs that agree, and `verdict` holds one against a tier.

mod deck;
mod module;
mod player;
mod server;
mod steady;
pub mod tls;
mod traffic;
mod verdict;

pub use player::{Mishap, Player};
pub use steady::{Unsteady, record};
pub use verdict::{replay, update};
