//! End-to-end tests of the real binary, with real namespaces and real peers. They share one test program.

mod agents;
mod breakage;
mod browsers;
mod cleanup;
mod clones;
mod commands;
mod config;
mod gate;
mod guest_calls;
mod guest_drills;
mod holes;
mod image;
mod mishaps;
mod nested;
mod nsjail;
mod outer;
mod pipelines;
mod processes;
mod proxy;
mod real_nsjail;
mod safety;
mod seccomp_profiles;
mod shards;
mod support;
mod tiers;
