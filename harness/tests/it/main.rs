//! End-to-end tests of the real binary, with real namespaces and real peers. They share one test program.

mod ablate;
mod agents;
#[cfg(feature = "serve")]
mod audit;
mod bench;
mod breakage;
mod browsers;
mod cleanup;
mod clones;
mod coding_agents;
mod commands;
mod config;
mod containers;
mod detections;
mod distortions;
mod drivers;
mod engines;
mod explore;
mod faults;
mod gate;
mod guest_calls;
mod guest_drills;
mod harden;
mod hardening;
mod history;
mod holes;
mod hooks;
mod image;
mod images_of_users;
mod injections;
mod layering;
mod live;
#[cfg(feature = "serve")]
mod loki;
mod manual;
mod mcp_tools;
mod messages;
mod mishaps;
mod nested;
mod nsjail;
mod outer;
mod pipelines;
mod places;
mod policies;
mod processes;
mod projects;
mod proofs;
mod proxy;
mod real_nsjail;
mod records;
mod rego;
mod released;
mod remedies;
mod report_page;
mod reports;
mod resume;
mod rules;
mod safety;
mod seccomp_profiles;
#[cfg(feature = "serve")]
mod serve;
#[cfg(feature = "serve")]
mod server;
mod services;
mod shards;
mod snapshots;
#[cfg(feature = "serve")]
mod standby;
mod suggest;
mod support;
mod systemd;
mod test_images;
mod tiers;
mod transcripts;
#[cfg(feature = "wasm")]
mod vm_arena;
mod wasm_calls;
#[cfg(feature = "wasm")]
mod wasm_drills;
mod web;
mod workloads;
