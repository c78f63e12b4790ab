//! A team's own nsjail configuration: reading it, what it declares, and the real program as a backend.

pub mod config;
mod declared;
mod real;

pub use real::Nsjail;
