//! Runs one payload in one tier, each round in an arena of its own. It gathers facts and decides nothing.

mod calls;
mod checks;
mod complaints;
mod pages;
mod recorder;
mod rounds;
mod routes;
mod stage;

pub use pages::Browsing;
pub use recorder::Recorder;
pub use rounds::{Alias, Anchor, Found};
pub use stage::Stage;
