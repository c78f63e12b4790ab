//! Runs one payload in one tier, each round in an arena of its own. It gathers facts and decides nothing.

mod alias;
mod arenas;
mod calls;
mod checks;
mod complaints;
mod pages;
mod recorder;
mod round;
mod rounds;
mod routes;
mod testbed;
mod turn;

pub use alias::{Alias, Anchor, Found};
pub use arenas::Arenas;
pub use recorder::{Record, Recorder};
pub use testbed::{Browsing, Testbed};
pub use turn::in_turn;
#[cfg(feature = "vm")]
pub(crate) use {
    calls::Round,
    round::{ReadyArena, options},
    testbed::Plan,
};
