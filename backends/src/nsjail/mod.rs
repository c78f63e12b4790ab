//! A team's own nsjail configuration.

pub mod config;
