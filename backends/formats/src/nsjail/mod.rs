//! A team's own nsjail configuration: reading it and its Kafel policy, and what it declares.

pub mod config;
mod declared;
pub mod kafel;
