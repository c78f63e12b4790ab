//! End-to-end tests of the real binary, with real namespaces and real peers. They share one test program.

mod breakage;
mod cleanup;
mod clones;
mod commands;
mod config;
mod holes;
mod mishaps;
mod nested;
mod nsjail;
mod outer;
mod proxy;
mod real_nsjail;
mod safety;
mod support;
mod tiers;
